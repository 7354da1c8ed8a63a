/* Frames of every awkward shape. They need no library, so every program can take this tour. */
#include <stdarg.h>

#define KEEP __attribute__((noinline, used))

/* The optimiser knows nothing of these, so each shape survives it. */
static volatile unsigned seed = 2;
static volatile double ratio = 1.5;
#define EXPOSE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

KEEP static unsigned mix(unsigned x) { return (x ^ seed) + (x >> 1); }

KEEP static unsigned leaf_with_locals(unsigned x) {
    volatile unsigned slots[6];
    for (unsigned i = 0; i < 6; i++) slots[i] = x + i;
    return slots[x & 3];
}

KEEP static unsigned many_saved(unsigned x) {
    unsigned a = mix(x), b = mix(a), c = mix(b), d = mix(c), e = mix(d), f = mix(e), g = mix(f);
    return mix(g) + a * b + c * d + e * f + g * x;
}

KEEP static unsigned saved_floats(unsigned x) {
    double a = ratio, b = ratio * 3, c = ratio + 7;
    return (unsigned)(a * mix(x) + b * mix(x + 1) + c);
}

KEEP static unsigned late_prologue(const unsigned *x) {
    if (!x) return 0;
    if (*x == seed) return 1;
    return mix(*x) * mix(*x + 5);
}

KEEP static unsigned three_exits(unsigned x) {
    unsigned y = mix(x);
    if (x == 1) return leaf_with_locals(y);
    if (x == 2) return y + many_saved(y);
    return y;
}

static unsigned (*volatile chosen)(unsigned) = three_exits;
KEEP static unsigned jumps_through_pointer(unsigned x) { return chosen(x); }
KEEP static unsigned calls_then_jumps(unsigned x) { return chosen(mix(x) & 3); }

KEEP static unsigned takes_ten(unsigned a, unsigned b, unsigned c, unsigned d, unsigned e,
                               unsigned f, unsigned g, unsigned h, unsigned i, unsigned j) {
    return mix(a + b + c + d + e) + f + g + h + i * j;
}
KEEP static unsigned passes_ten(unsigned x) {
    return takes_ten(x, seed, seed, seed, seed, seed, seed, seed, seed, seed) + 1;
}

KEEP static unsigned sums(unsigned first, ...) {
    va_list rest;
    va_start(rest, first);
    for (unsigned next; (next = va_arg(rest, unsigned));) first += mix(next);
    va_end(rest);
    return first;
}

KEEP static unsigned grows_in_a_loop(unsigned n) {
    unsigned total = 0;
    for (unsigned i = 1; i <= n; i++) {
        char *more = (char *)__builtin_alloca(i * 40);
        EXPOSE(more);
        total += mix(i);
    }
    return total;
}

KEEP static unsigned over_aligned(unsigned n) {
    __attribute__((aligned(128))) unsigned line[8];
    EXPOSE(line);
    return mix(n) + 1;
}

KEEP static unsigned over_aligned_and_growing(unsigned n) {
    __attribute__((aligned(32))) unsigned line[8];
    char *more = (char *)__builtin_alloca(n * 8);
    EXPOSE(line);
    EXPOSE(more);
    return passes_ten(n) + 1;
}

/* Too large for one immediate, and probed page by page under -fstack-clash-protection. */
KEEP static unsigned five_pages(unsigned n) {
    char pages[5 * 4096 + 24];
    EXPOSE(pages);
    return mix(n) + 1;
}

KEEP static unsigned odd(unsigned n);
KEEP static unsigned even(unsigned n) { return n ? odd(n - 1) ^ seed : mix(n); }
KEEP static unsigned odd(unsigned n) { return n ? even(n - 1) * seed : 0; }

KEEP static unsigned dense_switch(unsigned op, unsigned x) {
    switch (op) {
    case 0: return x + seed;
    case 1: return mix(x) + 3;
    case 2: return leaf_with_locals(x);
    case 3: x = mix(x); /* fall through */
    case 4: return mix(x) ^ x;
    case 5: return x << seed;
    case 6: return even(x & 3) - x;
    default: return 9;
    }
}

KEEP static unsigned threaded_code(const unsigned char *program) {
    static const void *const steps[] = {&&halt, &&twice, &&stir};
    unsigned x = seed;
    goto *steps[*program++];
twice:
    x += x;
    goto *steps[*program++];
stir:
    x = mix(x);
    goto *steps[*program++];
halt:
    return x;
}

