/* AArch64 reports the direction of a fault in a syndrome that emulators do not pass on, so there
 * the instruction is decoded. Its fields are those of the Arm ARM's index by encoding. */
#include "target/faults.h"

#include <string.h>
#include <ucontext.h>

static uint32_t field(uint32_t instruction, int high, int low)
{
    return instruction >> low & ((2U << (high - low)) - 1);
}

static bool is_sve(uint32_t instruction)
{
    return field(instruction, 28, 25) == 2;
}

static bool is_sme(uint32_t instruction)
{
    return field(instruction, 28, 25) == 0 && field(instruction, 31, 31);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* SET only writes. CPY does both, and its two pointers follow its progress. */
static bool block_move_writes(uint32_t instruction, const uint64_t *registers, uint64_t address)
{
    uint32_t to = field(instruction, 4, 0), from = field(instruction, 20, 16);
    return field(instruction, 23, 22) == 3 || to > 30 || from > 30 ||
           distance(registers[to], address) < distance(registers[from], address);
}

static bool single_register_writes(uint32_t instruction)
{
    bool vector = field(instruction, 26, 26);
    bool special = !field(instruction, 24, 24) && field(instruction, 21, 21);
    if (special && field(instruction, 11, 10) == 0) /* atomics, with LDAPR among them */
        return field(instruction, 15, 12) != 12;
    if (special && field(instruction, 10, 10)) /* LDRAA */
        return false;
    return field(instruction, vector ? 22 : 23, 22) == 0;
}

bool ka_a64_writes(uint32_t instruction, const uint64_t *registers, uint64_t address)
{
    const uint32_t dc_zva = 0xd50b7420;
    bool loads = field(instruction, 22, 22), vector = field(instruction, 26, 26);
    if (is_sve(instruction))
        return field(instruction, 31, 29) == 7;
    if (is_sme(instruction))
        return field(instruction, 21, 21);
    if (!field(instruction, 27, 27) || field(instruction, 25, 25))
        return (instruction & ~31U) == dc_zva;
    switch (field(instruction, 29, 28)) {
    case 0: /* structures, exclusives, and compare-and-swap, which has bit 21 as pairs do */
        return !loads || (!vector && field(instruction, 21, 21) &&
                          (field(instruction, 23, 23) || !field(instruction, 31, 31)));
    case 1: /* literals, STLUR and block moves */
        if (field(instruction, 24, 24) && field(instruction, 11, 10) == 1)
            return block_move_writes(instruction, registers, address);
        return field(instruction, 24, 24) && field(instruction, 23, 22) == 0;
    case 2: /* pairs */
        return !loads;
    default:
        return single_register_writes(instruction);
    }
}

const char *ka_a64_missing(uint32_t instruction)
{
    static const struct {
        uint32_t mask, bits;
        const char *words;
    } extensions[] = {
        {0x9fe0fc00, 0x0e809400, "a dot-product instruction (+dotprod)"},
        {0x9fc0f400, 0x0f80e000, "a dot-product instruction (+dotprod)"},
        {0xdfe0f400, 0x4e80a400, "an int8 matrix instruction (+i8mm)"},
        {0xbfe0ec00, 0x2e40ec00, "a bfloat16 instruction (+bf16)"},
        {0x9f60c400, 0x0e400400, "a half-precision instruction (+fp16)"},
        {0x5fc00000, 0x1ec00000, "a half-precision instruction (+fp16)"},
    };
    if (field(instruction, 31, 16) == 0) /* UDF, which is also what zeros are */
        return NULL;
    for (int i = 0; i < KA_COUNT(extensions); i++)
        if ((instruction & extensions[i].mask) == extensions[i].bits)
            return extensions[i].words;
    return is_sve(instruction)   ? "an SVE or SVE2 instruction"
           : is_sme(instruction) ? "an SME instruction"
                                 : "an instruction";
}

const char *ka_x86_missing(const uint8_t *code)
{
    enum { ESCAPE = 0x0f, EVEX = 0x62, VEX3 = 0xc4, VEX2 = 0xc5, REX2 = 0xd5, XOP = 0x8f };
    enum { UD0 = 0xff, UD1 = 0xb9, UD2 = 0x0b, LONGEST_BYTES = 15 };
    static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    for (int i = 1;
         i < LONGEST_BYTES && (memchr(prefixes, *code, sizeof prefixes) || *code >> 4 == 4); i++)
        code++;
    switch (*code) {
    case EVEX:
        return "an AVX-512 instruction";
    case VEX2:
    case VEX3:
        return "an AVX, AVX2, AVX-512 mask or AMX instruction";
    case ESCAPE:
        return code[1] == UD0 || code[1] == UD1 || code[1] == UD2 ? NULL : "an instruction";
    case REX2:
    case XOP:
        return "an instruction";
    default: /* no extension starts so */
        return NULL;
    }
}

bool ka_fault_wrote(const siginfo_t *about, const void *context)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    (void)about;
    return machine->gregs[REG_ERR] & 2;
#elif defined(__aarch64__)
    /* After a wild jump there is no instruction to read. */
    uint64_t address = (uintptr_t)about->si_addr, registers[31];
    memcpy(registers, machine->regs, sizeof registers);
    return machine->pc != address &&
           ka_a64_writes(*(const uint32_t *)machine->pc, registers, address);
#else
    (void)about, (void)machine;
    return false;
#endif
}

const char *ka_fault_missing(const siginfo_t *about)
{
    if (about->si_code <= 0) /* it was sent */
        return NULL;
#if defined(__x86_64__)
    return ka_x86_missing(about->si_addr);
#elif defined(__aarch64__)
    return ka_a64_missing(*(const uint32_t *)about->si_addr);
#else
    return "an instruction";
#endif
}
