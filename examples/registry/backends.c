/* A small runtime's matmul kernels. The runtime links this file; built alone as a shared library,
 * it is also a plug-in for `kassay check`. */
#include <kassay.h>

#ifndef WITHOUT_BLAS
#include <cblas.h>
#endif
#ifdef __x86_64__
#include <immintrin.h>
#endif

/* The runtime's own view of a call. */
typedef struct matmul {
    const float *a, *b;
    float *out;
    int64_t m, k, n, n_valid;
    bool transpose_a, transpose_b;
    float alpha;
} matmul;

static matmul unpack(const ka_arg *args)
{
    return (matmul){
        .a = ka_arg_data(args, "a"),
        .b = ka_arg_data(args, "b"),
        .out = ka_arg_data(args, "out"),
        .m = ka_arg_int(args, "M"),
        .k = ka_arg_int(args, "K"),
        .n = ka_arg_int(args, "N"),
        .n_valid = ka_arg_int(args, "n_valid"),
        .transpose_a = ka_arg_int(args, "transpose_a"),
        .transpose_b = ka_arg_int(args, "transpose_b"),
        .alpha = (float)ka_arg_real(args, "alpha"),
    };
}

static void plain_loops(matmul p)
{
    for (int64_t i = 0; i < p.m; i++) {
        for (int64_t j = 0; j < p.n_valid; j++) {
            float sum = 0;
            for (int64_t k = 0; k < p.k; k++)
                sum += p.a[p.transpose_a ? k * p.m + i : i * p.k + k] *
                       p.b[p.transpose_b ? j * p.k + k : k * p.n + j];
            p.out[i * p.n + j] = p.alpha * sum;
        }
    }
}

static ka_code plain(const ka_arg *args, void *user)
{
    (void)user;
    plain_loops(unpack(args));
    return KA_OK;
}

/* Wrong: it expects b to be stored [N,K], as a weight often is. It is in bounds, it runs, and its
 * output looks plausible. */
static ka_code transposed(const ka_arg *args, void *user)
{
    (void)user;
    matmul p = unpack(args);
    p.transpose_b = true;
    plain_loops(p);
    return KA_OK;
}

#ifdef __x86_64__
/* Eight columns at a time. It is registered only for N that is a multiple of 8. */
__attribute__((target("avx2,fma"))) static void avx2_loops(const matmul *p)
{
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t j = 0; j < p->n; j += 8) {
            __m256 sum = _mm256_setzero_ps();
            for (int64_t k = 0; k < p->k; k++)
                sum = _mm256_fmadd_ps(_mm256_set1_ps(p->a[i * p->k + k]),
                                      _mm256_load_ps(p->b + k * p->n + j), sum);
            _mm256_store_ps(p->out + i * p->n + j, _mm256_mul_ps(sum, _mm256_set1_ps(p->alpha)));
        }
    }
}
#endif

static ka_code avx2(const ka_arg *args, void *user)
{
    (void)user;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        matmul p = unpack(args);
        avx2_loops(&p);
        return KA_OK;
    }
#endif
    (void)args;
    return KA_UNSUPPORTED;
}

#ifndef WITHOUT_BLAS
static ka_code openblas(const ka_arg *args, void *user)
{
    (void)user;
    matmul p = unpack(args);
    if (p.m > INT32_MAX || p.k > INT32_MAX || p.n > INT32_MAX)
        return KA_UNSUPPORTED;
    cblas_sgemm(CblasRowMajor, p.transpose_a ? CblasTrans : CblasNoTrans,
                p.transpose_b ? CblasTrans : CblasNoTrans, (int)p.m, (int)p.n_valid, (int)p.k,
                p.alpha, p.a, (int)(p.transpose_a ? p.m : p.k), p.b,
                (int)(p.transpose_b ? p.k : p.n), 0, p.out, (int)p.n);
    return KA_OK;
}
#endif

ka_code ka_plugin_register(ka_registry *registry, ka_adder *add, ka_error *error)
{
    static const char everything[] = "transpose_a transpose_b alpha n_valid";
    static const ka_backend backends[] = {
        {sizeof(ka_backend), "matmul", "plain", plain, .takes = everything},
        {sizeof(ka_backend), "matmul", "avx2", avx2, .priority = 20, .align_bytes = 32,
         .dims = "N=8:4096:8", .takes = "alpha"},
#ifndef WITHOUT_BLAS
        {sizeof(ka_backend), "matmul", "openblas", openblas, .priority = 10, .takes = everything},
#endif
        {sizeof(ka_backend), "matmul", "transposed", transposed, .priority = 30},
    };
    ka_code code = KA_OK;
    for (size_t i = 0; code == KA_OK && i < sizeof backends / sizeof backends[0]; i++)
        code = add(registry, &backends[i], error);
    return code;
}
