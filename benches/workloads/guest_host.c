/* Runs the PE or Mach-O program that its argument names, or else the one that it is LINKED with, and
 * samples it on a timer. For each sample it writes the general registers in DWARF's order, the PC,
 * the size of the stack, and those bytes. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef LINKED
void guest_main(void);
#define load_guest(path) 0
#define call_guest(entry) guest_main()
#else
#include "../../unwind-truth/programs/loader.h"
#endif

static unsigned long top;

/* Each sample starts the next timer, so that the program gets on however slow the handler is. */
static void start_timer(void) { setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 250}}, 0); }

static void on_timer(int signal, siginfo_t *info, void *context) {
    static int samples;
    const mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                                REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    unsigned long registers[17], sp = saved->gregs[REG_RSP];
    for (int i = 0; i < 17; i++) registers[i] = saved->gregs[order[i]];
#elif defined __arm__
    unsigned long registers[16], sp = saved->arm_sp;
    __builtin_memcpy(registers, (const char *)saved + __builtin_offsetof(mcontext_t, arm_r0), sizeof registers);
#else
    unsigned long registers[33] = {[31] = saved->sp, [32] = saved->pc}, sp = saved->sp;
    for (int i = 0; i < 31; i++) registers[i] = saved->regs[i];
#endif
    long size = top - sp;
    if (write(1, registers, sizeof registers) != sizeof registers || write(1, &size, sizeof size) != sizeof size ||
        write(1, (void *)sp, size) != size)
        _exit(1);
    if (++samples == 13000) _exit(0);
    start_timer();
}

int main(int count, char **arguments) {
    unsigned long entry = load_guest(arguments[1]);
    top = (unsigned long)arguments;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO}, 0);
    start_timer();
    call_guest(entry);
    return 1;
}
