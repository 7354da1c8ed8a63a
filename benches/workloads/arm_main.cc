// Samples `work` on a timer, as perf cannot under qemu. For each sample it writes r0 to r15, the
// size of the stack up to main's frame, and those bytes.
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

int work(int round);

static unsigned long top;
static volatile int samples;

// Each sample starts the next timer, so that the program gets on however slow the handler is.
static void start_timer() {
    const itimerval once = {{0, 0}, {0, 400}};
    setitimer(ITIMER_REAL, &once, nullptr);
}

static void on_timer(int, siginfo_t *, void *context) {
    const mcontext_t &registers = static_cast<ucontext_t *>(context)->uc_mcontext;
    if (registers.arm_sp >= top) return start_timer();
    const long size = top - registers.arm_sp;
    const char *r0 = reinterpret_cast<const char *>(&registers) + offsetof(mcontext_t, arm_r0);
    if (write(1, r0, 64) != 64 || write(1, &size, 4) != 4 ||
        write(1, reinterpret_cast<void *>(registers.arm_sp), size) != size) {
        _exit(1);
    }
    samples = samples + 1;
    start_timer();
}

int main() {
    __asm__ volatile("mov %0, sp" : "=r"(top));
    struct sigaction action = {};
    action.sa_sigaction = on_timer;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGALRM, &action, nullptr);
    start_timer();
    for (int round = 0; samples < 13000; round++) work(round);
    _exit(0);
}
