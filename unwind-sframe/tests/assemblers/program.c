/* Frames of many kinds. It is only assembled and linked, never run. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int leaf(int x) { return x * 3; }

int saves_registers(int a, int b, int c) { return puts("a") + a + rand() * b + rand() * c; }

int returns_early(char *text) { return text ? (int)strlen(text) + puts(text) : 0; }

int has_a_frame_pointer(int size) { return puts(memset(alloca(size), 0, size)); }

int has_a_large_frame(void) {
    char room[300], *more[20000];
    return puts(room) + puts((char *)more);
}

#define TEN(x) x x x x x x x x x x
void is_long(void) { TEN(TEN(if (rand() == 7) return;)) }

/* On x86-64 its caller's SP is kept in memory. */
int realigns(int size, int b, int c, int d, int e, int f, int on_the_stack) {
    _Alignas(64) char room[64];
    return puts(room) + puts(memset(alloca(size), b + c + d + e + f, size)) + on_the_stack;
}
