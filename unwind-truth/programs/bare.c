/* The tour with no C library: its own entry point, signals and thread.
 * Every byte of it is the project's, so its recordings can be committed. */
#include "shapes.h"

#if defined __x86_64__
enum { EXIT = 60, KILL = 62, GETPID = 39, ACTION = 13, ALTSTACK = 131, FUTEX = 202, END = 231 };
__asm__(".text\n.globl _start, system_call, start_thread, restorer\n"
        "_start: xor %ebp, %ebp; and $-16, %rsp; call run; hlt\n"
        "system_call: mov %r8, %rax; mov %rcx, %r10; syscall; ret\n"
        "start_thread: mov %rdx, %r10; mov $56, %eax; syscall; test %eax, %eax; jz 1f; ret\n"
        "1: xor %ebp, %ebp; call thread_main; hlt\n"
        "restorer: mov $15, %rax; syscall; hlt\n");
void restorer(void);
#define RESTORER_FLAG 0x4000000
#elif defined __i386__
enum { EXIT = 1, KILL = 37, GETPID = 20, ACTION = 174, ALTSTACK = 186, FUTEX = 240, END = 252 };
__asm__(".text\n.globl _start, system_call, start_thread, restorer\n"
        "_start: xor %ebp, %ebp; and $-16, %esp; call run; hlt\n"
        "system_call: push %ebx; push %esi; mov 12(%esp), %ebx; mov 16(%esp), %ecx; mov 20(%esp), %edx\n"
        "mov 24(%esp), %esi; mov 28(%esp), %eax; int $0x80; pop %esi; pop %ebx; ret\n"
        "start_thread: push %ebx; push %edi; mov 12(%esp), %ebx; mov 16(%esp), %ecx; mov 20(%esp), %edx\n"
        "mov %edx, %edi; mov $120, %eax; int $0x80; test %eax, %eax; jz 1f; pop %edi; pop %ebx; ret\n"
        "1: xor %ebp, %ebp; call thread_main; hlt\n"
        "restorer: mov $173, %eax; int $0x80; hlt\n");
void restorer(void);
#define RESTORER_FLAG 0x4000004 /* With SA_SIGINFO, as this restorer is for that kind of frame. */
#elif defined __riscv
enum { EXIT = 93, KILL = 129, GETPID = 172, ACTION = 134, ALTSTACK = 132, END = 94 };
enum { FUTEX = __riscv_xlen == 32 ? 422 : 98 };
__asm__(".text\n.globl _start, system_call, start_thread\n"
        "_start: li s0, 0; li ra, 0; jal run; ebreak\n"
        "system_call: mv a7, a4; ecall; ret\n"
        "start_thread: mv a4, a2; li a7, 220; ecall; beqz a0, 1f; ret\n"
        "1: li s0, 0; jal thread_main; ebreak\n");
#elif defined __aarch64__
enum { EXIT = 93, KILL = 129, GETPID = 172, ACTION = 134, ALTSTACK = 132, FUTEX = 98, END = 94 };
__asm__(".text\n.globl _start, system_call, start_thread\n"
        "_start: mov x29, #0; mov x30, #0; bl run; brk #0\n"
        "system_call: mov x8, x4; svc #0; ret\n"
        "start_thread: mov x4, x2; mov x8, #220; svc #0; cbz x0, 1f; ret\n"
        "1: mov x29, #0; bl thread_main; brk #0\n");
#else
enum { EXIT = 1, KILL = 37, GETPID = 20, ACTION = 174, ALTSTACK = 186, FUTEX = 240, END = 248 };
__asm__(".text\n.globl _start, system_call, start_thread\n"
        ".type _start, %function\n"
        "_start: mov r11, #0; mov lr, #0; bl run; udf #0\n"
        ".type system_call, %function\n"
        "system_call: push {r7, lr}; ldr r7, [sp, #8]; svc #0; pop {r7, pc}\n"
        ".type start_thread, %function\n"
        "start_thread: push {r4, r7}; mov r4, r2; mov r7, #120; svc #0; cmp r0, #0; beq 1f\n"
        "pop {r4, r7}; bx lr\n"
        "1: mov r11, #0; bl thread_main; udf #0\n");
/* The unwind tables name these, and nothing here throws. */
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}
#endif
#ifndef RESTORER_FLAG
#define RESTORER_FLAG 0 /* The handler returns through a page that belongs to no file. */
#define restorer 0
#endif

long system_call(long a, long b, long c, long d, long number);
long start_thread(long flags, void *stack, volatile int *id);

static char signal_stack[32768] __attribute__((aligned(16)));
static char thread_stack[32768] __attribute__((aligned(16)));

static void send(int number) {
    system_call(system_call(0, 0, 0, 0, GETPID), number, 0, 0, KILL);
}

static void inner_handler(int number) { seed = 2 + !saved_floats(number); }
static void outer_handler(int number) {
    send(number + 2);
    seed = 2 + !over_aligned(number);
}

static void handle(int number, void (*handler)(int), unsigned long flags) {
    static struct { void (*handler)(int); unsigned long flags; void (*back)(void); long mask[2]; } action;
    action.handler = handler;
    action.flags = flags | RESTORER_FLAG;
    action.back = restorer;
    system_call(number, (long)&action, 0, 8, ACTION);
}

KEEP static void nested_signals(void) {
    enum { WITH_INFO = 4, ON_ALTERNATE_STACK = 0x8000000 };
    static const struct { void *low; int flags; unsigned long size; } stack = {signal_stack, 0, sizeof signal_stack};
    system_call((long)&stack, 0, 0, 0, ALTSTACK);
    handle(10, outer_handler, WITH_INFO | ON_ALTERNATE_STACK);
    handle(12, inner_handler, 0);
    send(10);
    EXPOSE(0);
}

KEEP __attribute__((noreturn)) static void leave(long how) {
    for (;;) system_call(0, 0, 0, 0, how);
}

KEEP void thread_main(void) {
    many_saved(seed);
    leave(EXIT);
}

KEEP static void run_thread(void) {
    enum { SHARE_ALL = 0x50f00, SET_AND_CLEAR_ID = 0x300000 };
    static volatile int id;
    start_thread(SHARE_ALL | SET_AND_CLEAR_ID, thread_stack + sizeof thread_stack - 256, &id);
    for (int seen; (seen = id);) system_call((long)&id, 0, seen, 0, FUTEX);
}

KEEP void run(void) {
    tour_of_shapes();
    nested_signals();
    run_thread();
    leave(END);
}
