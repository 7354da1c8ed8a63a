#include <stdio.h>
#include <stdlib.h>
#include <string.h>

volatile int sink;

static inline __attribute__((always_inline)) void inlined(int n) { sink = n * 7; }

static __attribute__((noinline)) void hidden(int n) { inlined(n); }

/* Its last instruction is a call. */
__attribute__((noinline)) void never_returns(void) { abort(); }

__attribute__((noinline)) void exported(const char *text) { hidden(strlen(text)); }

int main(int count, char **arguments) {
    exported(arguments[0]);
    puts(getenv("HOME"));
    if (count > 9) never_returns();
    return 0;
}
