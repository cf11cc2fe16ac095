/* A version of the generator is frozen: its cases give the inputs that its release gave. */
#include "cases/values.h"
#include "fixture.h"

#include <math.h>

/* Never change a digest. To change some values, raise KA_GENERATOR_VERSION. */
typedef struct frozen_op {
    const char *op;
    uint64_t digest;
} frozen_op;

static const frozen_op frozen[] = {
    {"matmul", 0xbe64b5d28f6ba7e6},
    {"qmatmul", 0x454aae534bd938a7},
    {"qmatmul_acc", 0xbe96649039e42175},
    {"relu", 0x3514479f84865e9a},
    {"leaky_relu", 0x3514479f84865e9a},
    {"elu", 0xea0d1114f5929e36},
    {"sigmoid", 0xea0d1114f5929e36},
    {"tanh", 0xea0d1114f5929e36},
    {"exp", 0xea0d1114f5929e36},
    {"silu", 0xea0d1114f5929e36},
    {"gelu", 0xea0d1114f5929e36},
    {"gelu_tanh", 0xea0d1114f5929e36},
    {"add", 0x6916e5a0b84e8608},
    {"mul", 0x6916e5a0b84e8608},
    {"swiglu", 0x5889a1bc1cb73921},
    {"softmax", 0x143b306e5b529d32},
    {"log_softmax", 0x143b306e5b529d32},
    {"cumsum", 0xeaf577dd5078b17b},
    {"l2norm", 0xb0cf74e0f3f17676},
    {"rmsnorm", 0xffe02f78fe434f7e},
    {"layernorm", 0x1a149308df3ae1c4},
    {"sum", 0xeaf577dd5078b17b},
    {"max", 0xe01e9525462e17ee},
    {"argmax", 0xe01e9525462e17ee},
    {"dot", 0x87359f1012405c38},
    {"transpose", 0xf104e502158a57a6},
    {"attention", 0x25c9f496dcf6f3b1},
    {"rope", 0x3ebb978184ff3ec6},
    {"cross_entropy", 0x13955a16733d7ef9},
    {"conv2d", 0x7d3c609e0ad9ff8a},
    {"fft", 0x760f8b238b49ce82},
    {"silu_backward", 0x79cc117b5e144f34},
    {"gelu_backward", 0x79cc117b5e144f34},
    {"gelu_tanh_backward", 0x79cc117b5e144f34},
    {"swiglu_backward", 0x4382d6054520b652},
    {"softmax_backward", 0x6e604ea23f7b2ae1},
    {"rmsnorm_backward", 0xec8aae6347244781},
    {"layernorm_backward", 0xc951334bb79cc0d2},
    {"cross_entropy_backward", 0xd0bb471c8c6d1dbe},
};

static const frozen_op frozen_2[] = {
    {"matmul", 0xeb94f79d460436f},
    {"qmatmul", 0x59e809ab9161cd3},
    {"qmatmul_acc", 0xffde1bee8447a9e6},
    {"scaled_matmul", 0x809f551bedda6e7f},
    {"quantize", 0x1f33eb867247b715},
    {"quantize_rows", 0x7af6eecbe73d8bff},
    {"relu", 0xbeea41332e0acea8},
    {"leaky_relu", 0xbeea41332e0acea8},
    {"elu", 0xfe3468bee4c3743e},
    {"sigmoid", 0xfe3468bee4c3743e},
    {"tanh", 0xfe3468bee4c3743e},
    {"exp", 0xfe3468bee4c3743e},
    {"exp2", 0xeca813a1c83d95ee},
    {"log", 0xb516f95f3bca3731},
    {"log2", 0xb516f95f3bca3731},
    {"sqrt", 0x9ed0fefc3006800a},
    {"rsqrt", 0xb516f95f3bca3731},
    {"sin", 0x761baa9d472f903f},
    {"cos", 0x761baa9d472f903f},
    {"erf", 0xfe3468bee4c3743e},
    {"silu", 0xfe3468bee4c3743e},
    {"gelu", 0xfe3468bee4c3743e},
    {"gelu_tanh", 0xfe3468bee4c3743e},
    {"add", 0x9844d453b13b6788},
    {"mul", 0x9844d453b13b6788},
    {"swiglu", 0x915376cbf092a5ea},
    {"softmax", 0xb237dc7d86b9f94e},
    {"log_softmax", 0xb237dc7d86b9f94e},
    {"cumsum", 0xb2c9f2a2978db78a},
    {"linear_scan", 0x29f651b312cd07e},
    {"l2norm", 0x28e438ef594fcc9a},
    {"rmsnorm", 0x22108bee3a7f3559},
    {"layernorm", 0x6783a4e9abec68f0},
    {"sum", 0xb2c9f2a2978db78a},
    {"max", 0x5f0586af4ebab6},
    {"argmax", 0x5f0586af4ebab6},
    {"topk", 0x4c44504f32678872},
    {"dot", 0x50fb4892a5b3659a},
    {"transpose", 0x195b16c01903a108},
    {"attention", 0xb4be43bf702dbf55},
    {"varlen_attention", 0x387254294fa606c7},
    {"paged_attention", 0x7d2770b2b552c7f9},
    {"rope", 0x9a0a0dc14394ca96},
    {"cross_entropy", 0x150282af0cdd575b},
    {"conv2d", 0xd3cd38700de46195},
    {"fft", 0xeb9b166389f3ba17},
    {"silu_backward", 0x1be50448e9a88e96},
    {"gelu_backward", 0x1be50448e9a88e96},
    {"gelu_tanh_backward", 0x1be50448e9a88e96},
    {"swiglu_backward", 0x83f319b62fef2b8c},
    {"softmax_backward", 0xa22372ddd4c09fe7},
    {"rmsnorm_backward", 0xfe2fcd5d3835bd4f},
    {"layernorm_backward", 0xe471a020f7520257},
    {"attention_backward", 0xe776026b0044c604},
    {"embedding_backward", 0x7f943bcc52edeea2},
    {"cross_entropy_backward", 0xd16367afdf31fed7},
};

