//! Functions that no compiler would write.

#![allow(dead_code, reason = "the soak's library needs only fibers")]

use std::arch::global_asm;
use std::ffi::c_void;
use std::ptr;

macro_rules! function {
    ($name:literal) => {
        concat!(
            concat!(".section .text.", $name, ", \"ax\"\n.balign 16\n"),
            concat!(".globl ", $name, "\n.hidden ", $name, "\n.type ", $name, ", %function\n"),
            concat!($name, ":"),
        )
    };
}

// `enter_fiber(argument, function, top, link)` calls the function on another stack. As in many fiber
// libraries, its tables say that the frame pointer leads to the caller, and that is `link`, or its
// own frame on the old stack if `link` is 0.
//
// `long_function(argument, function)` has no tables, and calls the function in its far middle.
#[cfg(target_arch = "x86_64")]
global_asm!(
    function!("enter_fiber"),
    "
    .cfi_startproc
    push rbp; mov rbp, rsp; .cfi_def_cfa rbp, 16; .cfi_offset rbp, -16
    push rbx; mov rbx, rsp; mov rsp, rdx
    test rcx, rcx; cmovnz rbp, rcx
    call rsi
    mov rsp, rbx; pop rbx; pop rbp; ret
    .cfi_endproc
    ",
    function!("long_function"),
    "
    push rbx; .rept 3000; inc ebx; .endr
    call rsi
    .rept 3000; inc ebx; .endr; pop rbx; ret
    .size long_function, . - long_function
    "
);

#[cfg(target_arch = "aarch64")]
global_asm!(
    function!("enter_fiber"),
    "
    .cfi_startproc
    stp x29, x30, [sp, #-32]!; mov x29, sp
    .cfi_def_cfa x29, 32; .cfi_offset x29, -32; .cfi_offset x30, -24
    str x19, [sp, #16]; mov x19, sp; mov sp, x2
    cmp x3, #0; csel x29, x3, x29, ne
    blr x1
    mov sp, x19; ldr x19, [sp, #16]; ldp x29, x30, [sp], #32; ret
    .cfi_endproc
    ",
    function!("long_function"),
    "
    str x30, [sp, #-16]!; .rept 3000; add x9, x9, #1; .endr
    blr x1
    .rept 3000; add x9, x9, #1; .endr; ldr x30, [sp], #16; ret
    .size long_function, . - long_function
    "
);

#[cfg(target_arch = "arm")]
global_asm!(
    ".arm",
    function!("enter_fiber"),
    "
    .fnstart
    .save {{r4, r5, r11, lr}}; push {{r4, r5, r11, lr}}; .setfp r11, sp; mov r11, sp
    mov r4, sp; mov sp, r2
    cmp r3, #0; movne r11, r3
    blx r1
    mov sp, r4; pop {{r4, r5, r11, pc}}
    .fnend
    ",
    function!("long_function"),
    "
    .fnstart; .cantunwind
    push {{r4, lr}}; .rept 3000; add r4, r4, #1; .endr
    blx r1
    .rept 3000; add r4, r4, #1; .endr; pop {{r4, pc}}
    .fnend
    .size long_function, . - long_function
    "
);

#[cfg(target_arch = "x86")]
global_asm!(
    function!("enter_fiber"),
    "
    .cfi_startproc
    push ebp; mov ebp, esp; .cfi_def_cfa ebp, 8; .cfi_offset ebp, -8
    push ebx; mov ebx, esp; mov esp, [ebx + 20]
    mov ecx, [ebx + 24]; test ecx, ecx; cmovnz ebp, ecx
    sub esp, 12; push dword ptr [ebx + 12]; call dword ptr [ebx + 16]
    mov esp, ebx; pop ebx; pop ebp; ret
    .cfi_endproc
    ",
    function!("long_function"),
    "
    push ebx; push ebx; push dword ptr [esp + 12]; .rept 3000; inc ebx; .endr
    call dword ptr [esp + 20]
    .rept 3000; inc ebx; .endr; add esp, 8; pop ebx; ret
    .size long_function, . - long_function
    "
);

#[cfg(target_arch = "riscv64")]
global_asm!(
    function!("enter_fiber"),
    "
    .cfi_startproc
    addi sp, sp, -32; sd ra, 24(sp); sd s0, 16(sp); addi s0, sp, 32
    .cfi_def_cfa s0, 0; .cfi_offset ra, -8; .cfi_offset s0, -16
    sd s1, 8(sp); mv s1, sp; mv sp, a2
    beqz a3, 1f; mv s0, a3
    1: jalr a1
    mv sp, s1; ld s1, 8(sp); ld s0, 16(sp); ld ra, 24(sp); addi sp, sp, 32; ret
    .cfi_endproc
    ",
    function!("long_function"),
    "
    addi sp, sp, -16; sd ra, 8(sp); .rept 3000; addi t1, t1, 1; .endr
    jalr a1
    .rept 3000; addi t1, t1, 1; .endr; ld ra, 8(sp); addi sp, sp, 16; ret
    .size long_function, . - long_function
    "
);

pub(crate) type Function = unsafe extern "C" fn(*mut c_void);

unsafe extern "C" {
    fn enter_fiber(argument: *mut c_void, function: Function, top: usize, link: usize);
    pub(crate) fn long_function(argument: *mut c_void, function: Function);
}

unsafe extern "C" fn run(work: *mut c_void) {
    unsafe { (*work.cast::<&mut dyn FnMut()>())() }
}

/// Runs `work` on the stack that ends at `top`, with `link` for the frame pointer unless that is 0.
pub(crate) fn on_fiber(top: usize, link: usize, mut work: &mut dyn FnMut()) {
    unsafe { enter_fiber((&raw mut work).cast(), run, top, link) }
}

#[inline(never)]
pub(crate) fn in_long_function(mut work: &mut dyn FnMut()) {
    unsafe { long_function((&raw mut work).cast(), run) };
    std::hint::black_box(());
}

pub(crate) fn map_memory(size: usize) -> usize {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let start = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, -1, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    start.expose_provenance()
}

pub(crate) fn protect(start: usize, size: usize, access: libc::c_int) {
    assert_eq!(unsafe { libc::mprotect(ptr::with_exposed_provenance_mut(start), size, access) }, 0);
}
