/* A matrix product in tiles of 16 by 16. Each __local argument holds one tile.
 *
 *     kassay check matmul.cl --op matmul --global N,M --local 16,16 \
 *         --call 'matmul(a, b, out, M, N, K, a_stride, 256*sizeof(float), 256*sizeof(float))'
 */
#define TILE 16

__kernel void matmul(__global const float *a, __global const float *b, __global float *out, int m,
                     int n, int k, long a_stride, __local float *a_tile, __local float *b_tile)
{
    int x = get_local_id(0), y = get_local_id(1);
    long column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (long first = 0; first < k; first += TILE) {
        a_tile[y * TILE + x] = row < m && first + x < k ? a[row * a_stride + first + x] : 0;
        b_tile[y * TILE + x] = column < n && first + y < k ? b[(first + y) * n + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < TILE; i++)
            sum += a_tile[y * TILE + i] * b_tile[i * TILE + x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && column < n)
        out[row * n + column] = sum;
}
