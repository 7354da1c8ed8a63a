// Programs that were built against an older or a newer header must go on working.

#include "check.h"

// Each struct's first size, with no padding after its last field. If you add a field, set FIRST_SIZE.
#define ENDS(type, field, on_64_bits, on_32_bits)                                         \
    _Static_assert(offsetof(type, field) + sizeof(((type *)0)->field) == sizeof(type) && \
                   sizeof(type) == (sizeof(void *) == 8 ? on_64_bits : on_32_bits), #type)
ENDS(uwc_bounds, readable_end, 40, 20);
ENDS(uwc_frame, flags, 24, 24);
ENDS(uwc_function, is_named, 40, 24);
ENDS(uwc_inlined, end, 32, 24);
ENDS(uwc_jit_function, tier, 72, 48);
ENDS(uwc_label, line, 40, 24);
ENDS(uwc_loader_options, reserved, 56, 32);
ENDS(uwc_place, file_offset, 72, 56);
ENDS(uwc_registers, instruction_set, 288, 288);
ENDS(uwc_sampler_options, buffered_samples, 32, 28);
ENDS(uwc_scope, opaque, 16, 8);
ENDS(uwc_stack, signature_bits, 64, 48);
ENDS(uwc_symbolizer_options, symbols_only, 16, 8);
ENDS(uwc_totals, nanoseconds, 48, 48);
ENDS(uwc_trace, analysis_budget, 48, 28);

int main(void) {
    struct { uwc_frame known; uint64_t later; } frames[3];
    struct { uwc_trace known; size_t later; } trace = {uwc_make_trace(&frames[0].known, 2), 0};
    struct { uwc_bounds known; size_t later, beyond; } bounds = {{sizeof(uwc_bounds) + sizeof(size_t)}, 1, 2};

    OK(uwc_stack_bounds(&bounds.known));
    CHECK(bounds.known.size == sizeof(uwc_bounds) + sizeof(size_t) && bounds.later == 0 && bounds.beyond == 2);

    OK(uwc_init());
    memset(frames, 1, sizeof frames);
    trace.known.size = sizeof trace;
    trace.known.frame_size = sizeof *frames;
    OK(uwc_backtrace(&trace.known));
    CHECK(trace.known.count == 2 && trace.known.stop == UWC_STOP_BUFFER_FULL);
    CHECK(frames[1].known.address == ((uintptr_t)__builtin_return_address(0) & ~(uintptr_t)(NATIVE == UWC_ARM)));
    CHECK(frames[0].later == 0 && frames[1].later == 0 && frames[2].known.flags == 0x101);

    // An option that the library does not know must not be ignored.
    trace.later = 1;
    CHECK(uwc_backtrace(&trace.known) == UWC_ERROR_SIZE);
    puts("done");
}
