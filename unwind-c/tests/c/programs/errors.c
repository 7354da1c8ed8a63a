// Gives every function null and wrong arguments.

#include <signal.h>
#include <pthread.h>

#include "check.h"

#define FAILS(status, call) CHECK((call) == UWC_ERROR_##status)
#define SAYS(status, words, call) CHECK((call) == UWC_ERROR_##status && strstr(uwc_last_error(), words))

static int read_nothing(void *context, uint64_t address, void *buffer, size_t length) { return -1; }

static void names_of_numbers(void) {
    CHECK(strcmp(uwc_last_error(), "") == 0);
    CHECK(strstr(uwc_status_message(UWC_ERROR_NULL), "null"));
    CHECK(strstr(uwc_status_message(UWC_ERROR_NOT_INITIALIZED), "uwc_init"));
    CHECK(strstr(uwc_status_message(UWC_ERROR_INTERNAL), "panic"));
    CHECK(strstr(uwc_status_message(INT32_MIN), "not a status") && strstr(uwc_status_message(1), "not a status"));
    CHECK(!strcmp(uwc_method_name(UWC_METHOD_PE), "pe") && !strcmp(uwc_method_name(-1), "unknown"));
    CHECK(!strcmp(uwc_stop_name(UWC_STOP_ROOT_AFTER_GAP), "root_after_gap"));
    CHECK(!strcmp(uwc_stop_name(UWC_STOP_OVER_BUDGET), "over_budget") && !strcmp(uwc_stop_name(-1), "unknown"));
}

static void files(void) {
    uwc_loader_options options;
    uwc_loader *loader = (uwc_loader *)8;
    uwc_module *module;
    const char *directories[] = {"/usr", NULL};
    UWC_PREPARE(&options);
    options.architecture = 99;
    SAYS(ARGUMENT, "architecture", uwc_loader_new(&options, &loader));
    CHECK(loader == NULL);
    options.architecture = 0;
    options.reserved = 1;
    FAILS(SIZE, uwc_loader_new(&options, &loader));
    options.reserved = 0;
    options.debug_directories = directories;
    options.debug_directory_count = 2;
    SAYS(NULL, "debug_directories", uwc_loader_new(&options, &loader));
    options.debug_directory_count = 1;
    options.shared_cache = "/no/cache";
    SAYS(FILE, "/no/cache", uwc_loader_new(&options, &loader));
    SAYS(NULL, "result", uwc_loader_new(NULL, NULL));
    options.shared_cache = NULL;
    options.sysroot = "/no/root";
    OK(uwc_loader_new(&options, &loader));

    SAYS(FILE, "/bin/sh", uwc_module_load(loader, "/bin/sh", 0, NULL, 0, &module));
    SAYS(FILE, "build id", uwc_module_load(NULL, "/bin/sh", 0, (const uint8_t *)"junk", 4, &module));
    SAYS(NULL, "path", uwc_module_load(NULL, NULL, 0, NULL, 0, &module));
    SAYS(NULL, "build_id", uwc_module_missing("gone", NULL, 20, &module));
    SAYS(FILE, "text.so", uwc_module_from_bytes("text.so", "text", 4, UWC_LAYOUT_FILE, &module));
    SAYS(ARGUMENT, "layout", uwc_module_from_bytes("text.so", "text", 4, 2, &module));
    SAYS(ARGUMENT, "bytes", uwc_module_from_bytes("text.so", "text", SIZE_MAX, 0, &module));
    SAYS(HANDLE, "module", uwc_module_free((uwc_module *)loader));
    OK(uwc_loader_free(loader));
    OK(uwc_loader_free(NULL));
}

