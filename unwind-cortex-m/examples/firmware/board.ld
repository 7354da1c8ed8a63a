/* The MPS2 board with the AN386 image. */
ENTRY(reset)

SECTIONS {
    .vectors 0 : { LONG(main_stack_top) KEEP(*(.vectors)) }
    .text : { text_start = .; *(.text*) text_end = .; }
    .rodata : { *(.rodata*) }
    .ARM.extab : { extab_start = .; *(.ARM.extab*) extab_end = .; }
    .ARM.exidx : { exidx_start = .; *(.ARM.exidx*) exidx_end = .; }
    /* The debugger loads these. Firmware that starts from flash must copy and clear them. */
    .data 0x20000000 : { *(.data* .bss*) }
}

process_stack_bottom = 0x20001000;
process_stack_top = process_stack_bottom + 4K;
main_stack_bottom = process_stack_top;
main_stack_top = main_stack_bottom + 128K;

/* The tables name the routines that would throw exceptions. */
PROVIDE(__aeabi_unwind_cpp_pr0 = 0);
PROVIDE(__aeabi_unwind_cpp_pr1 = 0);
