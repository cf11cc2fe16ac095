/* GCC itself needs this library, so nearly every machine with a compiler has it. The declarations
 * are those of its sixth ABI, so that building kassay needs no header. */
#include "check/mpfr.h"

#include "cases/contract.h"

#include <dlfcn.h>
#include <pthread.h>

#define LIBRARY "libmpfr.so.6"

/* Two words, which measure an error to 2^-75 of an ULP. */
enum { PRECISION_BITS = 128, TO_NEAREST = 0 };

typedef struct number {
    long precision;
    int sign;
    long exponent;
    void *limbs;
} number;

static struct {
    void (*init2)(number *x, long precision);
    void (*clear)(number *x);
    void (*free_cache)(void);
    int (*set_d)(number *to, double x, int rounding);
    int (*sub_d)(number *to, const number *x, double y, int rounding);
    int (*div_d)(number *to, const number *x, double y, int rounding);
    double (*get_d)(const number *x, int rounding);
    void *library;
} mpfr;

static bool find(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

#define FIND(name) find(library, "mpfr_" #name, &mpfr.name)

static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library && FIND(init2) && FIND(clear) && FIND(free_cache) && FIND(set_d) && FIND(sub_d) &&
        FIND(div_d) && FIND(get_d))
        mpfr.library = library;
}

static double residual(const ka_precise *precise, double x, double value, double ulp)
{
    int (*function)(number * to, const number *x, int rounding);
    memcpy(&function, &precise->symbol, sizeof function);
    number y;
    mpfr.init2(&y, PRECISION_BITS);
    mpfr.set_d(&y, x, TO_NEAREST);
    function(&y, &y, TO_NEAREST);
    mpfr.sub_d(&y, &y, value, TO_NEAREST);
    mpfr.div_d(&y, &y, ulp, TO_NEAREST);
    double low = mpfr.get_d(&y, TO_NEAREST);
    mpfr.clear(&y);
    /* Each thread would otherwise keep its constants for ever. */
    mpfr.free_cache();
    return low;
}

ka_code ka_mpfr_adopt(ka_problem *problem, ka_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const ka_elementary *function = problem->precise.function;
    if (problem->ulps == 0 || !ka_problem_has_f64_output(problem))
        return KA_OK;
    if (!function || !function->wide)
        return ka_fail(error, KA_UNSUPPORTED,
                       "--ulp in f64 needs a wider reference, and kassay has none for %s; it has "
                       "them for exp, exp2, log, log2, sin, cos, tanh, erf, sqrt and rsqrt. With "
                       "--reference, ULPs are counted from your own",
                       problem->op->name);
    pthread_once(&once, load);
    if (!mpfr.library || !find(mpfr.library, function->mpfr_name, &problem->precise.symbol))
        return ka_fail(error, KA_UNSUPPORTED,
                       "--ulp in f64 needs " LIBRARY ", which Debian's libmpfr6 installs");
    problem->precise.residual = residual;
    return KA_OK;
}
