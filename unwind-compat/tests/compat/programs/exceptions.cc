// Everything that goes through the _Unwind functions, in a program that also uses libunwind.
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <pthread.h>
#include <unwind.h>

#include <exception>
#include <stdexcept>
#include <string>

#include "check.h"

static int destroyed;

struct Guard {
    ~Guard() {
        void *frames[32];
        CHECK(unw_backtrace(frames, 32) >= 3);
        destroyed++;
    }
};

NOINLINE static void descend(int depth, void (*then)()) {
    Guard guard;
    depth > 1 ? descend(depth - 1, then) : then();
}

static void run_thread(void *(*start)(void *), bool cancel) {
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, start, nullptr) == 0);
    CHECK(!cancel || pthread_cancel(thread) == 0);
    CHECK(pthread_join(thread, nullptr) == 0);
}

static bool is_caught() {
    try {
        try {
            descend(5, [] { std::string().at(1); });
        } catch (...) {
            std::exception_ptr kept = std::current_exception();
            try {
                throw;
            } catch (const std::logic_error &) {
                std::rethrow_exception(kept);
            }
        }
    } catch (const std::out_of_range &) {
        return true;
    }
    return false;
}

static bool was_caught_before_main = is_caught();

int main() {
    CHECK(was_caught_before_main && is_caught() && destroyed == 10);
    run_thread([](void *) -> void * { return descend(5, [] { pthread_exit(nullptr); }), nullptr; }, false);
    run_thread([](void *) -> void * { return descend(5, [] { pause(); }), nullptr; }, true);
    CHECK(destroyed == 20);

    int frames = 0;
    _Unwind_Backtrace([](_Unwind_Context *, void *count) {
        ++*static_cast<int *>(count);
        return _URC_NO_REASON;
    }, &frames);
    CHECK(frames >= 2);
    puts("passed");
}