static ka_problem problem;
static ka_settings settings;

/* An f64 input may come from libm, so its last bits are left out. */
static uint64_t add_tensor(uint64_t digest, const ka_tensor *tensor)
{
    for (int64_t i = 0; tensor->present && i < tensor->count; i++) {
        double value = ka_tensor_get(tensor, i);
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        digest = ka_key(digest, isnan(value) ? 1 : bits >> 29);
    }
    return digest;
}

/* Seed 0 has a row for each pattern that "mixed" draws on. Seed 1 has a moved origin and every
 * attribute set. Seed 2 has the first input's rows long. */
static void size_case(ka_case *c)
{
    const ka_signature *signature = &problem.signature;
    const ka_tensor_spec *first = &signature->tensors[0];
    for (int i = 0; i < signature->dim_count; i++) {
        bool inner = ka_expr_uses(&first->axes[first->rank - 1], i);
        bool outer = ka_expr_uses(&first->axes[0], i);
        c->dims[i] = c->seed == 0 && outer ? 20 : c->seed == 2 && inner ? 134 : inner ? 6 : 2;
    }
    c->origin = c->seed == 1 ? 5 : 0;
    for (int i = 0; c->seed == 1 && i < problem.attr_count; i++)
        c->attrs[i] = 1;
}

static uint64_t add_problem(uint64_t digest, int generator, const char *const *options)
{
    open_problem(&problem, &settings, options);
    ka_task task = {0};
    const ka_pattern *patterns[KA_MAX_PATTERNS];
    for (int i = 0, count = ka_patterns_in(&problem, generator, patterns); i < 3 * count; i++) {
        ka_case c = ka_case_plainest(&problem);
        c.generator = generator;
        c.values = patterns[i / 3];
        c.seed = i % 3;
        size_case(&c);
        c.seed += 3 * (uint32_t)i;
        for (int dim = 0; generator > 1 && dim < problem.signature.dim_count; dim++)
            c.dims[dim] = ka_sizes_snap(&problem.dims[dim].sizes, c.dims[dim]);
        assert_true(ka_case_shape(&problem, &c, &task));
        assert_int_equal(ka_task_allocate(&task, NULL), KA_OK);
        ka_values_generate(&problem, &task, ka_rows_for(ka_cpu_simd()), NULL);
        for (const char *letter = c.values->name; *letter; letter++)
            digest = ka_key(digest, *letter);
        for (int input = 0; input < problem.signature.input_count; input++)
            digest = add_tensor(digest, &task.tensors[input]);
        digest = add_tensor(digest, &task.old_output);
    }
    ka_task_free(&task);
    ka_settings_free(&settings);
    return digest;
}

static uint64_t digest_of(const char *op)
{
    static const char *const types[] = {"f64", "f32", "f16", "bf16"};
    uint64_t digest = 0;
    for (int i = 0; i < KA_COUNT(types); i++)
        digest = add_problem(digest, 1, (const char *[]){"op", op, "dtype", types[i], NULL});
    char range[2 * KA_NAME_SIZE];
    ka_format(range, sizeof range, "%s=-3:7", problem.signature.tensors[0].name);
    digest = add_problem(digest, 1, (const char *[]){"op", op, "range", range, NULL});
    return add_problem(digest, 1,
                       (const char *[]){"op", op, "dtype", "f64", "precision", "f16", NULL});
}

TEST(every_operator_gets_the_values_that_it_always_did)
{
    for (int i = 0; i < KA_COUNT(frozen); i++)
        if (digest_of(frozen[i].op) != frozen[i].digest)
            fail_msg("version 1 now gives %s other patterns or values", frozen[i].op);
    const char *own[] = {"signature", "x[M,N] y:f64[N] at:i32[M] small:u8[N] on:bool[M] -> out[M]",
                         "range", "at=0:N-1", NULL};
    assert_int_equal(add_problem(0, 1, own), 0x2e47361637d7bb19);
    assert_int_equal(add_problem(0, 2, own), 0xb30833ef4944a67);
}

