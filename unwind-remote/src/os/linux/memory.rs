//! The memory of another process.

use std::cell::RefCell;
use std::ops::Range;

use unwind_core::Memory;

/// A walk first copies this much, and twice as much each time that it needs more.
const FIRST_COPY: usize = 16 << 10;
const LARGEST_COPY: usize = 1 << 20;
const SMALLEST_PAGE: u64 = 4096;

/// Fills `buffer` from `address` on, up to the first page that cannot be read, and gives the count.
pub(crate) fn read(tid: i32, address: u64, buffer: &mut [u8]) -> usize {
    let Ok(address) = usize::try_from(address) else { return 0 };
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs = libc::iovec { iov_base: std::ptr::without_provenance_mut(address), ..ours };
    // SAFETY: the kernel writes only to `buffer`, and checks the other process's addresses itself.
    usize::try_from(unsafe { libc::process_vm_readv(tid, &ours, 1, &theirs, 1, 0) }).unwrap_or(0)
}

/// The same into a vector, which ends where the readable bytes do.
pub(crate) fn copy(tid: i32, range: Range<u64>, bytes: &mut Vec<u8>) {
    bytes.resize(range.end.saturating_sub(range.start) as usize, 0);
    let count = read(tid, range.start, bytes);
    bytes.truncate(count);
}

/// As much of `range` as can be read without a hole between it and `address`, with its start.
pub(crate) fn copy_around(tid: i32, address: u64, range: Range<u64>) -> (u64, Vec<u8>) {
    let (mut start, mut bytes) = (range.start, Vec::new());
    loop {
        copy(tid, start..range.end, &mut bytes);
        let hole = start + bytes.len() as u64;
        if hole > address {
            return (start, bytes);
        }
        start = (hole + 1).next_multiple_of(SMALLEST_PAGE);
        if start > address {
            return (address, Vec::new());
        }
    }
}

/// The stacks of a thread, for one walk while it is at rest.
pub(crate) struct RemoteStack {
    tid: i32,
    /// The last part that was copied, with its address.
    window: RefCell<(u64, Vec<u8>)>,
}

impl RemoteStack {
    pub(crate) fn of(tid: i32) -> Self {
        Self { tid, window: RefCell::default() }
    }

    #[inline]
    fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let within = |start: u64, bytes: &[u8]| {
            bytes.get(usize::try_from(address.checked_sub(start)?).ok()?..)?.first_chunk().copied()
        };
        let (start, bytes) = &mut *self.window.borrow_mut();
        within(*start, bytes).or_else(|| {
            let length = (2 * bytes.len()).clamp(FIRST_COPY, LARGEST_COPY) as u64;
            *start = address & !(SMALLEST_PAGE - 1);
            copy(self.tid, *start..start.saturating_add(length), bytes);
            within(*start, bytes)
        })
    }
}

impl Memory for RemoteStack {
    #[inline]
    fn read_u32(&self, address: u64) -> Option<u32> {
        self.read(address).map(u32::from_le_bytes)
    }

    #[inline]
    fn read_u64(&self, address: u64) -> Option<u64> {
        self.read(address).map(u64::from_le_bytes)
    }

    fn stack_at(&self, _: u64) -> Option<Range<u64>> {
        None
    }
}
