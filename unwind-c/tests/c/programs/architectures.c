// Unwinds the same stack on each architecture, from the registers of a perf sample and code that has
// no tables. The thread is at the return of a function that its twin has called.

#include "check.h"

enum { CALLER = 0x10000, CALLEE = 0x20000, STACK = 0x70000 };

static const struct example {
    uint32_t architecture;
    uint8_t code[16];
    uint64_t length, after_call, pc;
    uint64_t mask, values[3];
    uint64_t stack[2], popped;
} examples[] = {
    // push rbx; call rax; pop rbx; ret
    {UWC_X86_64, {0x53, 0xff, 0xd0, 0x5b, 0xc3}, 5, 3, 3, 0x181, {0, STACK, CALLEE + 3}, {0, CALLER + 3}, 16},
    // str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret
    {UWC_AARCH64, {0xfe, 0x0f, 0x1f, 0xf8, 0, 0, 0x3f, 0xd6, 0xfe, 0x07, 0x41, 0xf8, 0xc0, 0x03, 0x5f, 0xd6},
     16, 8, 12, 7ull << 30, {CALLER + 8, STACK, CALLEE + 12}, {0}, 0},
    // push {r4, lr}; blx r0; pop {r4, pc}, as Thumb code
    {UWC_ARM, {0x10, 0xb5, 0x80, 0x47, 0x10, 0xbd}, 6, 4, 4, 7 << 13, {STACK, 0, CALLEE + 4},
     {(uint64_t)(CALLER + 5) << 32}, 8},
};

static void check(const struct example *example) {
    uint32_t architecture = example->architecture;
    uwc_space *parent, *space;
    uwc_workspace *workspace;
    uwc_registers registers;
    uwc_stack stack;
    uwc_frame frames[4];
    uwc_trace trace = uwc_make_trace(frames, COUNT(frames));
    UWC_PREPARE(&registers), UWC_PREPARE(&stack);
    OK(uwc_space_new(architecture, &parent));
    OK(uwc_workspace_new(architecture, 0, &workspace));
    OK(uwc_space_map_anonymous(parent, CALLER, CALLER + example->length, example->code));
    OK(uwc_space_fork(parent, &space));
    OK(uwc_space_free(parent));
    OK(uwc_space_map_anonymous(space, CALLEE, CALLEE + example->length, example->code));
    OK(uwc_registers_from_perf(architecture, architecture, example->mask, example->values, 3, &registers));
    CHECK(registers.pc == CALLEE + example->pc && registers.sp == STACK);
    registers.instruction_set = UWC_INSTRUCTIONS_THUMB;
    stack.start = STACK;
    stack.bytes = example->stack;
    stack.length = sizeof example->stack;

    trace.analysis_budget = 1;
    OK(uwc_walk(space, workspace, &registers, &stack, &trace));
    CHECK(trace.stop == UWC_STOP_OVER_BUDGET);
    trace.analysis_budget = 0;
    OK(uwc_walk(space, workspace, &registers, &stack, &trace));
    CHECK(trace.count == 2 && frames[1].address == CALLER + example->after_call);
    CHECK(frames[1].sp == STACK + example->popped && frames[1].method == UWC_METHOD_CODE_ANALYSIS);
    CHECK(frames[1].flags == (UWC_FRAME_EXACT_SP | (architecture == UWC_ARM ? UWC_FRAME_THUMB : 0)));

    OK(uwc_space_unmap(space, CALLER, CALLEE));
    OK(uwc_walk(space, workspace, &registers, &stack, &trace));
    CHECK(trace.count == 1 && trace.stop == UWC_STOP_IMPLAUSIBLE_CALLER);
    OK(uwc_space_free(space));
    OK(uwc_workspace_free(workspace));
}

int main(void) {
    for (size_t index = 0; index < COUNT(examples); index++) check(&examples[index]);
    puts("done");
}
