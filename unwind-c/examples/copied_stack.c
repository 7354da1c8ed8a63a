// Copies a stack in a signal handler. Then it unwinds and names the copy from the text of /proc/self/maps,
// as another process or a later day could.

#define _POSIX_C_SOURCE 200809L
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unwind_c.h>

#if defined __x86_64__
#define ARCHITECTURE UWC_X86_64
#elif defined __aarch64__
#define ARCHITECTURE UWC_AARCH64
#else
#define ARCHITECTURE UWC_ARM
#endif

static char stack_bytes[64 << 10];
static uwc_registers registers;
static uwc_stack stack;
static volatile sig_atomic_t copy_status = UWC_ERROR_NOT_FOUND;

static void check(uwc_status status) {
    if (status != UWC_OK) {
        fprintf(stderr, "copied_stack: %s\n%s\n", uwc_status_message(status), uwc_last_error());
        exit(1);
    }
}

static void take_copy(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    UWC_PREPARE(&registers);
    UWC_PREPARE(&stack);
    copy_status = uwc_registers_from_context(context, &registers);
    if (copy_status == UWC_OK) copy_status = uwc_copy_stack(&registers, stack_bytes, sizeof stack_bytes, &stack);
}

static int compare(const void *a, const void *b) {
    raise(SIGUSR1);
    return *(const int *)a - *(const int *)b;
}

static uwc_space *read_mappings(void) {
    char *text = NULL;
    size_t capacity = 0, unusable;
    uwc_space *space;
    FILE *file = fopen("/proc/self/maps", "r");
    ssize_t length = file ? getdelim(&text, &capacity, '\0', file) : -1;
    if (length < 0) {
        perror("/proc/self/maps");
        exit(1);
    }
    check(uwc_space_new(ARCHITECTURE, &space));
    check(uwc_space_map_proc_maps(space, NULL, text, length, &unusable));
    if (unusable > 0) fprintf(stderr, "warning: %s\n", uwc_last_error());
    free(text);
    fclose(file);
    return space;
}

static void print_frame(uwc_symbolizer *symbolizer, const uwc_space *space, uwc_frame frame) {
    uwc_function function;
    size_t depth = 0;
    UWC_PREPARE(&function);
    do {
        printf("%#14" PRIx64 " %-13s ", frame.address, uwc_method_name(frame.method));
        if (uwc_symbolize(symbolizer, space, uwc_lookup_address(frame), depth++, &function) != UWC_OK) {
            puts("[unknown]");
            return;
        }
        printf("%s%s", function.name, function.is_inlined ? " (inlined)" : "");
        if (function.file) printf(" at %s:%" PRIu32, function.file, function.line);
        putchar('\n');
    } while (function.is_inlined);
}

int main(void) {
    int numbers[] = {2, 1};
    struct sigaction action = {.sa_sigaction = take_copy, .sa_flags = SA_SIGINFO};
    uwc_frame frames[128];
    uwc_trace trace = uwc_make_trace(frames, 128);
    uwc_space *space;
    uwc_workspace *workspace;
    uwc_symbolizer *symbolizer;

    check(uwc_init());
    sigaction(SIGUSR1, &action, NULL);
    qsort(numbers, 2, sizeof *numbers, compare);
    check(copy_status);

    // A real profiler keeps these three: they hold the caches that make later samples fast.
    space = read_mappings();
    check(uwc_workspace_new(ARCHITECTURE, 0, &workspace));
    check(uwc_symbolizer_new(NULL, &symbolizer));

    check(uwc_walk(space, workspace, &registers, &stack, &trace));
    for (size_t index = 0; index < trace.count; index++) print_frame(symbolizer, space, frames[index]);
    puts(uwc_stop_name(trace.stop));

    check(uwc_symbolizer_free(symbolizer));
    check(uwc_workspace_free(workspace));
    check(uwc_space_free(space));
    return 0;
}
