/** The machine's engines and operations. */
#ifndef KA_VLIW_ISA_H
#define KA_VLIW_ISA_H

#include "base/common.h"

enum { KA_VLEN = 8, KA_VLIW_MAX_OPERANDS = 4 };

typedef enum ka_vliw_engine {
    KA_VLIW_ENGINE_ALU,
    KA_VLIW_ENGINE_VALU,
    KA_VLIW_ENGINE_LOAD,
    KA_VLIW_ENGINE_STORE,
    KA_VLIW_ENGINE_FLOW,
    KA_VLIW_ENGINE_DEBUG,
    KA_VLIW_ENGINE_UNKNOWN
} ka_vliw_engine;

/** The engines that cost a cycle and have a limit: those before debug. */
enum { KA_VLIW_ENGINES = KA_VLIW_ENGINE_DEBUG };

/** By ka_vliw_engine; NULL for the unknown one. */
extern const char *const ka_vliw_engine_names[];

typedef struct ka_vliw_limits {
    int32_t scratch_words;
    int32_t slots[KA_VLIW_ENGINES];
} ka_vliw_limits;

enum { KA_VLIW_MAX_SCRATCH_WORDS = 1 << 24, KA_VLIW_MAX_SLOTS = 1 << 20 };

extern const ka_vliw_limits ka_vliw_standard_limits;

/** What alu and valu both do: ROW(NAME, spelling, result of the words a and b). */
#define KA_VLIW_ARITHMETIC(ROW)                                                                    \
    ROW(ADD, "+", a + b)                                                                           \
    ROW(SUB, "-", a - b)                                                                           \
    ROW(MUL, "*", (a * b))                                                                         \
    ROW(XOR, "^", a ^ b)                                                                           \
    ROW(AND, "&", (a & b))                                                                         \
    ROW(OR, "|", a | b)                                                                            \
    ROW(SHL, "<<", b < 32 ? a << b : 0)                                                            \
    ROW(SHR, ">>", b < 32 ? a >> b : 0)                                                            \
    ROW(LESS, "<", a < b)                                                                          \
    ROW(EQUAL, "==", a == b)                                                                       \
    ROW(DIV, "//", a / b)                                                                          \
    ROW(CDIV, "cdiv", a / b + (a % b != 0))                                                        \
    ROW(MOD, "%", a % b)

/* clang-format off */
/** Grouped by engine, in the order of ka_vliw_engine. */
typedef enum ka_vliw_op {
#define KA_SCALAR(name, spelling, result) KA_VLIW_##name,
#define KA_VECTOR(name, spelling, result) KA_VLIW_V##name,
    KA_VLIW_ARITHMETIC(KA_SCALAR)
    KA_VLIW_ARITHMETIC(KA_VECTOR)
#undef KA_SCALAR
#undef KA_VECTOR
    KA_VLIW_VBROADCAST, KA_VLIW_MULTIPLY_ADD,
    KA_VLIW_LOAD, KA_VLIW_VLOAD, KA_VLIW_LOAD_OFFSET, KA_VLIW_CONST,
    KA_VLIW_STORE, KA_VLIW_VSTORE,
    KA_VLIW_SELECT, KA_VLIW_VSELECT, KA_VLIW_ADD_IMM, KA_VLIW_COREID, KA_VLIW_TRACE_WRITE,
    /* These say which bundle is next. */
    KA_VLIW_JUMP, KA_VLIW_COND_JUMP, KA_VLIW_COND_JUMP_REL, KA_VLIW_JUMP_INDIRECT,
    KA_VLIW_HALT, KA_VLIW_PAUSE,
    KA_VLIW_COMPARE, KA_VLIW_VCOMPARE,
    /** Stands for a slot that is none of the above, and faults when it runs. */
    KA_VLIW_INVALID,
    KA_VLIW_OPS
} ka_vliw_op;
/* clang-format on */

typedef struct ka_vliw_form {
    const char *name;
    ka_vliw_engine engine;
    /** A letter for each operand: d and D, a scratch word or vector to write (always first); s and
     * S, one to read; v, a value modulo 2^32; t, a bundle's number or distance; o, an offset for
     * the addresses before it; k and K, a debug key or a list of them. */
    char operands[KA_VLIW_MAX_OPERANDS + 1];
    int memory_words; /**< read or written at the address in the first s */
} ka_vliw_form;

extern const ka_vliw_form ka_vliw_forms[KA_VLIW_OPS];

/** KA_VLIW_INVALID if the engine has no operation of that name. */
ka_vliw_op ka_vliw_op_find(ka_vliw_engine engine, const char *name, size_t length);

static inline int ka_vliw_words_read(char operand)
{
    return operand == 's' ? 1 : operand == 'S' ? KA_VLEN : 0;
}

static inline int ka_vliw_words_written(char operand)
{
    return operand == 'd' ? 1 : operand == 'D' ? KA_VLEN : 0;
}

static inline int ka_vliw_words_named(char operand)
{
    return ka_vliw_words_read(operand) + ka_vliw_words_written(operand);
}

static inline bool ka_vliw_op_steers(ka_vliw_op op)
{
    return op >= KA_VLIW_JUMP && op <= KA_VLIW_PAUSE;
}

/* These two take an operation of the alu. */
static inline bool ka_vliw_op_divides(ka_vliw_op op)
{
    return op >= KA_VLIW_DIV && op <= KA_VLIW_MOD;
}

/** The caller rules out a division by zero. */
static inline __attribute__((always_inline)) uint32_t ka_vliw_compute(ka_vliw_op op, uint32_t a,
                                                                      uint32_t b)
{
    switch (op) {
#define KA_CASE(name, spelling, result)                                                            \
    case KA_VLIW_##name:                                                                           \
        return (result);
        KA_VLIW_ARITHMETIC(KA_CASE) /* NOLINT(clang-analyzer-core.DivideZero) */
#undef KA_CASE
    default:
        __builtin_unreachable();
    }
}

#endif
