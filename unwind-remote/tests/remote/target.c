// A program to look into. Its first argument says what it does, and it prints a line once it does it.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
static volatile long sink;
static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void ready(void) {
    puts("ready");
    fflush(stdout);
}

KEPT void rest(void) {
    ready();
    for (;;) pause();
}

KEPT void spin(long milliseconds) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    long end = used.tv_sec * 1000 + used.tv_nsec / 1000000 + milliseconds;
    while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < end) {
        for (int i = 0; i < 100000; i++) sink++;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

KEPT void *take_lock(void *unused) {
    pthread_mutex_lock(&held);
    sink++;
    return unused;
}

KEPT void *descend(void *levels) {
    volatile char frame[4096];
    memset((char *)frame, 1, sizeof frame);
    if (levels) descend((char *)levels - 1); else spin(300);
    sink += frame[1];
    return NULL;
}

KEPT void long_sleep(void) { usleep(90000); sink++; }
KEPT void short_sleep(void) { usleep(10000); sink++; }
KEPT void crash(int signal) { *(volatile int *)sink = signal; sink++; }
KEPT void raise_signal(void) { raise(SIGUSR1); sink++; }
KEPT void wait_for_vfork(void) { if (!vfork()) { ready(); sleep(3); _exit(0); } sink++; }
static void rest_in_handler(int signal) { sink = signal; rest(); }
static void count(int signal) { sink += signal == SIGRTMIN; }
static void *run_rest(void *unused) { rest(); return unused; }
static void *run_spin(void *unused) { spin(100); return unused; }

// Calls its argument from a frame that no frame pointer leads through.
KEPT void run_generated_code(void) {
#ifdef __x86_64__
    const unsigned char code[] = {0x48, 0x83, 0xec, 0x28, 0xff, 0xd7, 0x48, 0x83, 0xc4, 0x28, 0xc3};
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((void (*)(void (*)(void)))memcpy(page, code, sizeof code))(rest);
#endif
    sink++;
}

int main(int count_of_arguments, char **arguments) {
    const char *mode = arguments[count_of_arguments > 1];
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (!strcmp(mode, "deadlock")) {
        pthread_mutex_lock(&held);
        pthread_attr_setstacksize(&attributes, 128 << 10);
        for (int i = atoi(arguments[2]); i > 0; i--) pthread_create(&thread, &attributes, take_lock, NULL);
        usleep(100000);
        rest();
    } else if (!strcmp(mode, "deep")) {
        pthread_attr_setstacksize(&attributes, 16 << 20);
        pthread_create(&thread, &attributes, descend, (void *)2560);
        pthread_join(thread, NULL);
    } else if (!strcmp(mode, "family")) {
        if (!fork()) return execl(arguments[0], arguments[0], "spin", "100", NULL);
        pthread_create(&thread, NULL, run_spin, NULL);
        pthread_join(thread, NULL);
        wait(NULL);
        return 7;
    } else if (!strcmp(mode, "spin")) {
        ready();
        spin(atol(arguments[2]));
    } else if (!strcmp(mode, "sleep")) {
        for (int i = 0; i < 5; i++) long_sleep(), short_sleep();
    } else if (!strcmp(mode, "signals")) {
        // It sends itself signals for ever, and ends if one does not arrive.
        signal(SIGRTMIN, count);
        ready();
        for (long sent = 1;; sent++) {
            raise(SIGRTMIN);
            if (sink != sent) return 1;
        }
    } else if (!strcmp(mode, "crash")) {
        signal(SIGUSR1, crash);
        raise_signal();
    } else if (!strcmp(mode, "handler")) {
        signal(SIGUSR1, rest_in_handler);
        raise_signal();
    } else if (!strcmp(mode, "vfork")) {
        wait_for_vfork();
    } else if (!strcmp(mode, "generated")) {
        run_generated_code();
    } else if (!strcmp(mode, "leaderless")) {
        pthread_create(&thread, NULL, run_rest, NULL);
        pthread_exit(NULL);
    } else {
        rest();
    }
    return 0;
}
