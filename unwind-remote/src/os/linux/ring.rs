//! The buffer through which the kernel hands over one CPU's records.

use std::fs::File;
use std::io;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};

/// Where the first page holds how far the kernel has written, and how far we have read.
const HEAD: usize = 1024;
const TAIL: usize = 1032;
/// The second is what every user may lock for each CPU.
const SIZES: [usize; 3] = [4 << 20, 512 << 10, 128 << 10];

pub(super) struct Ring {
    mapping: MmapRaw,
    /// The size of the data, which follows the first page. It is a power of two.
    size: usize,
}

impl Ring {
    /// Maps the largest buffer that is allowed for all these events.
    pub(super) fn for_each_of(events: &[File]) -> io::Result<Vec<Self>> {
        let all_of =
            |size| events.iter().map(|event| Self::new(event, size)).collect::<io::Result<_>>();
        SIZES[1..].iter().fold(all_of(SIZES[0]), |rings, &size| rings.or_else(|_| all_of(size)))
    }

    fn new(event: &File, size: usize) -> io::Result<Self> {
        // SAFETY: `sysconf` has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        Ok(Self { mapping: MmapOptions::new().len(page + size).map_raw(event)?, size })
    }

    /// Shows the new bytes, in two parts where they wrap around, and then gives their room back.
    pub(super) fn drain(&mut self, take: impl FnOnce(&[u8], &[u8])) {
        let base = self.mapping.as_mut_ptr();
        // SAFETY: both words are aligned and lie in the first page, which lives as long as `self`.
        let [head, tail] =
            [HEAD, TAIL].map(|at| unsafe { AtomicU64::from_ptr(base.add(at).cast()) });
        let (end, start) = (head.load(Ordering::Acquire), tail.load(Ordering::Relaxed));
        // A 32-bit kernel counts in 32 bits, and wraps around within minutes.
        let length = ((end as u32).wrapping_sub(start as u32) as usize).min(self.size);
        let offset = start as usize % self.size;
        let before_wrap = length.min(self.size - offset);
        // SAFETY: both parts lie within the data. The kernel has finished writing them, and leaves
        // them alone until the tail has moved on.
        let [first, wrapped] =
            [(offset, before_wrap), (0, length - before_wrap)].map(|(at, length)| unsafe {
                slice::from_raw_parts(base.add(self.mapping.len() - self.size + at), length)
            });
        take(first, wrapped);
        tail.store(end, Ordering::Release);
    }
}
