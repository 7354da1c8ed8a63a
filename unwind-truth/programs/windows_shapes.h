/* What Microsoft's compiler and libraries do, and clang by itself does not. */

int _fltused;
unsigned like_msvc(unsigned count, unsigned (*each)(unsigned));
unsigned odd_frame(unsigned count, unsigned (*each)(unsigned));

#if defined __x86_64__
__asm__(".text\n.globl like_msvc, odd_frame\n"
#ifndef __MINGW32__
        /* As in mingw's library, the probe pushes two registers and has no entry. */
        ".globl __chkstk\n"
        "__chkstk: push %rcx; push %rax; lea 24(%rsp), %rcx\n"
        "1: cmp $4096, %rax; jb 2f; sub $4096, %rcx; orq $0, (%rcx); sub $4096, %rax; jmp 1b\n"
        "2: pop %rax; pop %rcx; ret\n"
#endif
        /* It saves registers in its caller's frame, leaves early, and ends in a tail call. */
        ".seh_proc like_msvc\n"
        "like_msvc: mov %rbx, 8(%rsp); mov %rbp, 16(%rsp)\n"
        "push %rdi; .seh_pushreg %rdi\n"
        "sub $32, %rsp; .seh_stackalloc 32; .seh_savereg %rbx, 48; .seh_savereg %rbp, 56\n"
        ".seh_endprologue\n"
        "mov %ecx, %ebp; mov %rdx, %rbx; mov %rdx, %rdi; call *%rbx; mov %rdi, %rax; mov %ebp, %ecx\n"
        "lea 32(%rsp), %r11; mov 16(%r11), %rbx; mov 24(%r11), %rbp; test %ecx, %ecx; jnz 1f\n"
        "mov %r11, %rsp; pop %rdi; rep ret\n"
        "1: mov %r11, %rsp; pop %rdi; rex64 jmp *%rax\n"
        ".seh_endproc\n"
        /* Its frame pointer is not rbp, and points into the middle of the frame. */
        ".seh_proc odd_frame\n"
        "odd_frame: push %rbx; .seh_pushreg %rbx\n"
        "sub $160, %rsp; .seh_stackalloc 160\n"
        "lea 128(%rsp), %rbx; .seh_setframe %rbx, 128\n"
        "movaps %xmm6, -96(%rbx); .seh_savexmm %xmm6, 32\n"
        ".seh_endprologue\n"
        "sub $64, %rsp; call like_msvc; movaps -96(%rbx), %xmm6\n"
        "lea 32(%rbx), %rsp; pop %rbx; ret\n"
        ".seh_endproc\n");
#else
__asm__(".text\n.globl __chkstk, like_msvc, odd_frame\n.balign 4\n"
        "__chkstk: lsl x16, x15, #4; mov x17, sp\n"
        "1: sub x17, x17, #4096; ldr xzr, [x17]; subs x16, x16, #4096; b.gt 1b; ret\n"
        /* The helpers for a stack cookie. One returns with a lower SP, and the other with a higher. */
        ".seh_proc push_cookie\n"
        "push_cookie: sub sp, sp, #16; .seh_stackalloc 16\n"
        ".seh_endprologue\n"
        "mov x17, sp; str x17, [sp, #8]\n"
        ".seh_startepilogue\n.seh_endepilogue\n"
        "ret\n"
        ".seh_endproc\n"
        ".seh_proc pop_cookie\n"
        "pop_cookie: .seh_endprologue\n"
        "ldr x17, [sp, #8]; cbz x17, 1f\n"
        ".seh_startepilogue\n"
        "add sp, sp, #16; .seh_stackalloc 16; .seh_clear_unwound_to_call\n"
        ".seh_endepilogue\n"
        "ret\n1: brk #1\n"
        ".seh_endproc\n"
        ".seh_proc with_cookie\n"
        "with_cookie: str x30, [sp, #-16]!; .seh_save_reg_x x30, 16\n"
        "bl push_cookie; .seh_stackalloc 16\n"
        ".seh_endprologue\n"
        "bl like_msvc\n"
        ".seh_startepilogue\n"
        "bl pop_cookie; .seh_stackalloc 16\n"
        "ldr x30, [sp], #16; .seh_save_reg_x x30, 16\n"
        ".seh_endepilogue\n"
        "ret\n"
        ".seh_endproc\n"
        /* It signs its return address, keeps no record, and has two epilogues. */
        ".seh_proc like_msvc\n"
        "like_msvc: hint #27; .seh_nop\n"
        "stp x19, x20, [sp, #-64]!; .seh_save_r19r20_x 64\n"
        "stp x21, x22, [sp, #16]; .seh_save_next\n"
        "stp x23, x30, [sp, #32]; .seh_save_lrpair x23, 32\n"
        "str x29, [sp, #48]; .seh_save_reg x29, 48\n"
        ".seh_endprologue\n"
        "mov x29, x0; mov x19, x1; blr x1; mov x0, x29; mov x16, x19; cbnz w0, 1f\n"
#define LEAVE                                                     \
        ".seh_startepilogue\n"                                    \
        "ldr x29, [sp, #48]; .seh_save_reg x29, 48\n"             \
        "ldp x23, x30, [sp, #32]; .seh_save_lrpair x23, 32\n"     \
        "ldp x21, x22, [sp, #16]; .seh_save_next\n"               \
        "ldp x19, x20, [sp], #64; .seh_save_r19r20_x 64\n"        \
        "hint #31; .seh_nop\n"                                    \
        ".seh_endepilogue\n"
        LEAVE "ret\n1:\n" LEAVE "br x16\n"
        ".seh_endproc\n"
        /* Its record lies in the middle of the frame, and SP moves on after the prologue. */
        ".seh_proc odd_frame\n"
        "odd_frame: str d8, [sp, #-16]!; .seh_save_freg_x d8, 16\n"
        "sub sp, sp, #1024; .seh_stackalloc 1024\n"
        "stp x29, x30, [sp, #64]; .seh_save_fplr 64\n"
        "add x29, sp, #64; .seh_add_fp 64\n"
        ".seh_endprologue\n"
        "sub sp, sp, #48; bl with_cookie\n"
        ".seh_startepilogue\n"
        "sub sp, x29, #64; .seh_add_fp 64\n"
        "ldp x29, x30, [sp, #64]; .seh_save_fplr 64\n"
        "add sp, sp, #1024; .seh_stackalloc 1024\n"
        "ldr d8, [sp], #16; .seh_save_freg_x d8, 16\n"
        ".seh_endepilogue\n"
        "ret\n"
        ".seh_endproc\n");
#endif

KEEP static unsigned tour_of_system(void) { return like_msvc(0, mix) + odd_frame(seed, many_saved); }