static void copied_stacks(void) {
    static const char maps[] = "1000-2000 r-xp 00000000 00:01 5 /no/library.so\n";
    uint32_t foreign = NATIVE == UWC_ARM ? UWC_AARCH64 : UWC_ARM;
    uwc_space *space, *child;
    uwc_workspace *workspace, *other;
    uwc_module *module;
    uwc_symbolizer *symbolizer;
    uwc_frame frames[4];
    uwc_trace trace = uwc_make_trace(frames, 4);
    uwc_registers registers;
    uwc_stack stack;
    uwc_place place;
    uwc_function function;
    size_t unusable;
    uint64_t values[2] = {8, 8};
    UWC_PREPARE(&registers), UWC_PREPARE(&stack), UWC_PREPARE(&place), UWC_PREPARE(&function);

    SAYS(ARGUMENT, "architecture", uwc_space_new(0, &space));
    SAYS(ARGUMENT, "architecture", uwc_workspace_new(99, 0, &workspace));
    OK(uwc_space_new(foreign, &space));
    OK(uwc_workspace_new(foreign, SIZE_MAX, &workspace));
    OK(uwc_workspace_new(NATIVE, 1, &other));
    OK(uwc_module_load(NULL, "errors", 0, NULL, 0, &module));
    SAYS(NULL, "space", uwc_space_fork(NULL, &child));
    SAYS(ARCHITECTURE, "errors", uwc_space_add_module(space, 0, module));
    SAYS(NULL, "module", uwc_space_add_module(space, 0, NULL));
    SAYS(ARGUMENT, "end", uwc_space_map_module(space, 2, 1, 0, module));
    SAYS(HANDLE, "space", uwc_space_map_module((uwc_space *)module, 1, 2, 0, module));
    SAYS(ARGUMENT, "code", uwc_space_map_anonymous(space, 0, UINT64_MAX, maps));
    SAYS(ARGUMENT, "end", uwc_space_unmap(space, 2, 1));
    SAYS(NULL, "text", uwc_space_map_proc_maps(space, NULL, NULL, 1, NULL));
    SAYS(ARGUMENT, "line 2", uwc_space_map_proc_maps(space, NULL, "\ngarbage\n", 9, NULL));
    OK(uwc_space_map_proc_maps(space, NULL, maps, strlen(maps), &unusable));
    CHECK(unusable == 1 && strstr(uwc_last_error(), "/no/library.so"));
    FAILS(NOT_FOUND, uwc_space_locate(space, 0x2000, &place));
    OK(uwc_space_locate(space, 0x1000, &place));
    CHECK(place.build_id == NULL && place.path_length == strlen("/no/library.so"));
    FAILS(NULL, uwc_space_locate(space, 0x1000, NULL));

    FAILS(ARGUMENT, uwc_registers_from_perf(UWC_X86_64, UWC_X86_64, 0x180, values, 1, &registers));
    FAILS(ARGUMENT, uwc_registers_from_perf(UWC_X86_64, UWC_X86_64, 0x101, values, 2, &registers));
    FAILS(ARGUMENT, uwc_registers_from_perf(UWC_X86_64, UWC_X86_64, 0x081, values, 2, &registers));
    FAILS(NULL, uwc_registers_from_perf(UWC_X86_64, UWC_X86_64, 0x180, NULL, 2, &registers));

    OK(uwc_walk(space, workspace, &registers, &stack, &trace));
    CHECK(trace.count == 1 && trace.stop != UWC_STOP_COMPLETE);
    FAILS(ARCHITECTURE, uwc_walk(space, other, &registers, &stack, &trace));
    CHECK(trace.count == 0);
    FAILS(NULL, uwc_walk(NULL, workspace, &registers, &stack, &trace));
    FAILS(NULL, uwc_walk(space, NULL, &registers, &stack, &trace));
    FAILS(NULL, uwc_walk(space, workspace, NULL, &stack, &trace));
    FAILS(NULL, uwc_walk(space, workspace, &registers, NULL, &trace));
    FAILS(NULL, uwc_walk(space, workspace, &registers, &stack, NULL));
    registers.kind = 2;
    FAILS(ARGUMENT, uwc_walk(space, workspace, &registers, &stack, &trace));
    registers.kind = 0;
    stack.length = 8;
    FAILS(NULL, uwc_walk(space, workspace, &registers, &stack, &trace));
    stack.bytes = values;
    stack.read = read_nothing;
    FAILS(ARGUMENT, uwc_walk(space, workspace, &registers, &stack, &trace));

    SAYS(NULL, "result", uwc_symbolizer_new(NULL, NULL));
    OK(uwc_symbolizer_new(NULL, &symbolizer));
    SAYS(NOT_FOUND, "0x2000 is in no module", uwc_symbolize(symbolizer, space, 0x2000, 0, &function));
    SAYS(NOT_FOUND, "depth", uwc_symbolize(symbolizer, space, 0x1000, 1, &function));
    SAYS(NULL, "function", uwc_symbolize(symbolizer, space, 0x1000, 0, NULL));
    OK(uwc_symbolize(symbolizer, space, 0x1010, 0, &function));
    CHECK(!strcmp(function.name, "library.so+0x10") && !function.is_named && !function.file);

    SAYS(HANDLE, "workspace", uwc_workspace_free((uwc_workspace *)space));
    SAYS(HANDLE, "symbolizer", uwc_symbolizer_free((uwc_symbolizer *)space));
    SAYS(HANDLE, "space", uwc_space_free((uwc_space *)workspace));
}

