/* The encodings are those that GNU as gives. */
#include "target/faults.h"
#include "unit.h"

#include <string.h>

TEST(aarch64_stores_are_told_from_loads)
{
    static const struct {
        uint32_t instruction;
        bool writes;
    } rows[] = {
        {0xf9000020, true},  /* str x0, [x1] */
        {0x38226820, true},  /* strb w0, [x1, x2] */
        {0x3c810420, true},  /* str q0, [x1], #16 */
        {0x7c1ff020, true},  /* stur h0, [x1, #-1] */
        {0xad000420, true},  /* stp q0, q1, [x1] */
        {0xa8000820, true},  /* stnp x0, x2, [x1] */
        {0x4c002820, true},  /* st1 {v0.4s-v3.4s}, [x1] */
        {0x0dbf9020, true},  /* st2 {v0.s, v1.s}[1], [x1], #8 */
        {0x889ffc20, true},  /* stlr w0, [x1] */
        {0x88027c20, true},  /* stxr w2, w0, [x1] */
        {0x99000020, true},  /* stlur w0, [x1] */
        {0x88e07c22, true},  /* casa w0, w2, [x1] */
        {0x48627c24, true},  /* caspa x2, x3, x4, x5, [x1] */
        {0xb8e00022, true},  /* ldaddal w0, w2, [x1] */
        {0xf8208022, true},  /* swp x0, x2, [x1] */
        {0xd50b7421, true},  /* dc zva, x1 */
        {0xe540e020, true},  /* st1w {z0.s}, p0, [x1] */
        {0xe5618020, true},  /* st1w {z0.s}, p0, [x1, z1.s, uxtw #2] */
        {0xe5804020, true},  /* str z0, [x1] */
        {0xe0bf0020, true},  /* st1w {za0h.s[w12, 0]}, p0, [x1] */
        {0x19c24420, true},  /* setm [x0]!, x1!, x2 */
        {0xf9400020, false}, /* ldr x0, [x1] */
        {0xb9800020, false}, /* ldrsw x0, [x1] */
        {0x38e26820, false}, /* ldrsb w0, [x1, x2] */
        {0x3cc10420, false}, /* ldr q0, [x1], #16 */
        {0xad400420, false}, /* ldp q0, q1, [x1] */
        {0x69400820, false}, /* ldpsw x0, x2, [x1] */
        {0x4c402820, false}, /* ld1 {v0.4s-v3.4s}, [x1] */
        {0x4dffc820, false}, /* ld2r {v0.4s, v1.4s}, [x1], #8 */
        {0x88dffc20, false}, /* ldar w0, [x1] */
        {0xc87f0820, false}, /* ldxp x0, x2, [x1] */
        {0xb8bfc020, false}, /* ldapr w0, [x1] */
        {0x99400020, false}, /* ldapur w0, [x1] */
        {0xf8200420, false}, /* ldraa x0, [x1] */
        {0xa540a020, false}, /* ld1w {z0.s}, p0/z, [x1] */
        {0x8540c020, false}, /* ld1rw {z0.s}, p0/z, [x1] */
        {0xc5c1c020, false}, /* ld1d {z0.d}, p0/z, [x1, z1.d] */
        {0xe09f0020, false}, /* ld1w {za0h.s[w12, 0]}, p0/z, [x1] */
    };
    const uint64_t registers[31] = {0};
    for (int i = 0; i < KA_COUNT(rows); i++)
        if (ka_a64_writes(rows[i].instruction, registers, 0) != rows[i].writes)
            fail_msg("%08x", rows[i].instruction);
}

TEST(a_block_copy_is_known_by_the_nearer_pointer)
{
    const uint32_t cpyfm = 0x19410440; /* cpyfm [x0]!, [x1]!, x2! */
    const uint64_t registers[31] = {0x10000, 0x90000};
    assert_true(ka_a64_writes(cpyfm, registers, 0x11000));
    assert_false(ka_a64_writes(cpyfm, registers, 0x91000));
}

TEST(aarch64_extensions_are_named)
{
    static const struct {
        uint32_t instruction;
        const char *name;
    } rows[] = {
        {0x4e829420, "+dotprod"}, /* sdot v0.4s, v1.16b, v2.16b */
        {0x6fa2e820, "+dotprod"}, /* udot v0.4s, v1.16b, v2.4b[3] */
        {0x4e82a420, "+i8mm"},    /* smmla v0.4s, v1.16b, v2.16b */
        {0x6e42fc20, "+bf16"},    /* bfdot v0.4s, v1.8h, v2.8h */
        {0x6e42ec20, "+bf16"},    /* bfmmla v0.4s, v1.8h, v2.8h */
        {0x4e420c20, "+fp16"},    /* fmla v0.8h, v1.8h, v2.8h */
        {0x1ee22820, "+fp16"},    /* fadd h0, h1, h2 */
        {0x2598e3e0, "SVE"},      /* ptrue p0.s */
        {0x80810000, "SME"},      /* fmopa za0.s, p0/m, p0/m, z0.s, z1.s */
    };
    for (int i = 0; i < KA_COUNT(rows); i++)
        if (!strstr(ka_a64_missing(rows[i].instruction), rows[i].name))
            fail_msg("%08x", rows[i].instruction);
    assert_null(ka_a64_missing(0));
}

TEST(x86_traps_are_told_from_extensions)
{
    assert_null(ka_x86_missing((const uint8_t[]){0x0f, 0x0b}));       /* ud2 */
    assert_null(ka_x86_missing((const uint8_t[]){0x67, 0x0f, 0xb9})); /* Clang's ud1 */
    assert_null(ka_x86_missing((const uint8_t[]){0x06}));             /* not in 64-bit code */
    assert_non_null(ka_x86_missing((const uint8_t[]){0x66, 0x41, 0x0f, 0x38}));
    assert_non_null(strstr(ka_x86_missing((const uint8_t[]){0xc4}), "AVX2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aarch64_stores_are_told_from_loads),
        cmocka_unit_test(a_block_copy_is_known_by_the_nearer_pointer),
        cmocka_unit_test(aarch64_extensions_are_named),
        cmocka_unit_test(x86_traps_are_told_from_extensions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
