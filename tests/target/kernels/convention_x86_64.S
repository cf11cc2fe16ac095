/* A right ReLU. fault.h holds what it does just before it returns. */
    .text
    .globl relu
relu:
    xorps %xmm1, %xmm1
    xor %eax, %eax
1:  movss (%rdi, %rax, 4), %xmm0
    maxss %xmm1, %xmm0
    movss %xmm0, (%rsi, %rax, 4)
    inc %rax
    cmp %rdx, %rax
    jl 1b
#include "fault.h"
    ret

/* Its last three arguments are on the stack, where it may write over them. */
    .globl relu_of_nine
relu_of_nine:
    mov 8(%rsp), %rdi
    mov 16(%rsp), %rsi
    mov 24(%rsp), %rdx
    movq $-1, 24(%rsp)
    jmp relu

    .section .note.GNU-stack, "", @progbits
