// Spins in a fiber of the kind that the argument names: `boost` or `ucontext`.
#include <boost/context/fiber.hpp>
#include <cstring>
#include <ucontext.h>

static volatile unsigned sink;

extern "C" __attribute__((noinline)) void spin() {
    for (int i = 0; i < 400000000; i++) sink = sink * 5 + 1;
}

extern "C" __attribute__((noinline)) void in_fiber() {
    spin();
    sink = 0;
}

int main(int, char **arguments) {
    if (!std::strcmp(arguments[1], "boost")) {
        boost::context::fiber{[](boost::context::fiber &&resumer) {
            in_fiber();
            return std::move(resumer);
        }}.resume();
        return 0;
    }
    static char stack[1 << 16];
    ucontext_t resumer, fiber;
    getcontext(&fiber);
    fiber.uc_stack.ss_sp = stack;
    fiber.uc_stack.ss_size = sizeof stack;
    fiber.uc_link = &resumer;
    makecontext(&fiber, in_fiber, 0);
    return swapcontext(&resumer, &fiber);
}
