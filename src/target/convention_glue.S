/* Stands between a kernel's functions and their callers: see target/convention.h. A build appends
 * one `watch NAME, BYTES` for each function, where BYTES of the stack may be its arguments.
 *
 * It knows no prototypes, so it leaves alone every register that may hold an argument or a result,
 * and keeps its own state in one record, since the stack pointer may come back wrong. */
#include "convention_record.h"

#define RETURN 64
#define SAVED 128
#define UPPERS 384
#define SNAPSHOT 1024

    .section .note.GNU-stack, "", %progbits
    .bss
    .balign 64
    .globl kassay_watch
    .type kassay_watch, %object
    .size kassay_watch, SNAPSHOT + KA_WATCH_STACK_BYTES
kassay_watch:
.Lrecord:
    .zero SNAPSHOT + KA_WATCH_STACK_BYTES
    .text

#if defined(__x86_64__)

#define AT(field) .Lrecord + field(%rip)
/* No address or small integer looks like this, nor does any of its halves. */
#define CANARY 0x6b61737361790100

/* Hands `step` each callee-saved register and its number, in the order of convention.c. */
.macro each_saved step
    \step rbx, 0
    \step rbp, 1
    \step r12, 2
    \step r13, 3
    \step r14, 4
    \step r15, 5
.endm
.macro save register, number
    movq %\register, .Lrecord + SAVED + 8 * \number(%rip)
.endm
.macro restore register, number
    movq .Lrecord + SAVED + 8 * \number(%rip), %\register
.endm
.macro plant register, number
    movabsq $CANARY + \number, %\register
.endm
.macro inspect register, number
    plant r11, \number
    cmpq %r11, %\register
    je 1f
    orl $1 << \number, AT(KA_WATCH_BROKEN)
1:
.endm

/* Sets rbx to the OR of the upper halves of the vector registers. */
.macro gather_uppers
    xorl %ebx, %ebx
    cmpl $0, AT(KA_WATCH_AVX)
    je 1f
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vextractf128 $1, %ymm\n, .Lrecord + UPPERS + 16 + 16 * \n(%rip)
    orq .Lrecord + UPPERS + 16 + 16 * \n(%rip), %rbx
    orq .Lrecord + UPPERS + 24 + 16 * \n(%rip), %rbx
    .endr
1:
.endm

/* r11 holds the function. */
.Lwatched:
    .cfi_startproc
    .cfi_undefined %rip
    decl AT(KA_WATCH_CALLS)
    popq AT(RETURN)
    each_saved save
    gather_uppers
    movq %rbx, AT(UPPERS)
    subq $KA_WATCH_STACK_BYTES, %rsp
    movq %rsp, AT(KA_WATCH_STACK)
    leaq AT(SNAPSHOT), %r12
    xorl %ebx, %ebx
2:  movq KA_WATCH_STACK_BYTES(%rsp, %rbx), %rbp
    movq %rbp, (%rsp, %rbx)
    movq %rbp, (%r12, %rbx)
    addq $8, %rbx
    cmpq $KA_WATCH_STACK_BYTES, %rbx
    jb 2b
    each_saved plant
    call *%r11

    each_saved inspect
    movq %rsp, %rbx
    movq AT(KA_WATCH_STACK), %rsp
    subq %rsp, %rbx
    movq %rbx, AT(KA_WATCH_SHIFT)
    jz 2f
    orl $1 << KA_WATCH_POINTER, AT(KA_WATCH_BROKEN)
2:  pushfq
    popq %rbx
    cld
    testl $0x400, %ebx
    jz 2f
    orl $1 << KA_WATCH_DIRECTION, AT(KA_WATCH_BROKEN)
2:  gather_uppers
    testq %rbx, %rbx
    jz 2f
    cmpq $0, AT(UPPERS)
    jne 2f
    movq AT(KA_WATCH_NAME), %rbx
    movq %rbx, AT(KA_WATCH_DIRTIER)
2:  leaq AT(SNAPSHOT), %r12
    movq AT(KA_WATCH_OWN), %rbx
2:  movq (%rsp, %rbx), %rbp
    addq $8, %rbx
    cmpq -8(%r12, %rbx), %rbp
    jne 3f
    cmpq $KA_WATCH_STACK_BYTES, %rbx
    jb 2b
    xorl %ebx, %ebx
3:  movq %rbx, AT(KA_WATCH_SMASHED)
    orl AT(KA_WATCH_BROKEN), %ebx
    jz 2f
    movl $0, AT(KA_WATCH_CALLS)
2:  addq $KA_WATCH_STACK_BYTES, %rsp
    each_saved restore
    pushq AT(RETURN)
    movl $0, AT(KA_WATCH_BUSY)
    ret
    .cfi_endproc

/* A call that is not watched, as a timed one is not, costs what one through the PLT does. */
.macro watch name, own_bytes
    .section .rodata
.Lname_\name:
    .asciz "\name"
    .text
    .balign 16
    .globl __wrap_\name
    .hidden __wrap_\name
    .type __wrap_\name, @function
__wrap_\name:
    cmpl $0, AT(KA_WATCH_CALLS)
    jg 2f
