/* Prints its own registers, return addresses, stack and mappings from a few calls deep. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

extern char **environ;
static void *callers[8];
static int depth;

#define NOINLINE __attribute__((noinline))
#define RECORD_CALLER() (callers[depth++] = __builtin_return_address(0))

static NOINLINE void print(unsigned long *registers) {
    for (int i = 0; i < 4; i++) printf("%lx ", registers[i]);
    printf("\n");
    while (depth > 0) printf("%lx ", (unsigned long)callers[--depth]);
    printf("\n");
    for (unsigned char *byte = (void *)registers[1]; byte < (unsigned char *)environ; byte++) printf("%x ", *byte);
    printf("\n");
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;) putchar(c);
}

NOINLINE void inner(void) {
    unsigned long registers[4]; /* pc, sp and two that may hold a frame's base */
    RECORD_CALLER();
#if defined(__x86_64__)
    __asm__ volatile("1: lea 1b(%%rip), %%rax; mov %%rax, (%0); mov %%rsp, 8(%0); mov %%rbp, 16(%0); mov %%rbp, 24(%0)"
                     : : "r"(registers) : "rax", "memory");
#elif defined(__aarch64__)
    __asm__ volatile("1: adr x9, 1b; mov x10, sp; stp x9, x10, [%0]; stp x29, x29, [%0, 16]"
                     : : "r"(registers) : "x9", "x10", "memory");
#else
    __asm__ volatile("mov ip, pc; str ip, [%0]; mov ip, sp; str ip, [%0, #4]; str r11, [%0, #8]; str r7, [%0, #12]; nop"
                     : : "r"(registers) : "ip", "memory");
#endif
    print(registers);
    __asm__ volatile("");
}

NOINLINE void middle(int size) {
    volatile char varying[size];
    RECORD_CALLER();
    varying[0] = 0;
    inner();
    varying[size - 1] = varying[0];
}

NOINLINE void outer(int size) {
    RECORD_CALLER();
    middle(size * 40);
    __asm__ volatile("");
}

int main(int argc, char **argv) {
    if (argc > 1) {
        signal(SIGUSR1, outer);
        raise(SIGUSR1);
    } else {
        outer(argc);
    }
    return 0;
}