TEST(so_does_every_operator_of_version_2)
{
    for (int i = 0; i < KA_COUNT(frozen_2); i++) {
        const char *op = frozen_2[i].op;
        uint64_t digest = add_problem(0, 2, (const char *[]){"op", op, NULL});
        digest = add_problem(digest, 2, (const char *[]){"op", op, "dtype", "bf16", NULL});
        if (digest != frozen_2[i].digest)
            fail_msg("version 2 now gives %s other patterns or values", op);
    }
}

TEST(and_every_narrow_type)
{
    static const char *const types[] = {"f8_e4m3", "f8_e5m2", "q4_0", "q8_0",
                                        "q4_K",    "q6_K",    "q8_K", "mxfp4"};
    uint64_t digest = 0;
    for (int i = 0; i < KA_COUNT(types); i++) {
        char dtype[64];
        ka_format(dtype, sizeof dtype, "a=%s,b=%s,out=f32", types[i], types[i]);
        digest = add_problem(digest, 2, (const char *[]){"op", "dot", "dtype", dtype, NULL});
    }
    assert_int_equal(digest, 0x2541ee984a3e431e);
}

static void fill_ones(const ka_span *span, double *values)
{
    span->rows->affine(values, 0, 1, values, span->count);
}

static uint64_t digest_of_text(const char *text, int generator)
{
    ka_case c;
    ka_task task = {0};
    assert_int_equal(ka_case_parse(&problem, text, &c, NULL), KA_OK);
    c.generator = generator;
    assert_true(ka_case_shape(&problem, &c, &task));
    assert_int_equal(ka_task_allocate(&task, NULL), KA_OK);
    ka_values_generate(&problem, &task, ka_rows_for(ka_cpu_simd()), NULL);
    uint64_t digest = add_tensor(0, &task.tensors[0]);
    ka_task_free(&task);
    return digest;
}

TEST(a_later_versions_patterns_leave_version_1_alone)
{
    static const ka_pattern later[] = {
        {"tiny", .fill = fill_ones, .traits = KA_PATTERN_TINY, .since = 2},
        {"retired", .until = 1, .traits = KA_PATTERN_TIES},
        {"added", .since = 2, .traits = KA_PATTERN_TIES},
        {0},
    };
    static const char *const texts[] = {"v1,M=20,N=9,values:tiny", "v1,M=20,N=9,values:mixed"};
    open_problem(&problem, &settings, (const char *[]){"op", "softmax", NULL});
    const ka_op *released = problem.op;
    problem.own_op = *released;
    problem.own_op.patterns = later;
    for (int i = 0; i < KA_COUNT(texts); i++) {
        problem.op = released;
        uint64_t before = digest_of_text(texts[i], 1);
        problem.op = &problem.own_op;
        assert_int_equal(digest_of_text(texts[i], 1), before);
    }
    assert_int_not_equal(digest_of_text(texts[1], 2), digest_of_text(texts[1], 1));
    assert_ptr_equal(ka_pattern_with(&problem, 2, KA_PATTERN_TINY), &later[0]);
    assert_ptr_equal(ka_pattern_with(&problem, 1, KA_PATTERN_TIES), &later[1]);
    assert_ptr_equal(ka_pattern_with(&problem, 2, KA_PATTERN_TIES), &later[2]);
    assert_int_equal(ka_case_parse(&problem, "v1,values:added", &(ka_case){0}, NULL), KA_INVALID);
    ka_settings_free(&settings);
}

static void assert_refused(const char *text, const char *reason)
{
    ka_error error;
    assert_int_equal(ka_case_parse(&problem, text, &(ka_case){0}, &error), KA_INVALID);
    assert_non_null(strstr(error.message, reason));
}

TEST(a_version_that_is_missing_or_too_new_is_refused)
{
    static const char *const unversioned[] = {"", "v", "M=1", "v0", "v01", "v-1", "v1x,M=1"};
    open_problem(&problem, &settings, (const char *[]){"op", "softmax", NULL});
    for (int i = 0; i < KA_COUNT(unversioned); i++)
        assert_refused(unversioned[i], "does not start with the version");
    char next[64];
    ka_format(next, sizeof next, "v%d,values:unheard_of", KA_GENERATOR_VERSION + 1);
    assert_refused(next, "needs a newer kassay");
    assert_refused("v18446744073709551617", "needs a newer kassay");
    ka_settings_free(&settings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operator_gets_the_values_that_it_always_did),
        cmocka_unit_test(so_does_every_operator_of_version_2),
        cmocka_unit_test(and_every_narrow_type),
        cmocka_unit_test(a_later_versions_patterns_leave_version_1_alone),
        cmocka_unit_test(a_version_that_is_missing_or_too_new_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
