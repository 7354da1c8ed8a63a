//! Reads through the kernel.

use mach2::kern_return::KERN_SUCCESS;
use mach2::traps::mach_task_self;
use mach2::vm::mach_vm_read_overwrite;

use crate::os::page::PAGE;

/// Fills `buffer` from `address`, and returns how many bytes came before the first unreadable page.
pub(crate) fn read(address: usize, buffer: &mut [u8]) -> usize {
    // A read fails as a whole. And a large one is a copy on write, for which the owner would pay.
    let (first, rest) = buffer.split_at_mut(buffer.len().min(PAGE - address % PAGE));
    let mut done = 0;
    for page in [first].into_iter().chain(rest.chunks_mut(PAGE)) {
        if !read_all(address.wrapping_add(done), page) {
            break;
        }
        done += page.len();
    }
    done
}

fn read_all(address: usize, buffer: &mut [u8]) -> bool {
    let (length, to) = (buffer.len() as u64, buffer.as_mut_ptr().expose_provenance() as u64);
    // SAFETY: the kernel writes only to `buffer`, and checks the source.
    unsafe {
        mach_vm_read_overwrite(mach_task_self(), address as u64, length, to, &mut 0) == KERN_SUCCESS
    }
}