static void this_thread(void) {
    uwc_frame frames[4];
    uwc_trace trace = uwc_make_trace(frames, 4);
    uwc_registers registers;
    uwc_stack stack;
    uwc_bounds bounds = {0};
    UWC_PREPARE(&registers), UWC_PREPARE(&stack);
    FAILS(NOT_INITIALIZED, uwc_backtrace(&trace));
    CHECK(trace.stop == UWC_STOP_NO_PROGRESS);
    OK(uwc_init());
    FAILS(NULL, uwc_backtrace(NULL));
    FAILS(NULL, uwc_walk_context(NULL, &trace));
    trace.capacity = SIZE_MAX / 2;
    FAILS(ARGUMENT, uwc_backtrace(&trace));
    trace = uwc_make_trace(NULL, 4);
    FAILS(NULL, uwc_backtrace(&trace));
    trace.capacity = 0;
    OK(uwc_backtrace(&trace));
    CHECK(trace.count == 0 && trace.stop == UWC_STOP_BUFFER_FULL);
    trace.frame_size = 0;
    FAILS(SIZE, uwc_backtrace(&trace));
    FAILS(NULL, uwc_registers_from_context(NULL, &registers));
    FAILS(NULL, uwc_copy_stack(&registers, NULL, 8, &stack));
    OK(uwc_copy_stack(&registers, frames, sizeof frames, &stack));
    CHECK(stack.length == 0);
    SAYS(NULL, "result", uwc_space_of_this_process(NULL));
    SAYS(SIZE, "UWC_PREPARE", uwc_stack_bounds(&bounds));
    UWC_PREPARE(&bounds);
    SAYS(NULL, "thread", uwc_thread_stack_bounds(0, &bounds));
    FAILS(NOT_FOUND, uwc_alternate_stack_bounds(&bounds));
}

