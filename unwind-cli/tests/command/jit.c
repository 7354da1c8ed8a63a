/* Generates a function, announces it and runs it. argv[1] holds the words that say how. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jne 1b; pop %rbp; ret */
static const unsigned char count_down[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static void write_load(FILE *dump, const char *name, void *code, size_t bytes_included) {
    static uint64_t index;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t size = 56 + strlen(name) + 1 + bytes_included, pid = getpid();
    uint64_t fields[] = {size << 32, now.tv_sec * 1000000000ull + now.tv_nsec, pid << 32 | pid,
                         (uintptr_t)code, (uintptr_t)code, sizeof count_down, ++index};
    fwrite(fields, sizeof fields, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, bytes_included, 1, dump);
}

int main(int argc, char **argv) {
    const char *how = argv[argc - 1];
    char *code, name[64];
    if (strstr(how, "file")) {
        int file = open("code", O_RDWR | O_CREAT, 0600);
        if (ftruncate(file, 4096)) return 1;
        code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE, file, 0);
    } else {
        code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    memcpy(code, count_down, sizeof count_down);

    if (strstr(how, "dump")) {
        sprintf(name, "jit-%d.dump", getpid());
        FILE *dump = fopen(name, "w+");
        uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, getpid()};
        fwrite(header, sizeof header, 1, dump);
        mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
        if (strstr(how, "bare")) write_load(dump, "bare", code + 64, 0);
        write_load(dump, "generated", code, sizeof count_down);
    } else {
        /* Outside a container, the test's own directory stands in for /tmp. */
        sprintf(name, "%sperf-%d.map", strstr(how, "forever") ? "/tmp/" : "", getpid());
        fprintf(fopen(name, "w"), "%p %zx generated\n", code, sizeof count_down);
    }
    puts("running");
    fflush(0);
    if (strstr(how, "fork") && fork()) return wait(0) < 0;
    ((void (*)(long))code)(strstr(how, "forever") ? 100000000000 : 200000000);
    return 0;
}
