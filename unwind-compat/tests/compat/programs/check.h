#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noclone))

/* It never allocates, so it also works in a handler and in malloc. */
#define CHECK(condition)                                                                     \
    do {                                                                                     \
        if (!(condition)) {                                                                  \
            char text[300];                                                                  \
            int size = snprintf(text, sizeof text, "line %d: %s\n", __LINE__, #condition);   \
            _exit(write(2, text, size) == size ? 1 : 2);                                     \
        }                                                                                    \
    } while (0)