static void sampling(void) {
    uwc_sampler_options options;
    uwc_sampler *sampler, *second;
    uwc_recording *recording;
    UWC_PREPARE(&options);
    options.frequency = 10001;
    SAYS(ARGUMENT, "10001 Hz", uwc_sampler_start(&options, &sampler));
    options.frequency = 0;
    options.signal = SIGSEGV;
    SAYS(ARGUMENT, "signal", uwc_sampler_start(&options, &sampler));
    options.clock = 3;
    SAYS(ARGUMENT, "clock", uwc_sampler_start(&options, &sampler));
    SAYS(NULL, "result", uwc_sampler_start(NULL, NULL));
    OK(uwc_sampler_start(NULL, &sampler));
    SAYS(ALREADY_RUNNING, "stop it first", uwc_sampler_start(NULL, &second));
    FAILS(SYSTEM, uwc_sampler_select(sampler, INT32_MAX));
    SAYS(NULL, "sampler", uwc_sampler_deselect(NULL, 0));
    SAYS(NULL, "result", uwc_sampler_take(sampler, NULL));
    SAYS(NULL, "sampler", uwc_sampler_stop(NULL, &recording));
    OK(uwc_sampler_take(sampler, &recording));
    SAYS(HANDLE, "recording", uwc_recording_free((uwc_recording *)sampler));
    OK(uwc_sampler_stop(sampler, NULL));
    SAYS(NULL, "totals", uwc_recording_totals(recording, NULL));
    SAYS(ARGUMENT, "profile.png: end it in", uwc_recording_save(recording, "profile.png", 0, NULL));
    SAYS(ARGUMENT, "format", uwc_recording_save(recording, "profile.svg", 5, NULL));
    SAYS(FILE, "/no/profile.json", uwc_recording_save(recording, "/no/profile.json", 0, NULL));
    SAYS(NULL, "name", uwc_register_thread(NULL));
    OK(uwc_unregister_thread());
}

static void *pop_elsewhere(void *scope) {
    SAYS(HANDLE, "scope", uwc_pop(scope));
    return NULL;
}

static void labels_and_generated_code(void) {
    uwc_scope scope, copy;
    uwc_label label;
    uwc_inlined inlined = {0};
    uwc_jit_function function;
    pthread_t thread;
    SAYS(NULL, "scope", uwc_push_name(NULL, "name"));
    SAYS(NULL, "scope", uwc_push_resume_point(NULL));
    SAYS(NULL, "name", uwc_push_name(&scope, NULL));
    SAYS(HANDLE, "scope", uwc_pop(&scope));
    UWC_PREPARE(&label);
    label.kind = 3;
    SAYS(ARGUMENT, "kind", uwc_push_label(&scope, &label));
    SAYS(HANDLE, "scope", uwc_set_line(&scope, 1));
    SAYS(NULL, "scope", uwc_set_replaced(NULL, 1));
    OK(uwc_push_name(&scope, "name"));
    copy = scope;
    SAYS(HANDLE, "scope", uwc_pop(&copy));
    CHECK(pthread_create(&thread, NULL, pop_elsewhere, &scope) == 0 && pthread_join(thread, NULL) == 0);
    OK(uwc_pop(&scope));
    SAYS(HANDLE, "scope", uwc_pop(&scope));

    // A scope that went with an older one must not touch the label that has taken its place.
    uwc_scope younger, successor;
    OK(uwc_push_name(&scope, "a"));
    OK(uwc_push_name(&younger, "b"));
    OK(uwc_pop(&scope));
    OK(uwc_push_name(&scope, "a longer name"));
    OK(uwc_push_name(&successor, "c"));
    SAYS(HANDLE, "scope", uwc_set_line(&younger, 1));
    SAYS(HANDLE, "scope", uwc_pop(&younger));
    OK(uwc_pop(&successor));

    UWC_PREPARE(&function);
    SAYS(NULL, "function", uwc_register_jit(NULL));
    SAYS(NULL, "name", uwc_register_jit(&function));
    function.name = "name";
    function.inlined_count = 1;
    SAYS(NULL, "inlined", uwc_register_jit(&function));
    function.inlined = &inlined;
    SAYS(SIZE, "inlined", uwc_register_jit(&function));
    function.tier = 5;
    SAYS(ARGUMENT, "tier", uwc_register_jit(&function));
    SAYS(ARGUMENT, "end", uwc_unregister_jit(2, 1));
}

int main(void) {
    names_of_numbers();
    files();
    copied_stacks();
    this_thread();
    sampling();
    labels_and_generated_code();
    puts("done");
}
