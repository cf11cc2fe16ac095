#include "common.h"
typedef _Complex float cf;
typedef _Complex double cd;
typedef struct {
    idx n, len;
    cf *w, *chirp, *filter;
} chirp_plan;
static chirp_plan plan_chirp(idx n, int inv)
{
    chirp_plan p = {n, 1, 0, 0, 0};
    while (p.len < 2 * n - 1)
        p.len *= 2;
    p.w = root_table(p.len);
    p.chirp = malloc(8 * n);
    p.filter = calloc(p.len, 8);
    FOR(k, n)
    {
        cf c = unit_root(k * k % (2 * n), 2 * n);
        p.chirp[k] = inv ? __builtin_conjf(c) : c;
        p.filter[k] = p.filter[(p.len - k) % p.len] = __builtin_conjf(p.chirp[k]) / (float)p.len;
    }
    radix2(p.filter, p.len, 1, p.w, 0);
    return p;
}
static void drop_chirp(chirp_plan p)
{
    free(p.w);
    free(p.chirp);
    free(p.filter);
}
static void run_chirp(chirp_plan p, const cf *x, cf *y, idx M)
{
    cf *t = malloc(8 * p.len);
    FOR(r, M)
    {
        FOR(k, p.len) t[k] = k < p.n ? x[r * p.n + k] * p.chirp[k] : 0;
        radix2(t, p.len, 1, p.w, 0);
        FOR(k, p.len) t[k] *= p.filter[k];
        radix2(t, p.len, 1, p.w, 1);
        FOR(k, p.n) y[r * p.n + k] = t[k] * p.chirp[k];
    }
    free(t);
}
// Radix-2 for powers of two and Bluestein otherwise, with float twiddle tables.
void fft_bluestein(const float *x, float *y, idx M, idx N, int inv)
{
    if (N & (N - 1)) {
        chirp_plan p = plan_chirp(N, inv);
        run_chirp(p, (const cf *)x, (cf *)y, M);
        drop_chirp(p);
        return;
    }
    cf *w = root_table(N);
    memmove(y, x, 8 * M * N);
    FOR(r, M) radix2((cf *)y + r * N, N, 1, w, inv);
    free(w);
}
// FFT that keeps the last big Bluestein plan.
void fft_cached(const float *x, float *y, idx M, idx N, int inv)
{
    static _Thread_local chirp_plan last;
    if (N < 512 || !(N & (N - 1))) {
        fft_bluestein(x, y, M, N, inv);
        return;
    }
    if (last.n != N) {
        drop_chirp(last);
        last = plan_chirp(N, inv);
    }
    run_chirp(last, (const cf *)x, (cf *)y, M);
}
static idx first_radix(idx n)
{
    if (n % 4 == 0)
        return 4;
    for (idx p = 2; p * p <= n; p++)
        if (n % p == 0)
            return p;
    return n;
}
static void mixed_stage(const cd *x, cd *y, idx n, idx s, const cd *w, cd *t)
{
    if (n == 1) {
        *y = *x;
        return;
    }
    idx p = first_radix(n), m = n / p;
    FOR(q, p) mixed_stage(x + q * s, y + q * m, m, s * p, w, t);
    FOR(k, m)
    {
        FOR(q, p) t[q] = y[q * m + k] * w[q * k * s];
        FOR(u, p)
        {
            cd a = t[0];
            for (idx q = 1, e = u; q < p; q++, e += u, e -= e >= p ? p : 0)
                a += t[q] * w[e * m * s];
            y[u * m + k] = a;
        }
    }
}
// f64 mixed-radix decimation in time with a generic butterfly.
void fft_mixed(const double *x, double *y, idx M, idx N, int inv)
{
    cd *w = malloc(32 * N);
    FOR(k, N)
    {
        double t = (inv ? 2 : -2) * 3.14159265358979323846 * (2 * k > N ? k - N : k) / N;
        w[k] = __builtin_complex(cos(t), sin(t));
    }
    FOR(r, M) mixed_stage((const cd *)x + r * N, (cd *)y + r * N, N, 1, w, w + N);
    free(w);
}
static void small_stage(const cf *x, cf *y, idx n, idx s, const cf *w, int inv, cf *t)
{
    if (n == 1) {
        *y = *x;
        return;
    }
    idx p = first_radix(n), m = n / p;
    FOR(q, p) small_stage(x + q * s, y + q * m, m, s * p, w, inv, t);
    FOR(k, m)
    {
        if (p <= 13)
            FOR(q, p) t[q] = y[q * m + k] * (inv ? __builtin_conjf(w[q * k * s]) : w[q * k * s]);
        else
            FOR(q, p) t[q] = y[q * m + k] * w[q * k * s];
        FOR(u, p)
        {
            cf a = 0;
            FOR(q, p)
            {
                cf c = w[q * u % p * m * s];
                a += t[q] * (inv ? __builtin_conjf(c) : c);
            }
            y[u * m + k] = a;
        }
    }
}
// Mixed-radix FFT with codelet radices up to 13 and a generic pass above them.
void fft_codelets(const float *x, float *y, idx M, idx N, int inv)
{
    idx rest = N;
    for (idx p = 2; p < 64; p++)
        while (rest % p == 0)
            rest /= p;
    if (rest > 1) {
        fft_bluestein(x, y, M, N, inv);
        return;
    }
    cf *w = root_table(N), t[64];
    FOR(r, M) small_stage((const cf *)x + r * N, (cf *)y + r * N, N, 1, w, inv, t);
    free(w);
}