KEEP __attribute__((cold)) static void complain(unsigned x) { seed = 2 + (mix(x) == 77777); }
KEEP static unsigned has_cold_part(unsigned x) {
    unsigned y = mix(x);
    if (x == seed) {
        complain(y);
        complain(x);
        y += mix(y);
    }
    return y * x;
}

/* Assembly with no unwind table, which uses the frame pointer as a counter and makes a call. */
#ifdef __cplusplus
extern "C"
#endif
unsigned no_tables(unsigned count, unsigned (*each)(unsigned)) __asm__("no_tables");
__asm__(
#if defined __ELF__
        ".pushsection .text.no_tables, \"ax\", %progbits\n"
        ".balign 16\n.globl no_tables\n.hidden no_tables\n.type no_tables, %function\n"
#else
        ".text\n.balign 16\n.globl no_tables\n"
#endif
#if defined __x86_64__ && defined _WIN32
        "no_tables: push %rbp; push %r12; sub $40, %rsp; mov %ecx, %ebp; mov %rdx, %r12\n"
        "1: mov %ebp, %ecx; call *%r12; dec %ebp; jnz 1b\n"
        "add $40, %rsp; pop %r12; pop %rbp; ret\n"
#elif defined __x86_64__
        "no_tables: push %rbp; push %r12; sub $24, %rsp; mov %edi, %ebp; mov %rsi, %r12\n"
        "1: mov %ebp, %edi; call *%r12; dec %ebp; jnz 1b\n"
        "add $24, %rsp; pop %r12; pop %rbp; ret\n"
#elif defined __i386__
        "no_tables: push %ebp; push %esi; sub $16, %esp; mov 28(%esp), %ebp; mov 32(%esp), %esi\n"
        "1: push %ebp; call *%esi; add $4, %esp; dec %ebp; jnz 1b\n"
        "add $16, %esp; pop %esi; pop %ebp; ret\n"
#elif defined __riscv && __riscv_xlen == 32
        "no_tables: addi sp, sp, -48; sw ra, 0(sp); sw s1, 8(sp); sw s0, 32(sp); mv s0, a0; mv s1, a1\n"
        "1: mv a0, s0; jalr s1; addi s0, s0, -1; bnez s0, 1b\n"
        "lw s0, 32(sp); lw s1, 8(sp); lw ra, 0(sp); addi sp, sp, 48; ret\n"
#elif defined __riscv
        "no_tables: addi sp, sp, -48; sd ra, 0(sp); sd s1, 8(sp); sd s0, 32(sp); mv s0, a0; mv s1, a1\n"
        "1: mv a0, s0; jalr s1; addi s0, s0, -1; bnez s0, 1b\n"
        "ld s0, 32(sp); ld s1, 8(sp); ld ra, 0(sp); addi sp, sp, 48; ret\n"
#elif defined __aarch64__
        /* On Apple's arm64, a semicolon starts a comment. */
        "no_tables: stp x30, x19, [sp, #-48]!\n str x29, [sp, #32]\n mov w29, w0\n mov x19, x1\n"
        "1: mov w0, w29\n blr x19\n subs w29, w29, #1\n b.ne 1b\n"
        "ldr x29, [sp, #32]\n ldp x30, x19, [sp], #48\n ret\n"
#else
        "no_tables: push {r4, r7, r11, lr}; vpush {d8-d9}; sub sp, sp, #8; mov r7, r0; mov r4, r1\n"
        "1: mov r11, r7; mov r0, r7; blx r4; subs r7, r11, #1; bne 1b\n"
        "add sp, sp, #8; vpop {d8-d9}; pop {r4, r7, r11, pc}\n"
#endif
#if defined __ELF__
        ".size no_tables, . - no_tables\n.popsection"
#endif
);

KEEP static unsigned tour_of_shapes(void) {
    static const unsigned char program[] = {1, 2, 2, 1, 0};
    unsigned two = seed, other = two + 1;
    unsigned total = saved_floats(two) + late_prologue(0) + late_prologue(&two);
    total += late_prologue(&other) + jumps_through_pointer(1) + jumps_through_pointer(two);
    total += calls_then_jumps(two) + passes_ten(two) + sums(two, 1u, 2u, 3u, 0u);
    total += grows_in_a_loop(two) + over_aligned(two) + over_aligned_and_growing(two);
    total += five_pages(two) + even(two * 2) + threaded_code(program) + no_tables(two, mix);
    total += has_cold_part(two) + has_cold_part(other);
    /* Two call sites, since the recorder steps through only so many calls from each. */
    for (unsigned op = 0; op < two * 2; op++) total += dense_switch(op, total);
    for (unsigned op = 0; op < two * 2; op++) total += dense_switch(op + 4, total);
    return total;
}
