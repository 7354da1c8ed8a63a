// A program to profile, with threads, exceptions and dlopen. It always allocates the same.
#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "check.h"

static void *volatile kept;

extern "C" NOINLINE void spin() {
    for (volatile int round = 0; round < 20000000; round = round + 1) {
    }
}

struct AllocatesWhenDestroyed {
    NOINLINE ~AllocatesWhenDestroyed() { kept = malloc(1000); }
};

NOINLINE static void throw_from(int depth) {
    AllocatesWhenDestroyed guard;
    if (depth == 0)
        throw std::runtime_error(std::string(100, 'x'));
    throw_from(depth - 1);
}

extern "C" NOINLINE void with_exceptions() {
    int caught = 0;
    for (int round = 0; round < 20; round++) {
        try {
            throw_from(round);
        } catch (const std::exception &) {
            caught++;
            spin();
        }
    }
    CHECK(caught == 20);
}

extern "C" NOINLINE void with_containers() {
    std::map<int, std::string> map;
    for (int key = 0; key < 2000; key++)
        map[key * 7919 % 2003] = std::string(40 + key % 50, 'y');
    int numbers[] = {5, 3, 8, 1, 9, 2, 7, 4};
    qsort(numbers, 8, sizeof *numbers, [](const void *left, const void *right) {
        kept = malloc(2000);
        spin();
        return *static_cast<const int *>(left) - *static_cast<const int *>(right);
    });
}

extern "C" NOINLINE void with_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    auto allocate = reinterpret_cast<void *(*)(size_t)>(dlsym(library, "allocate_in_library"));
    auto call_back = reinterpret_cast<void (*)(void (*)())>(dlsym(library, "call_back"));
    for (int round = 0; round < 20; round++) {
        kept = allocate(3000);
        call_back(spin);
    }
}

int main() {
    std::thread first(with_exceptions), second(with_containers);
    first.join();
    second.join();
    with_library("./small.so");
    std::thread(with_library, "./large.so").join();
    puts("passed");
}
