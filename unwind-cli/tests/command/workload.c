/* Spends its CPU time under main > outer > middle (inlined) > leaf, in the way that argv[1] names. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile unsigned long sink;
static const char *mode = "";

static int is(const char *name) { return strcmp(mode, name) == 0; }

static long milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

KEEP void leaf(void) {
    volatile char frame[64];
    for (int i = 0; i < 200000; i++) sink += frame[i % 64] = (char)i;
}

static inline __attribute__((always_inline)) void middle(void) {
    leaf();
    sink++;
}

KEEP void touch_pages(void) {
    volatile char *pages = mmap(0, 1 << 18, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 1 << 18; i += 4096) pages[i] = 1;
    munmap((void *)pages, 1 << 18);
}

KEEP void read_zeros(void) {
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 20; i++) sink += read(zeros, buffer, sizeof buffer);
    close(zeros);
}

KEEP void read_clock(void) {
    struct timespec now;
    for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP void outer(long duration) {
    for (long end = milliseconds() + duration; milliseconds() < end;) {
        middle();
        if (is("faults")) touch_pages();
        if (is("kernel")) read_zeros();
        if (is("vdso")) read_clock();
    }
}

KEEP void deep(void) {
    volatile char frame[12000];
    for (int i = 0; i < 12000; i++) frame[i] = 0;
    outer(100);
    sink += frame[0];
}

KEEP void sleep_long(void) { sink += usleep(100000); }

KEEP void sleep_briefly(void) { sink += usleep(1000); }

KEEP void *worker(void *unused) {
    pthread_setname_np(pthread_self(), "worker");
    outer(100);
    return unused;
}

int main(int argc, char **argv) {
    if (argc > 1) mode = argv[1];
    if (is("tree")) {
        pthread_t thread;
        if (fork() == 0) {
            outer(100);
            execl("./second", "second", (char *)0);
        }
        pthread_create(&thread, 0, worker, 0);
        outer(100);
        pthread_join(thread, 0);
        wait(0);
    } else if (is("long")) {
        outer(1);
        puts("running");
        fflush(stdout);
        outer(20000);
    } else if (is("stall")) {
        /* perf is the parent. While it stands still, its buffer overflows. */
        outer(50);
        kill(getppid(), SIGSTOP);
        outer(200);
        kill(getppid(), SIGCONT);
        outer(100);
    } else if (is("kill")) {
        outer(300);
        kill(getppid(), SIGKILL);
    } else if (is("sleep")) {
        for (int i = 0; i < 3; i++) sleep_long();
        for (int i = 0; i < 10; i++) sleep_briefly();
    } else if (is("deep")) {
        deep();
    } else {
        outer(100);
    }
    return (int)(sink & 0);
}
