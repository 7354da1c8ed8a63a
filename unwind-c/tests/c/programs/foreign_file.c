// foreign_file PATH ADDRESS: unwinds an x86-64 function from a return address. Prints its name and the method.

#include "check.h"

int main(int count, char **arguments) {
    const uint64_t bias = 0x7000000000, caller = 0x1008;
    const uint64_t words[] = {caller, caller, caller, caller, caller, caller, caller, caller};
    uwc_module *module;
    uwc_space *space;
    uwc_workspace *workspace;
    uwc_symbolizer *symbolizer;
    uwc_registers registers;
    uwc_stack stack;
    uwc_function function;
    uwc_frame frames[4];
    uwc_trace trace = uwc_make_trace(frames, COUNT(frames));
    UWC_PREPARE(&registers), UWC_PREPARE(&stack), UWC_PREPARE(&function);
    OK(uwc_module_load(NULL, arguments[1], 0, NULL, 0, &module));
    OK(uwc_space_new(UWC_X86_64, &space));
    OK(uwc_space_add_module(space, bias, module));
    OK(uwc_module_free(module));
    OK(uwc_space_map_anonymous(space, 0x1000, 0x2000, NULL));
    OK(uwc_workspace_new(UWC_X86_64, 0, &workspace));

    registers.pc = bias + strtoull(arguments[2], NULL, 10);
    registers.kind = UWC_KIND_RETURN;
    registers.sp = registers.values[6] = stack.start = 0x70000;
    registers.known = 1 << 6;
    stack.bytes = words;
    stack.length = sizeof words;
    OK(uwc_walk(space, workspace, &registers, &stack, &trace));
    CHECK(trace.count == 2 && frames[1].address == caller);
    OK(uwc_symbolizer_new(NULL, &symbolizer));
    OK(uwc_symbolize(symbolizer, space, uwc_lookup_address(frames[0]), 0, &function));
    printf("%s %s\n", function.name, uwc_method_name(frames[1].method));
}
