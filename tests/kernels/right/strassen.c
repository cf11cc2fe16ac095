/* Strassen's algorithm in f32, to a given depth: accurate beside the largest terms, though not
 * for each output by itself. */
#include <stdlib.h>

typedef struct matrix {
    float *data;
    long rows, columns;
} matrix;

static float sign_at(const int signs[4], int lower, int right)
{
    return (float)signs[2 * lower + right];
}

/* The signed sum of a matrix's quadrants, which are padded with zeros to one size. */
static matrix blend(matrix m, const int signs[4])
{
    long rows = (m.rows + 1) / 2, columns = (m.columns + 1) / 2;
    matrix sum = {calloc((size_t)(rows * columns), sizeof(float)), rows, columns};
    for (long i = 0; i < m.rows; i++)
        for (long j = 0; j < m.columns; j++)
            sum.data[i % rows * columns + j % columns] +=
                sign_at(signs, i >= rows, j >= columns) * m.data[i * m.columns + j];
    return sum;
}

static void add_product(matrix a, matrix b, float *out, int levels)
{
    static const int signs[7][3][4] = {
        {{1, 0, 0, 1}, {1, 0, 0, 1}, {1, 0, 0, 1}},  {{0, 0, 1, 1}, {1, 0, 0, 0}, {0, 0, 1, -1}},
        {{1, 0, 0, 0}, {0, 1, 0, -1}, {0, 1, 0, 1}}, {{0, 0, 0, 1}, {-1, 0, 1, 0}, {1, 0, 1, 0}},
        {{1, 1, 0, 0}, {0, 0, 0, 1}, {-1, 1, 0, 0}}, {{-1, 0, 1, 0}, {1, 1, 0, 0}, {0, 0, 0, 1}},
        {{0, 1, 0, -1}, {0, 0, 1, 1}, {1, 0, 0, 0}},
    };
    long m = a.rows, k = a.columns, n = b.columns;
    if (levels == 0 || m < 2 || k < 2 || n < 2) {
        for (long i = 0; i < m; i++)
            for (long t = 0; t < k; t++)
                for (long j = 0; j < n; j++)
                    out[i * n + j] += a.data[i * k + t] * b.data[t * n + j];
        return;
    }
    for (int p = 0; p < 7; p++) {
        matrix left = blend(a, signs[p][0]), right = blend(b, signs[p][1]);
        long rows = left.rows, columns = right.columns;
        float *part = calloc((size_t)(rows * columns), sizeof(float));
        add_product(left, right, part, levels - 1);
        for (long i = 0; i < m; i++)
            for (long j = 0; j < n; j++)
                out[i * n + j] += sign_at(signs[p][2], i >= rows, j >= columns) *
                                  part[i % rows * columns + j % columns];
        free(left.data);
        free(right.data);
        free(part);
    }
}

void matmul_strassen(float *a, float *b, float *out, long m, long n, long k, int levels)
{
    for (long i = 0; i < m * n; i++)
        out[i] = 0;
    add_product((matrix){a, m, k}, (matrix){b, k, n}, out, levels);
}
