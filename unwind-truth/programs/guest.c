/* The tour as a program for Windows or macOS, with no library. host.c loads and calls it.
 * Every byte of it is the project's, so its recordings can be committed. */
#include "shapes.h"

#if defined _WIN32 && defined __i386__
/* The system's own conventions, in which the callee pops its arguments. */
int _fltused;
KEEP unsigned __stdcall pops_all(unsigned a, unsigned b, unsigned c) { return mix(a) + b * c; }
KEEP unsigned __fastcall pops_one(unsigned a, unsigned b, unsigned c) { return pops_all(c, b, a) + 1; }
KEEP static unsigned tour_of_system(void) {
    unsigned (__stdcall *volatile imported)(unsigned, unsigned, unsigned) = pops_all;
    return pops_one(seed, 1, 2) + imported(seed, 3, 4) + mix(seed);
}
#elif defined _WIN32
#include "windows_shapes.h"
#else
/* Each is called through a stub, and bound on first use. The host makes both return at once. */
unsigned imported(unsigned), also_imported(unsigned);

KEEP static unsigned jumps_to_import(unsigned x) { return also_imported(mix(x)); }
KEEP static unsigned tour_of_system(void) { return imported(seed) + jumps_to_import(seed); }
#endif

/* So small that the linker merges their entries. */
KEEP static unsigned twin(unsigned x) { return mix(x) + 1; }
KEEP static unsigned other_twin(unsigned x) { return mix(x) + 2; }

/* A leaf needs no entry on Windows, even if it dispatches through a table. */
KEEP static unsigned leaf_switch(unsigned op, unsigned x) {
    switch (op) {
    case 0: return x + seed;
    case 1: return x * seed;
    case 2: return x ^ seed;
    case 3: return x << seed;
    case 4: return x >> seed;
    case 5: return x - seed;
    default: return 9;
    }
}

/* Its prologue lies between two computed jumps. */
KEEP static unsigned switches_twice(unsigned op, unsigned x) {
    switch (op) {
    case 0: return x + seed;
    case 1: return x * seed;
    case 2: return x ^ seed;
    case 3: break;
    case 4: return x << seed;
    default: return 9;
    }
    switch (mix(x) % 5) {
    case 0: return x + seed;
    case 1: return x * seed;
    case 2: return x ^ seed;
    case 3: return x >> seed;
    default: return x << seed;
    }
}

/* It makes no call, and goes far after its prologue before it returns. */
#define TIMES_FOUR(step) step step step step
KEEP static unsigned long_leaf(unsigned x) {
    volatile unsigned slots[8];
    TIMES_FOUR(TIMES_FOUR(TIMES_FOUR(slots[x & 7] = x; x = x * seed + slots[x >> 29];)))
    /* Without a frame pointer, compact unwind cannot say that LR is saved, so DWARF has to. */
#ifdef __aarch64__
    __asm__ volatile("" : : : "x30");
#endif
    return x;
}

unsigned guest_main(void) {
    unsigned total = tour_of_shapes() + tour_of_system() + twin(seed) + other_twin(seed);
    total += long_leaf(seed);
    for (unsigned op = 0; op < seed * 2; op++) total += leaf_switch(op, total) + switches_twice(op, total);
    return total;
}
