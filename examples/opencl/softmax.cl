/* A softmax over each row of an M by N matrix, with one work-group of 64 to a row.
 *
 *     kassay check softmax.cl --op softmax --global 'M*64' --local 64 \
 *         --call 'softmax(x, out, M, N)'
 */
#define GROUP 64

__kernel void softmax(__global const float *x, __global float *out, int m, int n)
{
    __local float tops[GROUP], totals[GROUP];
    int lane = get_local_id(0);
    x += get_group_id(0) * n;
    out += get_group_id(0) * n;

    float top = -INFINITY;
    for (int j = lane; j < n; j += GROUP)
        top = fmax(top, x[j]);
    tops[lane] = top;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < GROUP; i++)
        top = fmax(top, tops[i]);

    float total = 0;
    for (int j = lane; j < n; j += GROUP)
        total += out[j] = exp(x[j] - top);
    totals[lane] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0;
    for (int i = 0; i < GROUP; i++)
        total += totals[i];

    for (int j = lane; j < n; j += GROUP)
        out[j] /= total;
}
