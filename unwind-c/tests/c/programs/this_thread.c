// Takes one stack in every way from a signal handler, and names it.

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "check.h"

enum { ROOM = 64 };
static uwc_frame by_backtrace[ROOM], by_context[ROOM];
static uwc_trace backtrace, context_trace;
static char stack_bytes[64 << 10], alternate_stack[64 << 10];
static uwc_registers registers;
static uwc_stack stack;
static uwc_space *space;
static uwc_workspace *workspace;
static uintptr_t in_main, local_of_outer;
static unsigned line_of_call;

static volatile int is_in_handler;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
void *malloc(size_t size) { return is_in_handler ? abort(), NULL : __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return is_in_handler ? abort(), NULL : __libc_calloc(count, size); }

static void check_copy(const uwc_stack *copy) {
    uwc_frame frames[ROOM];
    uwc_trace trace = uwc_make_trace(frames, ROOM);
    OK(uwc_walk(space, workspace, &registers, copy, &trace));
    CHECK(trace.stop == UWC_STOP_COMPLETE && trace.count == context_trace.count);
    CHECK(memcmp(frames, by_context, trace.count * sizeof *frames) == 0);
}

static void handler(int signal, siginfo_t *info, void *context) {
    uwc_bounds bounds;
    UWC_PREPARE(&bounds), UWC_PREPARE(&registers), UWC_PREPARE(&stack);
    is_in_handler = 1;
    errno = EDOM;
    OK(uwc_backtrace(&backtrace));
    OK(uwc_walk_context(context, &context_trace));
    OK(uwc_registers_from_context(context, &registers));
    OK(uwc_copy_stack(&registers, stack_bytes, sizeof stack_bytes, &stack));
    OK(uwc_alternate_stack_bounds(&bounds));
    CHECK(bounds.bottom == (uintptr_t)alternate_stack && bounds.top == bounds.bottom + sizeof alternate_stack);
    CHECK(errno == EDOM);
    is_in_handler = 0;
}

static inline __attribute__((always_inline)) void inner(void) { line_of_call = __LINE__, raise(SIGUSR1); }

static NOINLINE void outer(void) {
    volatile char local = 0;
    local_of_outer = (uintptr_t)&local;
    in_main = (uintptr_t)__builtin_return_address(0);
    inner();
}

static int read_copy(void *context, uint64_t address, void *buffer, size_t length) {
    const uwc_stack *copy = context;
    if (address < copy->start || address - copy->start + length > copy->length) return -1;
    memcpy(buffer, (const char *)copy->bytes + (address - copy->start), length);
    return 0;
}

static void check_names(uwc_frame frame) {
    uwc_symbolizer_options options;
    uwc_symbolizer *symbolizer;
    uwc_function function;
    uwc_place place;
    UWC_PREPARE(&options), UWC_PREPARE(&function), UWC_PREPARE(&place);
    OK(uwc_symbolizer_new(&options, &symbolizer));
    OK(uwc_symbolize(symbolizer, space, uwc_lookup_address(frame), 0, &function));
    CHECK(!strcmp(function.name, "inner") && function.is_inlined && function.is_named);
    CHECK(strstr(function.file, "this_thread.c") && function.line == line_of_call);
    OK(uwc_symbolize(symbolizer, space, uwc_lookup_address(frame), 1, &function));
    CHECK(!strcmp(function.linkage_name, "outer") && !function.is_inlined);
    OK(uwc_symbolizer_free(symbolizer));

    options.symbols_only = 1;
    OK(uwc_symbolizer_new(&options, &symbolizer));
    OK(uwc_symbolize(symbolizer, space, uwc_lookup_address(frame), 0, &function));
    CHECK(!strcmp(function.name, "outer") && !function.is_inlined && !function.file);

    extern char __executable_start[];
    OK(uwc_space_locate(space, frame.address, &place));
    CHECK(!memcmp(place.path + place.path_length - 12, "/this_thread", 12) && place.build_id_length == 20);
    CHECK(place.file_address == frame.address - (uintptr_t)__executable_start);
    CHECK(place.start <= frame.address && frame.address < place.end);
}

int main(void) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    stack_t alternate = {.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack};
    backtrace = uwc_make_trace(by_backtrace, ROOM);
    context_trace = uwc_make_trace(by_context, ROOM);
    OK(uwc_init());
    OK(uwc_space_of_this_process(&space));
    OK(uwc_workspace_new(NATIVE, 0, &workspace));
    CHECK(sigaltstack(&alternate, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    outer();

    // The backtrace also has the handler and the kernel's trampoline.
    CHECK(backtrace.stop == UWC_STOP_COMPLETE && backtrace.count == context_trace.count + 2);
    CHECK(by_backtrace[0].kind == UWC_KIND_RETURN && by_backtrace[0].method == UWC_METHOD_DWARF + (NATIVE == UWC_ARM));
    CHECK(by_backtrace[2].kind == UWC_KIND_INSTRUCTION && by_backtrace[2].method == UWC_METHOD_SIGNAL_FRAME);
    CHECK(by_context[0].address == by_backtrace[2].address && by_context[0].method == UWC_METHOD_REGISTERS);
    CHECK(memcmp(by_backtrace + 3, by_context + 1, (context_trace.count - 1) * sizeof(uwc_frame)) == 0);

    const uwc_frame *frame = by_context;
    while ((frame->address | (frame->flags & UWC_FRAME_THUMB ? 1 : 0)) != in_main) CHECK(++frame < by_context + ROOM);
    CHECK(frame[-1].sp <= local_of_outer && local_of_outer < frame->sp && frame->flags & UWC_FRAME_EXACT_SP);
    check_names(frame[-1]);

    uwc_stack callback;
    UWC_PREPARE(&callback);
    callback.read = read_copy;
    callback.context = &stack;
    check_copy(&stack);
    check_copy(&callback);
    callback.top = stack.top;
    check_copy(&callback);

    uwc_trace trace = uwc_make_trace(by_backtrace, ROOM);
    stack.length = frame[-1].sp - stack.start;
    OK(uwc_walk(space, workspace, &registers, &callback, &trace));
    CHECK(trace.stop == UWC_STOP_STACK_COPY_ENDED && trace.count == (size_t)(frame - by_context));

    uwc_bounds own, by_id;
    UWC_PREPARE(&own), UWC_PREPARE(&by_id);
    OK(uwc_stack_bounds(&own));
    OK(uwc_thread_stack_bounds(pthread_self(), &by_id));
    CHECK(own.bottom < frame->sp && frame->sp < own.readable_end && own.top == by_id.top);
    puts("done");
}
