//! A very small compiler: it makes `fn(n, callback) { count down from n; callback(n) }`.

#![allow(dead_code, reason = "each example uses a part")]

#[cfg_attr(all(target_arch = "x86_64", unix), path = "machine/x86_64.rs")]
#[cfg_attr(all(target_arch = "x86_64", windows), path = "machine/x86_64_windows.rs")]
#[cfg_attr(target_arch = "aarch64", path = "machine/aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "machine/arm.rs")]
#[cfg_attr(target_arch = "x86", path = "machine/i686.rs")]
#[cfg_attr(target_arch = "riscv64", path = "machine/riscv64.rs")]
mod machine;

use std::ops::Range;
use std::ptr;

pub(crate) type Callback = extern "C" fn(usize) -> usize;

/// How a generated function keeps its frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// With a frame record.
    FramePointer,
    /// A fixed amount of stack, with the return address in the highest word.
    Bare,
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
        #[cfg(not(any(target_arch = "x86_64", target_arch = "x86")))]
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
        Self { code: make_executable(&machine::assemble(style)) }
    }

    pub(crate) fn range(&self) -> Range<u64> {
        let Range { start, end } = self.code.as_ptr_range();
        start.addr() as u64..end.addr() as u64
    }

    /// Of a [`Style::Bare`] function about to run the instruction at `offset`: how many bytes of
    /// stack it has, and whether its return address is among them.
    pub(crate) fn frame_at(&self, offset: usize) -> (i32, bool) {
        machine::frame_at(offset, self.code.len())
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
