// Uses nothing of any one system: a backtrace, and a profile with a label and a resume point.

#include "check.h"

static volatile unsigned sink;

static NOINLINE void spin(void) {
    for (int i = 0; i < 10000000; i++) sink = sink * 5 + 1;
}

static NOINLINE void labelled(void) {
    uwc_scope scope, entry;
    uwc_label label;
    UWC_PREPARE(&label);
    label.name = "the label";
    OK(uwc_push_label(&scope, &label));
    OK(uwc_push_resume_point(&entry));
    spin();
    OK(uwc_pop(&entry));
    OK(uwc_pop(&scope));
}

int main(void) {
    uwc_frame frames[32];
    uwc_trace trace = uwc_make_trace(frames, COUNT(frames));
    OK(uwc_init());
    OK(uwc_backtrace(&trace));
    CHECK(trace.count > 1 && trace.stop == UWC_STOP_COMPLETE);

    uwc_sampler *sampler;
    uwc_recording *recording;
    uwc_totals totals;
    UWC_PREPARE(&totals);
    OK(uwc_register_thread("first"));
    OK(uwc_sampler_start(NULL, &sampler));
    for (int round = 0; round < 50; round++) labelled();
    OK(uwc_sampler_stop(sampler, &recording));
    OK(uwc_recording_totals(recording, &totals));
    // A resume point that lay elsewhere would make a gap.
    CHECK(totals.samples > 0 && totals.complete_samples * 10 >= totals.samples * 9);
    OK(uwc_recording_save(recording, "portable.folded", UWC_FORMAT_BY_NAME, NULL));
    OK(uwc_recording_free(recording));
    puts("done");
}
