/* Makes the first call of unw_backtrace from an awkward place, which $SCENARIO names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "check.h"

__attribute__((weak)) int unw_backtrace(void **, int);
static int (*backtrace_function)(void **, int) = unw_backtrace;

static __thread int is_unwinding, is_in_malloc;
/* Return addresses that the stack must hold, oldest first. */
static __thread void *expected[8];
static __thread int expected_count;
static int checked_stacks, checks_malloc, checks_loading;

static int is_scenario(const char *name) {
    return strcmp(getenv("SCENARIO"), name) == 0;
}

/* Runs `work` in a frame that every stack must then show. */
NOINLINE static void marked(void (*work)(void)) {
    expected[expected_count++] = __builtin_return_address(0);
    work();
    expected_count--;
}

NOINLINE static void check_stack(void) {
    void *frames[64];
    int saved_errno = errno;
    errno = EDOM;
    is_unwinding = 1;
    int count = backtrace_function(frames, 64);
    is_unwinding = 0;
    CHECK(errno == EDOM);
    errno = saved_errno;
    CHECK(count >= 2 && count < 64 && frames[1] == __builtin_return_address(0));
    int missing = expected_count;
    for (int index = 2; index < count && missing; index++)
        missing -= frames[index] == expected[missing - 1];
    CHECK(missing == 0);
    __atomic_add_fetch(&checked_stacks, 1, __ATOMIC_RELAXED);
}

/* The allocator, which the unwinder must never call. */

static void on_allocator_call(void) {
    CHECK(!is_unwinding);
    if (checks_malloc && !is_in_malloc++)
        check_stack();
    is_in_malloc = 0;
}

#define WRAP(result, name, parameters, arguments) \
    result __libc_##name parameters;              \
    result name parameters {                      \
        on_allocator_call();                      \
        return __libc_##name arguments;           \
    }
WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *block, size_t size), (block, size))
WRAP(void *, memalign, (size_t alignment, size_t size), (alignment, size))
WRAP(void, free, (void *block), (block))

/* Libraries */

void library_was_loaded(void) {
    if (checks_loading)
        check_stack();
}

static void load_library(void) {
    CHECK(dlopen("./small.so", RTLD_NOW));
}

static void load_and_unload_libraries(void) {
    for (int round = 0; round < 20; round++) {
        void *library = dlopen(round % 2 ? "./small.so" : "./large.so", RTLD_NOW);
        CHECK(library);
        void (*call_back)(void (*)(void)) = dlsym(library, "call_back");
        call_back(check_stack);
        dlclose(library);
    }
}

/* Signals */

static void handle(int signal) {
    check_stack();
    if (signal == SIGSEGV)
        _exit(write(1, "passed\n", 7) != 7);
}

static void install_handler(int signal, int flags) {
    struct sigaction action = {.sa_handler = handle, .sa_flags = flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

static void raise_signal(void) {
    raise(SIGUSR1);
}

/* It has SPARE_STACK bytes beside what the kernel needs, above a page that faults. */
static void use_small_alternate_stack(void) {
    size_t page = getpagesize(), for_kernel = getauxval(AT_MINSIGSTKSZ);
    size_t size = (for_kernel > 6144 ? for_kernel : 6144) + SPARE_STACK;
    char *start = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack_t stack = {.ss_sp = start + page, .ss_size = size};
    CHECK(mprotect(start, page, PROT_NONE) == 0 && sigaltstack(&stack, NULL) == 0);
}

/* Threads */

static pthread_barrier_t barrier;

static void *thread_start(void *unused) {
    pthread_barrier_wait(&barrier);
    marked(check_stack);
    return unused;
}

static void run_threads(int count, size_t stack_size) {
    pthread_t threads[count];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, stack_size) == 0);
    pthread_barrier_init(&barrier, NULL, count);
    for (int index = 0; index < count; index++)
        CHECK(pthread_create(&threads[index], &attributes, thread_start, NULL) == 0);
    for (int index = 0; index < count; index++)
        pthread_join(threads[index], NULL);
    CHECK(checked_stacks == count);
}

static void fork_while_a_thread_sets_up(void) {
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pthread_create(&thread, NULL, thread_start, NULL) == 0);
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < 8; round++) {
        if (fork() == 0) {
            load_and_unload_libraries();
            _exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
    pthread_join(thread, NULL);
}

__attribute__((constructor)) static void before_main(void) {
    if (is_scenario("in_a_constructor"))
        marked(check_stack);
    checks_malloc = is_scenario("in_every_malloc");
}

static void *allocate(void *unused) {
    free(realpath(".", NULL));
    return unused;
}

static char *generated;

NOINLINE static void check_caller_is_generated(void) {
    void *frames[3];
    CHECK(backtrace_function(frames, 3) == 3 && (size_t)((char *)frames[1] - generated) <= 12);
    /* On ARM a frame record gives only a bound for SP, and the tables of the next frame need its value. */
#ifndef __arm__
    check_stack();
#endif
}

/* Its call lies so near the start of its page that the longest call would not fit before it. */
static void run_new_code(void) {
#if defined __x86_64__
    /* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#elif defined __aarch64__
    /* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
    /* push {r11, lr}; mov r11, sp; blx r0; pop {r11, pc} */
    static const unsigned code[] = {0xe92d4800, 0xe1a0b00d, 0xe12fff30, 0xe8bd8800};
#endif
    size_t page = sysconf(_SC_PAGESIZE);
    char *start = (char *)mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    CHECK(mprotect(start, page, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    memcpy(start, code, sizeof code);
    __builtin___clear_cache(start, start + sizeof code);
    generated = start;
    ((void (*)(void (*)(void)))start)(check_caller_is_generated);
}

static void run_scenario(void) {
    if (is_scenario("in_every_malloc")) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0 && pthread_join(thread, NULL) == 0);
        load_and_unload_libraries();
    } else if (is_scenario("in_the_constructor_of_a_library")) {
        checks_loading = 1;
        marked(load_library);
    } else if (is_scenario("in_the_malloc_of_dlopen")) {
        checks_malloc = 1;
        marked(load_library);
    } else if (is_scenario("in_a_handler")) {
        install_handler(SIGUSR1, 0);
        marked(raise_signal);
    } else if (is_scenario("on_a_small_alternate_stack")) {
        use_small_alternate_stack();
        install_handler(SIGUSR1, SA_ONSTACK);
        marked(raise_signal);
    } else if (is_scenario("on_a_small_thread")) {
        run_threads(1, PTHREAD_STACK_MIN + SPARE_STACK);
    } else if (is_scenario("in_many_threads_at_once")) {
        run_threads(64, 1 << 20);
    } else if (is_scenario("loaded_late")) {
        /* A library that is loaded like this gets its thread-local variables from malloc. */
        backtrace_function = dlsym(dlopen(getenv("LIBRARY"), RTLD_LAZY), "unw_backtrace");
        run_threads(2, 1 << 20);
        load_and_unload_libraries();
    } else if (is_scenario("after_a_call_through_null")) {
        install_handler(SIGSEGV, 0);
        marked(NULL);
    } else if (is_scenario("in_libraries_that_come_and_go")) {
        marked(load_and_unload_libraries);
    } else if (is_scenario("before_code_is_generated")) {
        check_stack();
        marked(run_new_code);
    } else if (is_scenario("in_the_child_of_a_fork")) {
        marked(fork_while_a_thread_sets_up);
    }
}

int main(void) {
    marked(run_scenario);
    CHECK(checked_stacks > 0);
    puts("passed");
    return 0;
}
