/* SVE kernels, most of which are right at only some lengths of vectors. */
#include <arm_sve.h>

static void one(svbool_t lanes, const float *x, float *out)
{
    svst1(lanes, out, svmax_x(lanes, svld1(lanes, x), 0.0F));
}

void relu(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i += (long)svcntw())
        one(svwhilelt_b32(i, n), x + i, out + i);
}

/* Longer vectors only do some of the work twice. */
void steps_by_eight(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i += 8)
        one(svwhilelt_b32(i, n), x + i, out + i);
}

void holds_512_bits(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i += (long)svcntw())
        one(svwhilelt_b32(i, i + 16 < n ? i + 16 : n), x + i, out + i);
}

void loads_whole_vectors(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i += (long)svcntw()) {
        svbool_t all = svptrue_b32();
        svst1(svwhilelt_b32(i, n), out + i, svmax_x(all, svld1(all, x + i), 0.0F));
    }
}
