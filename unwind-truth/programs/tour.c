/* The awkward shapes, then the C library: callbacks, signals, long jumps, threads and vfork. */
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <search.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "shapes.h"

static int by_text(const void *a, const void *b) { return strcmp(a, b) * (int)seed; }
static void visit(const void *node, VISIT when, int depth) { mix(*(char **)node != 0 && when + depth); }

KEEP static void callbacks(void) {
    char words[][8] = {"pear", "fig", "quince", "date", "apple"};
    void *tree = 0;
    qsort(words, seed + 3, sizeof *words, by_text);
    for (int i = 0; i < 4; i++) tsearch(words[i], &tree, by_text);
    twalk(tree, visit);
}

KEEP static void numbers_and_text(void) {
    char line[96], *copy;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(line, sizeof line, "%8.3f|%-6s|%llx", log(ratio) + cbrt(ratio) + atan2(ratio, 2), "left",
             0x123456789abcdefull / (seed + 5));
    copy = calloc(seed, 700);
    memcpy(copy + 3, line, strlen(line) + 1);
    ratio = 1.5 + (strtol(strrchr(copy + 3, '|') + 1, 0, 16) == 5);
    EXPOSE(copy);
    free(copy);
}

static jmp_buf shallow;
KEEP static unsigned dive(unsigned depth) {
    if (!depth) longjmp(shallow, 1);
    return depth > 99 ? 0 : dive(depth - 1) ^ mix(depth);
}

KEEP static void long_jump(void) {
    if (!setjmp(shallow)) dive(seed);
    over_aligned(seed);
}

static sigjmp_buf before_fault;
static char *volatile locked;
static void plain_handler(int number) { grows_in_a_loop(number & 1 ? 1 : 2); }
static void nesting_handler(int number, siginfo_t *info, void *context) {
    raise(SIGUSR2);
    mix(number + info->si_signo + !context);
}
static void repairing_handler(int number) { mprotect(locked, number, PROT_READ); }
static void escaping_handler(int number) { siglongjmp(before_fault, number); }

/* Faults on its first instruction, where the return address may be in a register still. */
KEEP static char peek(const volatile char *at) { return *at; }

KEEP static void signals(void) {
    static char spare[65536];
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = nesting_handler, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = plain_handler}, 0);
    raise(SIGUSR1);

    locked = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = escaping_handler, .sa_flags = SA_ONSTACK}, 0);
    if (!sigsetjmp(before_fault, 1)) peek(locked);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = repairing_handler}, 0);
    mix(peek(locked));
    EXPOSE(0);
}

static void *worker(void *argument) { return (char *)argument + (saved_floats(seed) + five_pages(seed) == 1); }

KEEP static void thread(void) {
    pthread_t id;
    if (pthread_create(&id, 0, worker, &id) || pthread_join(id, 0)) abort();
}

KEEP static void child_process(void) {
    pid_t child = vfork();
    if (!child) _exit(0);
    waitpid(child, 0, 0);
}

static void at_the_end(void) { has_cold_part(seed); }

/* The call is its last instruction, so the return address lies in whatever follows. */
KEEP __attribute__((noreturn)) static void finish(void) { exit(seed != 2); }

int main(void) {
    atexit(at_the_end);
    tour_of_shapes();
    callbacks();
    numbers_and_text();
    long_jump();
    signals();
    thread();
    child_process();
    finish();
}
