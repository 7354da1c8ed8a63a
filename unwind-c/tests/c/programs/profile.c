// Takes one sample in each of five places, and saves them in every format.

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "check.h"

static NOINLINE void sample(void) { raise(SIGUSR2); }

static NOINLINE void labelled(void) {
    uwc_scope scope;
    uwc_label label;
    UWC_PREPARE(&label);
    label.name = "fetch";
    label.text = "/a\xff";
    label.category = "network";
    OK(uwc_push_label(&scope, &label));
    sample();
    OK(uwc_pop(&scope));
}

static NOINLINE void interpret(void) {
    static uwc_scope frames[2];
    uwc_scope loop;
    uwc_label label;
    UWC_PREPARE(&label);
    label.kind = UWC_LABEL_MARKER;
    OK(uwc_push_label(&loop, &label));
    label.kind = UWC_LABEL_INTERPRETED;
    label.name = "outer.py";
    OK(uwc_push_label(&frames[0], &label));
    label.name = "inner.py";
    OK(uwc_push_label(&frames[1], &label));
    OK(uwc_set_line(&frames[1], 7));
    OK(uwc_set_replaced(&frames[1], 0));
    sample();
    OK(uwc_pop(&loop));
}

// A function that calls its argument with no frame pointer, and with junk in that register.
#if defined __x86_64__
// push rbp; mov ebp, 1; call rdi; pop rbp; ret
static const uint8_t CODE[] = {0x55, 0xbd, 1, 0, 0, 0, 0xff, 0xd7, 0x5d, 0xc3};
#elif defined __aarch64__
// stp x29, x30, [sp, #-16]!; mov x29, #1; blr x0; ldp x29, x30, [sp], #16; ret
static const uint32_t CODE[] = {0xa9bf7bfd, 0xd280003d, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
// push {r11, lr}; mov r11, #1; blx r0; pop {r11, pc}
static const uint32_t CODE[] = {0xe92d4800, 0xe3a0b001, 0xe12fff30, 0xe8bd8800};
#endif

static NOINLINE void run_generated(void *code) {
    uwc_scope scope;
    OK(uwc_push_resume_point(&scope));
    ((void (*)(void (*)(void)))code)(sample);
    OK(uwc_pop(&scope));
}

static void *generate(void) {
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, CODE, sizeof CODE);
    __builtin___clear_cache(code, code + sizeof CODE);
    return code;
}

static void *helper(void *sampler) {
    OK(uwc_register_thread("helper with a long name"));
    OK(uwc_sampler_select(sampler, 0));
    sample();
    return NULL;
}

int main(void) {
    uwc_sampler_options options;
    uwc_sampler *sampler;
    uwc_recording *recording;
    uwc_totals totals;
    pthread_t thread;
    UWC_PREPARE(&options), UWC_PREPARE(&totals);
    options.clock = UWC_CLOCK_EXTERNAL;
    options.signal = SIGUSR2;
    OK(uwc_sampler_start(&options, &sampler));
    labelled();
    interpret();
    CHECK(pthread_create(&thread, NULL, helper, sampler) == 0 && pthread_join(thread, NULL) == 0);

    void *code = generate();
    uwc_jit_function function;
    uwc_inlined inlined[2];
    UWC_PREPARE(&function), UWC_PREPARE(&inlined[0]);
    function.name = "compiled";
    function.tier = UWC_TIER_OPTIMIZED;
    function.start = inlined[0].start = (uintptr_t)code;
    function.end = inlined[0].end = function.start + sizeof CODE;
    function.code = code;
    inlined[1] = inlined[0];
    inlined[0].name = "not at the call";
    inlined[0].end = inlined[0].start + 1;
    inlined[1].name = "inlined twice";
    function.inlined = inlined;
    function.inlined_count = 2;
    OK(uwc_register_jit(&function));
    run_generated(code);
    // Without its bytes, only the resume point leads out of it.
    OK(uwc_unregister_jit(function.start, function.end));
    function.code = NULL;
    OK(uwc_register_jit(&function));
    run_generated(code);

    OK(uwc_sampler_take(sampler, &recording));
    OK(uwc_recording_totals(recording, &totals));
    OK(uwc_recording_save(recording, "first.folded", UWC_FORMAT_BY_NAME, NULL));
    CHECK(totals.samples == 5 && totals.complete_samples == 4 && totals.lost_samples == 0 && totals.nanoseconds > 0);
    OK(uwc_recording_save(recording, "flame", UWC_FORMAT_SVG, "<title>"));
    OK(uwc_recording_save(recording, "firefox.json", UWC_FORMAT_BY_NAME, "title"));
    OK(uwc_recording_save(recording, "go.pprof", UWC_FORMAT_PPROF, "title"));
    OK(uwc_recording_free(recording));

    sample();
    OK(uwc_sampler_stop(sampler, &recording));
    OK(uwc_recording_totals(recording, &totals));
    CHECK(totals.samples == 1);
    OK(uwc_recording_free(recording));
    puts("done");
}