1:  jmp *__real_\name@GOTPCREL(%rip)
2:  lock btsl $0, AT(KA_WATCH_BUSY)
    jc 1b
    /* Another thread may have found a breach meanwhile. */
    cmpl $0, AT(KA_WATCH_CALLS)
    jg 2f
    movl $0, AT(KA_WATCH_BUSY)
    jmp 1b
2:  leaq .Lname_\name(%rip), %r11
    movq %r11, AT(KA_WATCH_NAME)
    movq $\own_bytes, AT(KA_WATCH_OWN)
    movq __real_\name@GOTPCREL(%rip), %r11
    jmp .Lwatched
.endm

#elif defined(__aarch64__)

/* x9 to x17 hold no argument or result. */
.macro find_record
    adrp x16, .Lrecord
    add x16, x16, :lo12:.Lrecord
.endm

.macro each_saved step
    .set .Lnumber, 0
    .irp register, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, d8, d9, d10, d11, d12, d13, d14, d15
    \step \register
    .set .Lnumber, .Lnumber + 1
    .endr
.endm
.macro save register
    str \register, [x16, #SAVED + 8 * .Lnumber]
.endm
.macro restore register
    ldr \register, [x16, #SAVED + 8 * .Lnumber]
.endm
/* The canaries count up from x9. Memory takes a value to or from either kind of register. */
.macro plant register
    add x10, x9, #.Lnumber
    str x10, [x16, #UPPERS]
    ldr \register, [x16, #UPPERS]
.endm
.macro inspect register
    str \register, [x16, #UPPERS]
    ldr x10, [x16, #UPPERS]
    sub x10, x10, #.Lnumber
    cmp x10, x9
    cset w10, ne
    orr w11, w11, w10, lsl #.Lnumber
.endm

/* x17 holds the function, x14 its name and x15 its own bytes of the stack. */
    .balign 8
.Lcanary:
    .quad 0x6b61737361790100
.Lwatched:
    .cfi_startproc
    .cfi_undefined x30
    add x10, x16, #KA_WATCH_BUSY
    mov w11, #1
1:  ldaxr w9, [x10]
    cbnz w9, 3f
    stxr w9, w11, [x10]
    cbnz w9, 1b
    /* Another thread may have found a breach meanwhile. */
    ldr w9, [x16, #KA_WATCH_CALLS]
    cbnz w9, 2f
    stlr wzr, [x10]
3:  br x17
2:  sub w9, w9, #1
    str w9, [x16, #KA_WATCH_CALLS]
    str x14, [x16, #KA_WATCH_NAME]
    str x15, [x16, #KA_WATCH_OWN]
    str x30, [x16, #RETURN]
    each_saved save
    mov x11, sp
    sub sp, sp, #KA_WATCH_STACK_BYTES
    mov x9, sp
    str x9, [x16, #KA_WATCH_STACK]
    add x12, x16, #SNAPSHOT
    mov x9, #0
1:  ldr x10, [x11, x9]
    str x10, [sp, x9]
    str x10, [x12, x9]
    add x9, x9, #8
    cmp x9, #KA_WATCH_STACK_BYTES
    b.lo 1b
    ldr x9, .Lcanary
    each_saved plant
    blr x17

    find_record
    ldr x9, .Lcanary
    mov w11, #0
    each_saved inspect
    mov x9, sp
    ldr x10, [x16, #KA_WATCH_STACK]
    mov sp, x10
    subs x9, x9, x10
    str x9, [x16, #KA_WATCH_SHIFT]
    cset w10, ne
    orr w11, w11, w10, lsl #KA_WATCH_POINTER
    str w11, [x16, #KA_WATCH_BROKEN]
    add x12, x16, #SNAPSHOT
    ldr x9, [x16, #KA_WATCH_OWN]
1:  ldr x10, [sp, x9]
    ldr x13, [x12, x9]
    add x9, x9, #8
    cmp x10, x13
    b.ne 2f
    cmp x9, #KA_WATCH_STACK_BYTES
    b.lo 1b
    mov x9, #0
2:  str x9, [x16, #KA_WATCH_SMASHED]
    orr w11, w11, w9
    cbz w11, 2f
    str wzr, [x16, #KA_WATCH_CALLS]
2:  add sp, sp, #KA_WATCH_STACK_BYTES
    each_saved restore
    ldr x30, [x16, #RETURN]
    add x10, x16, #KA_WATCH_BUSY
    stlr wzr, [x10]
    ret
    .cfi_endproc

.macro watch name, own_bytes
    .section .rodata
.Lname_\name:
    .asciz "\name"
    .text
    .balign 16
    .globl __wrap_\name
    .hidden __wrap_\name
    .type __wrap_\name, %function
__wrap_\name:
    find_record
    ldr w17, [x16, #KA_WATCH_CALLS]
    cbnz w17, 1f
    b __real_\name
1:  adrp x14, .Lname_\name
    add x14, x14, :lo12:.Lname_\name
    mov x15, #\own_bytes
    adrp x17, :got:__real_\name
    ldr x17, [x17, :got_lo12:__real_\name]
    b .Lwatched
.endm

#endif
