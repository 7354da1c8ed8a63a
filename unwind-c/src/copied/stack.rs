//! A stack's memory, as bytes or as a callback.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;

use unwind_core::{Memory, StackSlice};

use crate::boundary::argument::array;
use crate::boundary::growable::Growable;
use crate::boundary::{Fault, UWC_ERROR_ARGUMENT};

/// Copies `length` bytes at `address` to `buffer` and returns 0, or else returns another value. The
/// address may be anything. It must return: no exception or `longjmp` may leave it.
pub type uwc_read_function = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        address: u64,
        buffer: *mut c_void,
        length: usize,
    ) -> c_int,
>;

/// A thread's stack. Give `bytes` or `read`, and not both.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_stack {
    size: usize,
    /// A copy of the stack, or of its youngest part.
    bytes: *const c_void,
    length: usize,
    read: uwc_read_function,
    /// The first argument of `read`.
    context: *mut c_void,
    /// The address that the first of the bytes had. With `read`, 0 or the stack's lowest address.
    start: u64,
    /// One past the stack's highest address, or 0 if that is not known.
    top: u64,
    /// The bits of an AArch64 return address that hold a signature, or 0 for the system's usual ones.
    pub(super) signature_bits: u64,
}

// SAFETY: it starts with its size, and has only numbers and pointers that may be null.
unsafe impl Growable for uwc_stack {}

pub(super) enum StackMemory<'a> {
    Bytes(StackSlice<'a>),
    Callback(Callback),
}

pub(super) struct Callback {
    read: unsafe extern "C" fn(*mut c_void, u64, *mut c_void, usize) -> c_int,
    context: *mut c_void,
    bounds: Option<Range<u64>>,
}

impl uwc_stack {
    #[allow(dead_code, reason = "only the targets of the sampler copy their own stacks")]
    pub(crate) fn of_copy(start: u64, bytes: &[u8], top: u64) -> Self {
        let (length, bytes, context) = (bytes.len(), bytes.as_ptr().cast(), ptr::null_mut());
        Self { size: 0, bytes, length, read: None, context, start, top, signature_bits: 0 }
    }

    /// # Safety
    ///
    /// Its pointers must stay valid for `'a`.
    pub(super) unsafe fn memory<'a>(&self) -> Result<StackMemory<'a>, Fault> {
        let top = Some(self.top).filter(|&top| top != 0);
        if top.is_some_and(|top| top < self.start) || (self.read.is_some() && self.length > 0) {
            return Err(Fault(UWC_ERROR_ARGUMENT, "stack"));
        }
        if let Some(read) = self.read {
            let bounds = top.map(|top| self.start..top);
            return Ok(StackMemory::Callback(Callback { read, context: self.context, bounds }));
        }
        // SAFETY: the caller's promise.
        let bytes = unsafe { array(self.bytes.cast(), self.length, "bytes") }?;
        let slice = StackSlice::new(self.start, bytes);
        Ok(StackMemory::Bytes(top.map_or(slice, |top| slice.with_top(top))))
    }
}

impl Callback {
    fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        address.checked_add(N as u64)?;
        // SAFETY: the promise that was made to `memory`, and the buffer has that length.
        let status = unsafe { (self.read)(self.context, address, bytes.as_mut_ptr().cast(), N) };
        (status == 0).then_some(bytes)
    }
}

impl Memory for Callback {
    fn read_u32(&self, address: u64) -> Option<u32> {
        self.read(address).map(u32::from_le_bytes)
    }

    fn read_u64(&self, address: u64) -> Option<u64> {
        self.read(address).map(u64::from_le_bytes)
    }

    fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
        self.bounds.clone().filter(|stack| (stack.start..=stack.end).contains(&sp))
    }
}
