#include <stdio.h>
#include <stdlib.h>
#include <unwind_c.h>

#define NOINLINE __attribute__((noinline, noclone))
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CHECK(condition)                                                                       \
    do {                                                                                       \
        if (!(condition)) {                                                                    \
            fprintf(stderr, "line %d: %s\nlast error: %s\n", __LINE__, #condition, uwc_last_error()); \
            exit(1);                                                                           \
        }                                                                                      \
    } while (0)
#define OK(call) CHECK((call) == UWC_OK)

#if defined __x86_64__
#define NATIVE UWC_X86_64
#elif defined __aarch64__
#define NATIVE UWC_AARCH64
#else
#define NATIVE UWC_ARM
#endif
