/* Code that the tests load. VARIANT makes builds with other frames at much the same addresses. */
#include <pthread.h>
#include <stdlib.h>
#include <ucontext.h>

typedef void (*callback)(void);

void spin(int rounds) {
    for (volatile int round = 0; round < rounds; round++) {
    }
}

void call_back(callback function) {
    volatile char padding[64 * VARIANT];
    padding[0] = 1;
    function();
    padding[1] = padding[0];
}

static void *thread_start(void *function) {
    call_back((callback)function);
    return NULL;
}

/* With a stack of its own, the thread has no guard page. */
void call_on_thread(callback function, void *stack, size_t size) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (stack)
        pthread_attr_setstack(&attributes, stack, size);
    if (pthread_create(&thread, &attributes, thread_start, (void *)function))
        abort();
    pthread_join(thread, NULL);
}

void call_on_fiber(callback function, void *stack, size_t size) {
    ucontext_t scheduler, fiber;
    getcontext(&fiber);
    fiber.uc_stack.ss_sp = stack;
    fiber.uc_stack.ss_size = size;
    fiber.uc_link = &scheduler;
    makecontext(&fiber, function, 0);
    swapcontext(&scheduler, &fiber);
}
