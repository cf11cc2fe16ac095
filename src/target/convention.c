#include "target/convention.h"

#include <stddef.h>
#include <stdlib.h>
#include <ucontext.h>

#define AT(field, offset) (offsetof(ka_watch, field) == (offset))
_Static_assert(AT(calls, KA_WATCH_CALLS) && AT(busy, KA_WATCH_BUSY) &&
                   AT(broken, KA_WATCH_BROKEN) && AT(avx, KA_WATCH_AVX) &&
                   AT(name, KA_WATCH_NAME) && AT(dirtier, KA_WATCH_DIRTIER) &&
                   AT(own_bytes, KA_WATCH_OWN) && AT(smashed, KA_WATCH_SMASHED) &&
                   AT(stack, KA_WATCH_STACK) && AT(shift_bytes, KA_WATCH_SHIFT),
               "the glue repeats these");

/* A line may call a function for each element. The small cases reach its every path within this. */
enum { WATCHED_CALLS = 256 };

#if defined(__x86_64__)
static const char *const saved[] = {"rbx", "rbp", "r12", "r13", "r14", "r15"};
#else
static const char *const saved[] = {"x19", "x20", "x21", "x22", "x23", "x24", "x25",
                                    "x26", "x27", "x28", "x29", "d8",  "d9",  "d10",
                                    "d11", "d12", "d13", "d14", "d15"};
#endif

/* A signal handler needs it. */
static _Thread_local const ka_watch *current;

void ka_watch_begin(ka_watch *watch)
{
    *watch = (ka_watch){.calls = WATCHED_CALLS};
#if defined(__x86_64__)
    watch->avx = __builtin_cpu_supports("avx") != 0;
#endif
    current = watch;
}

static void word_shift(int64_t bytes, char *breach, size_t size)
{
    ka_append(breach, size, "the stack pointer %lld bytes too %s", llabs(bytes),
              bytes < 0 ? "low" : "high");
}

static void word_breach(const ka_watch *watch, char *breach, size_t size)
{
    uint32_t registers = watch->broken & ((1U << KA_COUNT(saved)) - 1);
    const char *next = " ";
    ka_format(breach, size, "%.100s()", watch->name);
    if (registers) {
        ka_append(breach, size, " does not restore the callee-saved register%s",
                  registers & (registers - 1) ? "s" : "");
        for (uint32_t left = registers; left; left &= left - 1)
            ka_append(breach, size, "%s%s",
                      left == registers   ? " "
                      : left & (left - 1) ? ", "
                                          : " and ",
                      saved[__builtin_ctz(left)]);
        next = ", and ";
    }
    if (watch->broken >> KA_WATCH_POINTER & 1) {
        ka_append(breach, size, "%sreturns with ", next);
        word_shift(watch->shift_bytes, breach, size);
        next = ", and ";
    }
    if (watch->smashed) {
        ka_append(breach, size, "%swrites to its caller's stack, %lld bytes above its own frame",
                  next, (long long)watch->smashed - 8);
        next = ", and ";
    }
    if (watch->broken >> KA_WATCH_DIRECTION & 1)
        ka_append(breach, size, "%sreturns with the direction flag set", next);
}

void ka_watch_end(ka_watch *watch, char *breach, char *caution, size_t size)
{
    watch->calls = 0;
    current = NULL;
    if (watch->broken || watch->smashed)
        word_breach(watch, breach, size);
    if (watch->dirtier)
        ka_format(caution, size,
                  "%.100s() returns with the upper halves of the vector registers dirty, which "
                  "slows the SSE code after it; end it with vzeroupper",
                  watch->dirtier);
}

/* `ret` faults by itself on an address that none could be, and otherwise on arriving. AArch64 keeps
 * the address in a register, so there such a function returns, and the glue sees it. */
void ka_watch_explain_crash(const siginfo_t *about, const void *context, char *breach, size_t size)
{
#if defined(__x86_64__)
    enum { RET = 0xc3, NEAR_BYTES = 4 * KA_WATCH_STACK_BYTES };
    const greg_t *registers = ((const ucontext_t *)context)->uc_mcontext.gregs;
    if (!current || !current->busy)
        return;
    int64_t shift = (int64_t)((uintptr_t)registers[REG_RSP] - current->stack);
    if (llabs(shift) > NEAR_BYTES)
        return;
    const uint8_t *code;
    const greg_t *stack;
    memcpy(&code, &registers[REG_RIP], sizeof code);
    memcpy(&stack, &registers[REG_RSP], sizeof stack);
    bool arrived = code == about->si_addr;
    if (arrived ? stack[-1] != registers[REG_RIP] : *code != RET)
        return;
    shift += arrived ? 0 : (int64_t)sizeof *stack;
    ka_format(breach, size, "%.100s() %s", current->name,
              shift ? "returns with " : "overwrites its return address");
    if (shift)
        word_shift(shift, breach, size);
#else
    (void)about, (void)context, (void)breach, (void)size;
#endif
}
