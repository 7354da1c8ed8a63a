//! An allocator that may be called from the host's `malloc`, from a signal handler, and in the child
//! of a `fork` at any moment. So it takes its memory straight from the kernel, and has no lock.
//!
//! Only surveys allocate, so speed matters little. A large block is a mapping of its own. Small ones
//! are cut from a page one after another, and the page is unmapped when all of them have been freed.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::c_long;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// No real page is smaller, so every mapping starts at a multiple of this.
const PAGE: usize = 4096;
const LARGEST_SMALL_BLOCK: usize = PAGE / 4;

/// A page of small blocks starts with the number of its bytes that have not been given up yet.
type Header = AtomicUsize;

pub(crate) struct PageAllocator {
    /// The first unused byte of the newest page, of which at least one is left; or null.
    next: AtomicPtr<u8>,
}

impl PageAllocator {
    pub(crate) const fn new() -> Self {
        Self { next: AtomicPtr::new(ptr::null_mut()) }
    }

    fn small_block(&self, layout: Layout) -> *mut u8 {
        loop {
            // The page is not touched until `next` has been moved, since it may be gone by then.
            let next = self.next.load(Acquire);
            let used = next.addr() % PAGE;
            let padding = used.next_multiple_of(layout.align()) - used;
            let replace = |new| self.next.compare_exchange(next, new, AcqRel, Acquire).is_ok();
            if !next.is_null() && used + padding + layout.size() < PAGE {
                let block = next.wrapping_add(padding);
                if replace(block.wrapping_add(layout.size())) {
                    // SAFETY: the padding has just become this thread's.
                    unsafe { give_up(next, padding) };
                    return block;
                }
                continue;
            }
            let page = map(PAGE);
            if page.is_null() {
                return page;
            }
            // SAFETY: the page is new. If it replaces the old one, the rest of that is this thread's.
            unsafe {
                page.cast::<Header>().write(Header::new(PAGE - size_of::<Header>()));
                match replace(page.add(size_of::<Header>())) {
                    true if next.is_null() => {}
                    true => give_up(next, PAGE - used),
                    false => unmap(page, PAGE),
                }
            }
        }
    }
}

fn is_small(layout: Layout) -> bool {
    layout.size().max(layout.align()) <= LARGEST_SMALL_BLOCK
}

/// Gives up `size` bytes of the page that holds `address`, and unmaps it if they were its last.
///
/// # Safety
///
/// The bytes must be the caller's, and so must some others of the page if there are none.
unsafe fn give_up(address: *mut u8, size: usize) {
    let page = address.map_addr(|address| address & !(PAGE - 1));
    // SAFETY: the caller's bytes keep the page mapped until they are subtracted.
    unsafe {
        if (*page.cast::<Header>()).fetch_sub(size, AcqRel) == size {
            unmap(page, PAGE);
        }
    }
}

/// Null if there is no memory. The call is raw, since memory profilers wrap the C library's.
fn map(size: usize) -> *mut u8 {
    #[cfg(target_pointer_width = "64")]
    use libc::SYS_mmap as MAP;
    #[cfg(target_pointer_width = "32")]
    use libc::SYS_mmap2 as MAP;

    let access = c_long::from(libc::PROT_READ | libc::PROT_WRITE);
    let flags = c_long::from(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping, wherever there is room.
    match unsafe { libc::syscall(MAP, 0usize, size, access, flags, -1isize, 0usize) } {
        -1 => ptr::null_mut(),
        address => ptr::with_exposed_provenance_mut(address as usize),
    }
}

/// # Safety
///
/// This must be a whole mapping from `map`, which nobody uses any more.
unsafe fn unmap(start: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::syscall(libc::SYS_munmap, start, size) };
}

// SAFETY: each block is a mapping of its own, or bytes that one exchange of `next` has passed over.
unsafe impl GlobalAlloc for PageAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.align() {
            _ if is_small(layout) => self.small_block(layout),
            ..=PAGE => map(layout.size()),
            _ => ptr::null_mut(),
        }
    }

    /// No byte is ever handed out twice, so all are still zero, and their pages stay untouched.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { self.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` with this layout.
        unsafe {
            if is_small(layout) {
                give_up(block, layout.size())
            } else {
                unmap(block, layout.size())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_zeroed_and_apart_in_all_threads() {
        let allocator = PageAllocator::new();
        let churn = |mark: u8| {
            let sizes = (0..3000).map(|turn| (turn * 37 % 1500 + 1, 1 << (turn % 12)));
            let layouts = sizes.map(|(size, align)| Layout::from_size_align(size, align).unwrap());
            let mut held = std::collections::VecDeque::new();
            for layout in layouts {
                // SAFETY: each block is used within its layout, and freed once.
                unsafe {
                    let block = allocator.alloc_zeroed(layout);
                    assert!(!block.is_null() && block.addr().is_multiple_of(layout.align()));
                    let bytes = std::slice::from_raw_parts_mut(block, layout.size());
                    assert!(bytes.iter().all(|&byte| byte == 0));
                    bytes.fill(mark);
                    held.push_back((bytes, layout));
                    if held.len() > 20 {
                        let (bytes, layout) = held.pop_front().unwrap();
                        assert!(bytes.iter().all(|&byte| byte == mark));
                        allocator.dealloc(bytes.as_mut_ptr(), layout);
                    }
                }
            }
        };
        std::thread::scope(|scope| (1..=4).for_each(|mark| _ = scope.spawn(move || churn(mark))));
    }

    #[test]
    fn a_full_page_counts_only_its_blocks_that_are_in_use() {
        let (allocator, layout) = (PageAllocator::new(), Layout::from_size_align(100, 64).unwrap());
        // SAFETY: the first block stays in use, so its page stays mapped.
        unsafe {
            let kept = allocator.alloc(layout);
            (0..100).for_each(|_| allocator.dealloc(allocator.alloc(layout), layout));
            let header = kept.map_addr(|address| address & !(PAGE - 1)).cast::<Header>();
            assert_eq!((*header).load(Acquire), layout.size());
        }
    }
}
