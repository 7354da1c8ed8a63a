//! A stack top taken from a local variable, for when the system cannot say.

use std::cell::Cell;
use std::io;

use crate::StackBounds;
use crate::os::{self, page_start};

thread_local! {
    static TOP: Cell<usize> = const { Cell::new(0) };
}

/// Notes that the current thread's stack reaches at least to the end of the caller's page.
///
/// Call it first thing in `main` or in a thread's start routine, and never on a fiber. Where the
/// system's query fails, [`StackBounds::current`] then reports the stack from its own caller up to
/// that top. Frames older than the page are lost, so earlier is better. A later, lower top never
/// replaces a higher one, and the system's answer comes before either.
///
/// On Unix systems other than Linux and Android, a fiber that lies within 8 MiB below such a top,
/// with only a guard page between, is taken for part of the stack.
///
/// **Not for signal handlers**: it uses thread-local storage.
///
/// ```
/// stack_bounds::register_top();
/// assert!(stack_bounds::StackBounds::current().is_ok());
/// ```
#[inline(always)]
pub fn register_top() {
    let local = 0u8;
    register(std::hint::black_box(&raw const local).addr());
}

fn register(local: usize) {
    let top = page_start(local).saturating_add(os::page_size());
    TOP.set(TOP.get().max(top));
}

/// The furthest that a local may lie below a registered top and count as being on the same stack.
const MAX_DEPTH: usize = 8 << 20;

/// Falls back on the registered top if the system gave no answer. `here` is the address of a
/// live local variable.
pub(crate) fn or_registered(
    answer: io::Result<StackBounds>,
    here: usize,
) -> io::Result<StackBounds> {
    let top = TOP.get();
    if answer.is_ok() || top == 0 {
        return answer;
    }
    let top_page = page_start(top - 1);
    let on_this_stack = here < top && top - here <= MAX_DEPTH && os::is_readable(here..top);
    let bottom = if on_this_stack { page_start(here) } else { top_page };
    Ok(StackBounds::new(bottom, bottom, top))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;

    fn refused() -> io::Result<StackBounds> {
        Err(io::ErrorKind::PermissionDenied.into())
    }

    #[inline(never)]
    fn far_below<R>(then: impl FnOnce(usize) -> R) -> R {
        let padding = black_box([0u8; 200_000]);
        let result = then(black_box(&padding).as_ptr().addr());
        black_box(&padding);
        result
    }

    #[test]
    fn the_error_stands_without_a_registered_top() {
        assert!(or_registered(refused(), 0x1000).is_err());
    }

    #[test]
    fn a_top_is_rounded_once_and_never_lowered() {
        let local = 0u8;
        let here = black_box(&raw const local).addr();
        register(here);
        register(here);
        let (stack, deep) = far_below(|deep| {
            register(deep);
            (or_registered(refused(), deep).unwrap(), deep)
        });
        assert_eq!(stack.top(), page_start(here) + os::page_size());
        assert!(stack.readable().contains(&deep));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn memory_beyond_a_guard_page_is_not_joined_to_the_top() {
        let page = os::page_size();
        let (access, flags) = (libc::PROT_READ, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping, of which the middle page is then closed.
        let start = unsafe {
            let start = libc::mmap(std::ptr::null_mut(), 3 * page, access, flags, -1, 0);
            assert_eq!(libc::mprotect(start.byte_add(page), page, libc::PROT_NONE), 0);
            start.addr()
        };
        register(start + 2 * page);
        assert_eq!(or_registered(refused(), start).unwrap().readable().start, start + 2 * page);
    }

    #[test]
    #[cfg(unix)]
    fn mapped_memory_is_joined_to_the_top_only_as_far_as_the_limit() {
        let memory = vec![0u8; 9 << 20];
        register(memory.as_ptr_range().end.addr() - 1);
        let depth =
            |below: usize| or_registered(refused(), TOP.get() - below).unwrap().readable().len();
        assert_eq!(depth(8 << 20), 8 << 20);
        assert_eq!(depth((8 << 20) + 1), os::page_size());
    }

    #[test]
    fn a_local_on_another_stack_is_not_joined_to_the_top() {
        register_top();
        let stack = or_registered(refused(), 0x1000).unwrap();
        assert_eq!(stack.readable().len(), os::page_size());
    }
}
