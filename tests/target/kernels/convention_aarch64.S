/* A right ReLU. fault.h holds what it does just before it returns. */
    .text
    .globl relu
relu:
    movi d1, #0
1:  ldr s0, [x0], #4
    fmax s0, s0, s1
    str s0, [x1], #4
    subs x2, x2, #1
    b.gt 1b
#include "fault.h"
    ret

/* Its last argument is on the stack, where it may write over it. */
    .globl relu_of_nine
relu_of_nine:
    mov x0, x6
    mov x1, x7
    ldr x2, [sp]
    str x0, [sp]
    b relu

    .section .note.GNU-stack, "", %progbits
