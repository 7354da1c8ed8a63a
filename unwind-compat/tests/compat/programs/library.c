/* A library to load. Builds with another FRAME_BYTES have other frames at the same addresses. */
#include <stdlib.h>

__attribute__((weak)) void library_was_loaded(void);

__attribute__((constructor)) static void at_load(void) {
    if (library_was_loaded)
        library_was_loaded();
}

void call_back(void (*function)(void)) {
    volatile char padding[FRAME_BYTES];
    padding[0] = 1;
    function();
    padding[1] = padding[0];
}

void *allocate_in_library(size_t size) {
    return malloc(size);
}
