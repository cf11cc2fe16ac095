/** What the instruction behind a signal was doing. All of it is safe in a signal handler. */
#ifndef KA_TARGET_FAULTS_H
#define KA_TARGET_FAULTS_H

#include "base/common.h"

#include <signal.h>

/** Whether a SIGSEGV or SIGBUS came from a write. */
bool ka_fault_wrote(const siginfo_t *about, const void *context);
/** For a SIGILL, the kind of instruction that the processor lacks, as in "an SVE instruction". NULL
 * if the code meant to trap, or was no code. */
const char *ka_fault_missing(const siginfo_t *about);

/* Their decoders, which work on any machine. */

/** `registers` holds x0 to x30 as they were when the instruction touched `address`. */
bool ka_a64_writes(uint32_t instruction, const uint64_t *registers, uint64_t address);
const char *ka_a64_missing(uint32_t instruction);
/** It reads no further than the instruction's opcode. */
const char *ka_x86_missing(const uint8_t *code);

#endif
