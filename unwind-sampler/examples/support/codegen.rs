//! A very small compiler: it makes `fn(n, callback) { count down from n; callback(n) }`.

#![allow(dead_code, reason = "each example uses a part")]

use std::ops::Range;
use std::ptr;

pub(crate) type Callback = extern "C" fn(usize) -> usize;

/// How a generated function keeps its frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// With a frame record.
    FramePointer,
    /// [`FRAME_BYTES`] of stack, with the return address in the highest word.
    Bare,
}

pub(crate) const FRAME_BYTES: i32 = match () {
    () if cfg!(target_arch = "arm") => 8,
    () if cfg!(all(target_arch = "x86_64", windows)) => 48,
    () => 32,
};

/// Windows passes arguments in other registers, and a callee may use 32 bytes of its caller's frame.
#[cfg(all(target_arch = "x86_64", windows))]
fn assemble(style: Style) -> Vec<u8> {
    // mov rax, rcx; 1: dec rax; jnz 1b; call rdx
    let body: &[u8] = &[0x48, 0x89, 0xc8, 0x48, 0xff, 0xc8, 0x75, 0xfb, 0xff, 0xd2];
    match style {
        // push rbp; mov rbp, rsp; sub rsp, 32; ...; leave; ret
        Style::FramePointer => {
            [&[0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 32], body, &[0xc9, 0xc3]].concat()
        }
        // sub rsp, 40; ...; add rsp, 40; ret
        Style::Bare => [&[0x48, 0x83, 0xec, 40], body, &[0x48, 0x83, 0xc4, 40, 0xc3]].concat(),
    }
}

#[cfg(all(target_arch = "x86_64", unix))]
fn assemble(style: Style) -> Vec<u8> {
    // mov rax, rdi; 1: dec rax; jnz 1b; call rsi
    let body: &[u8] = &[0x48, 0x89, 0xf8, 0x48, 0xff, 0xc8, 0x75, 0xfb, 0xff, 0xd6];
    match style {
        // push rbp; mov rbp, rsp; ...; pop rbp; ret
        Style::FramePointer => [&[0x55, 0x48, 0x89, 0xe5], body, &[0x5d, 0xc3]].concat(),
        // sub rsp, 24; ...; add rsp, 24; ret
        Style::Bare => [&[0x48, 0x83, 0xec, 24], body, &[0x48, 0x83, 0xc4, 24, 0xc3]].concat(),
    }
}

#[cfg(target_arch = "aarch64")]
fn assemble(style: Style) -> Vec<u8> {
    // mov x2, x0; 1: subs x2, x2, #1; b.ne 1b; blr x1
    let body: &[u32] = &[0xaa0003e2, 0xf1000442, 0x54ffffe1, 0xd63f0020];
    let words = match style {
        // stp x29, x30, [sp, #-16]!; mov x29, sp; ...; ldp x29, x30, [sp], #16; ret
        Style::FramePointer => {
            [&[0xa9bf7bfd, 0x910003fd], body, &[0xa8c17bfd, 0xd65f03c0]].concat()
        }
        // sub sp, sp, #32; str x30, [sp, #24]; ...; ldr x30, [sp, #24]; add sp, sp, #32; ret
        Style::Bare => {
            [&[0xd10083ff, 0xf9000ffe], body, &[0xf9400ffe, 0x910083ff, 0xd65f03c0]].concat()
        }
    };
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

#[cfg(target_arch = "arm")]
fn assemble(style: Style) -> Vec<u8> {
    // mov r2, r0; 1: subs r2, r2, #1; bne 1b; blx r1
    let body: &[u32] = &[0xe1a02000, 0xe2522001, 0x1afffffd, 0xe12fff31];
    let words = match style {
        // push {r11, lr}; mov r11, sp; ...; pop {r11, pc}
        Style::FramePointer => [&[0xe92d4800, 0xe1a0b00d], body, &[0xe8bd8800]].concat(),
        // push {r4, lr}; ...; pop {r4, pc}
        Style::Bare => [&[0xe92d4010], body, &[0xe8bd8010]].concat(),
    };
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// A copy in executable memory, which is never freed.
#[cfg(unix)]
pub(crate) fn make_executable(code: &[u8]) -> &'static [u8] {
    let (flags, size) = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, code.len());
    // SAFETY: the code goes into a new mapping of its size, which is then made executable.
    unsafe {
        let memory = libc::mmap(ptr::null_mut(), size, libc::PROT_WRITE, flags, -1, 0);
        assert_ne!(memory, libc::MAP_FAILED, "no memory for code");
        memory.cast::<u8>().copy_from(code.as_ptr(), size);
        assert_eq!(libc::mprotect(memory, size, libc::PROT_READ | libc::PROT_EXEC), 0);
        #[cfg(not(target_arch = "x86_64"))]
        {
            unsafe extern "C" {
                fn __clear_cache(start: *mut libc::c_void, end: *mut libc::c_void);
            }
            __clear_cache(memory, memory.byte_add(size));
        }
        std::slice::from_raw_parts(memory.cast(), size)
    }
}

/// A copy in executable memory, which is never freed.
#[cfg(windows)]
pub(crate) fn make_executable(code: &[u8]) -> &'static [u8] {
    use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
    use windows_sys::Win32::System::Memory::{MEM_COMMIT, PAGE_EXECUTE_READWRITE, VirtualAlloc};
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    // SAFETY: the code goes into a new allocation of its size.
    unsafe {
        let memory = VirtualAlloc(ptr::null(), code.len(), MEM_COMMIT, PAGE_EXECUTE_READWRITE);
        assert!(!memory.is_null(), "no memory for code");
        memory.cast::<u8>().copy_from(code.as_ptr(), code.len());
        FlushInstructionCache(GetCurrentProcess(), memory, code.len());
        std::slice::from_raw_parts(memory.cast(), code.len())
    }
}

/// A function in executable memory, which is never freed.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(crate) code: &'static [u8],
}

impl Function {
    pub(crate) fn compile(style: Style) -> Self {
        Self { code: make_executable(&assemble(style)) }
    }

    pub(crate) fn range(&self) -> Range<u64> {
        let Range { start, end } = self.code.as_ptr_range();
        start.addr() as u64..end.addr() as u64
    }

    /// Of a [`Style::Bare`] function about to run the instruction at `offset`: how many bytes of
    /// stack it has, and whether its return address is among them.
    pub(crate) fn frame_at(&self, offset: usize) -> (i32, bool) {
        let is_last = offset + if cfg!(target_arch = "x86_64") { 1 } else { 4 } == self.code.len();
        match offset {
            _ if cfg!(target_arch = "x86_64") && (offset == 0 || is_last) => (8, true),
            0 => (0, false),
            _ if cfg!(target_arch = "aarch64") && is_last => (0, false),
            4 if cfg!(target_arch = "aarch64") => (FRAME_BYTES, false),
            _ => (FRAME_BYTES, true),
        }
    }

    /// Calls it from a resume point.
    #[inline(never)]
    pub(crate) fn enter(&self, count: usize, callback: Callback) -> usize {
        let _entry = unwind_sampler::resume_point();
        self.call(count, callback)
    }

    #[inline(always)]
    pub(crate) fn call(&self, count: usize, callback: Callback) -> usize {
        // SAFETY: `assemble` made a function of this type.
        let function: extern "C" fn(usize, Callback) -> usize =
            unsafe { std::mem::transmute(self.code.as_ptr()) };
        function(count.max(1), callback)
    }
}
