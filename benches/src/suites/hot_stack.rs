//! Two stacks of 300 different functions: one with frame pointers, and one without.

use std::arch::global_asm;
use std::ffi::c_void;

use unwind_core::{Arch, Registers, X86_64};

// Each function calls the next, and has a frame of one of four sizes. The last calls `rsi` with
// `rdi`, and with its own return address, SP and frame pointer.
global_asm!(
    r"
    .macro chain name, records
    .globl \name
    \name:
    .set size, 16
    .rept 300
        .cfi_startproc
        push %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        .if \records
            mov %rsp, %rbp
            .cfi_def_cfa_register %rbp
        .endif
        sub $size, %rsp
        .if \records == 0
            .cfi_adjust_cfa_offset size
        .endif
        call 1f
        add $size, %rsp
        .cfi_def_cfa %rsp, 16
        pop %rbp
        .cfi_def_cfa_offset 8
        ret
        .cfi_endproc
        .set size, size % 64 + 16
        .p2align 4
    1:
    .endr
        .cfi_startproc
        mov %rsi, %rax
        mov (%rsp), %rsi
        lea 8(%rsp), %rdx
        mov %rbp, %rcx
        jmp *%rax
        .cfi_endproc
    .endm
    .text
    chain chain_with_frame_pointers, 1
    chain chain_without_frame_pointers, 0
    ",
    options(att_syntax, raw)
);

type Callback = extern "C" fn(*mut c_void, u64, u64, u64);

unsafe extern "C" {
    fn chain_with_frame_pointers(state: *mut c_void, callback: Callback);
    fn chain_without_frame_pointers(state: *mut c_void, callback: Callback);
}

/// Runs `work` on top of a chain, and gives it the registers of the chain's youngest frame.
pub(super) fn on_hot_stack(frame_pointers: bool, mut work: &mut dyn FnMut(&Registers<X86_64>)) {
    extern "C" fn call(state: *mut c_void, return_address: u64, sp: u64, fp: u64) {
        // SAFETY: this is the `work` below, which outlives the chain.
        let work = unsafe { &mut *state.cast::<&mut dyn FnMut(&Registers<X86_64>)>() };
        work(&Registers::at_return(return_address, sp).with(X86_64::FP, fp));
    }
    let chain =
        if frame_pointers { chain_with_frame_pointers } else { chain_without_frame_pointers };
    // SAFETY: the chains keep to the C calling convention.
    unsafe { chain((&raw mut work).cast(), call) }
}
