//! Systems with POSIX threads.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;
use std::{io, ptr};

use super::{page_size, page_start};
use crate::StackBounds;

/// The system's name for a thread: a `pthread_t`, or a handle on Windows.
pub type RawThread = libc::pthread_t;

/// How deep a main stack without a limit is taken to be. glibc reports such a stack all the way
/// down to the heap, which can later grow into that range.
const UNLIMITED_DEPTH: usize = if usize::BITS > 32 { 1 << 30 } else { 64 << 20 };

/// What the C library says, before its quirks are corrected.
struct Reported {
    range: Range<usize>,
    /// How much of the low end may be a guard.
    guard: usize,
    is_main: bool,
}

pub(crate) fn raw_thread<T>(thread: &JoinHandle<T>) -> RawThread {
    thread.as_pthread_t() as RawThread
}

pub(crate) fn current() -> io::Result<StackBounds> {
    // SAFETY: the current thread is alive.
    unsafe { of_thread(libc::pthread_self()) }
}

pub(crate) unsafe fn of_thread(thread: RawThread) -> io::Result<StackBounds> {
    // SAFETY: the caller's promise.
    let reported = unsafe { query(thread) }?;
    let Range { start, end: top } = reported.range;
    if start >= top {
        return Err(io::Error::other("the thread has no stack any more"));
    }
    if !reported.is_main {
        let readable_from = if cfg!(target_os = "freebsd") {
            page_start(top - 1) // Every thread's stack grows on demand.
        } else {
            start.saturating_add(reported.guard)
        };
        return Ok(StackBounds::new(start, readable_from, top));
    }
    let limit = stack_limit();
    #[cfg(target_vendor = "apple")]
    let limit = super::apple::main_stack_size(super::apple::load_commands(), limit);
    let by_limit = top.saturating_sub(page_start(limit.unwrap_or(UNLIMITED_DEPTH)));
    let bottom = if cfg!(target_env = "musl") {
        start.min(by_limit) // musl reports only what is mapped so far.
    } else if cfg!(target_vendor = "apple") && limit.is_some() {
        by_limit
    } else {
        start.max(lowest_mapped(by_limit, start))
    };
    Ok(StackBounds::new(bottom, page_start(top - 1), top))
}

/// Follows a stack that has already grown past `from` down to its end, but not below `floor`.
fn lowest_mapped(mut from: usize, floor: usize) -> usize {
    const STEP: usize = 1 << 20;
    while from > floor && is_mapped(from..from + 1) {
        from = from.saturating_sub(STEP);
    }
    from
}

fn stack_limit() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for the write.
    let known = unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) } == 0;
    (known && limit.rlim_cur != libc::RLIM_INFINITY)
        .then(|| usize::try_from(limit.rlim_cur).ok())
        .flatten()
}

#[cfg(any(target_os = "linux", target_os = "android", target_os = "freebsd"))]
unsafe fn query(thread: RawThread) -> io::Result<Reported> {
    fn check(code: libc::c_int) -> io::Result<()> {
        match code {
            0 => Ok(()),
            _ => Err(io::Error::from_raw_os_error(code)),
        }
    }

    #[cfg(target_os = "android")]
    // SAFETY: the caller vouches for `thread`.
    if unsafe { libc::pthread_gettid_np(thread) == libc::getpid() } {
        // bionic aborts if it cannot read these.
        std::fs::File::open("/proc/self/stat")?;
        std::fs::File::open("/proc/self/maps")?;
    }

    let mut attr = MaybeUninit::<libc::pthread_attr_t>::uninit();
    let attr = attr.as_mut_ptr();
    let (mut low, mut size, mut guard) = (ptr::null_mut(), 0, 0);
    // SAFETY: the caller vouches for `thread`. `attr` is initialised before it is read, and is
    // destroyed once.
    unsafe {
        #[cfg(target_os = "freebsd")]
        let filled = {
            check(libc::pthread_attr_init(attr))?;
            check(libc::pthread_attr_get_np(thread, attr))
        };
        #[cfg(not(target_os = "freebsd"))]
        let filled = Ok(check(libc::pthread_getattr_np(thread, attr))?);

        let read = filled
            .and_then(|()| check(libc::pthread_attr_getstack(attr, &mut low, &mut size)))
            .and_then(|()| check(libc::pthread_attr_getguardsize(attr, &mut guard)));
        libc::pthread_attr_destroy(attr);
        read?;
    }
    let range = low.addr()..low.addr().saturating_add(size);
    Ok(Reported {
        is_main: is_main_stack(&range, thread),
        // Whether glibc counts the guard in the range depends on its version and on backports.
        guard: if cfg!(target_env = "musl") { 0 } else { guard },
        range,
    })
}

/// Whether this is the stack that the kernel made for the process, which has the auxiliary vector
/// at its top. Any other stack has its thread's descriptor in it or just above it.
///
/// Comparing the thread's id with the process's would not do: after a `fork` from another thread,
/// the ids are equal in the child, but its stack is still an ordinary one.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn is_main_stack(stack: &Range<usize>, thread: RawThread) -> bool {
    // SAFETY: `getauxval` has no preconditions.
    let on_main_stack = unsafe { libc::getauxval(libc::AT_RANDOM) } as usize;
    let holds_descriptor = (stack.start..=stack.end).contains(&(thread as usize));
    // An unlimited main stack is reported down to the previous mapping, so it holds no descriptor.
    !holds_descriptor
        && on_main_stack >= stack.start
        && (on_main_stack < stack.end || is_mapped(stack.end - 1..on_main_stack))
        && !(stack.end..on_main_stack).contains(&(thread as usize))
}

#[cfg(target_os = "freebsd")]
fn is_main_stack(_: &Range<usize>, thread: RawThread) -> bool {
    // SAFETY: neither call has preconditions.
    unsafe { thread == libc::pthread_self() && libc::pthread_main_np() == 1 }
}

#[cfg(target_vendor = "apple")]
unsafe fn query(thread: RawThread) -> io::Result<Reported> {
    // SAFETY: the caller vouches for `thread`.
    let (top, size, is_main) = unsafe {
        (
            libc::pthread_get_stackaddr_np(thread).addr(),
            libc::pthread_get_stacksize_np(thread),
            thread == libc::pthread_self() && libc::pthread_main_np() == 1,
        )
    };
    Ok(Reported {
        range: top.saturating_sub(size)..top,
        // The guard lies below the range, but a main thread's size may not be whole pages.
        guard: page_size(),
        is_main,
    })
}

#[cfg(not(any(
    target_os = "linux",
    target_os = "android",
    target_os = "freebsd",
    target_vendor = "apple"
)))]
unsafe fn query(_: RawThread) -> io::Result<Reported> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn alternate() -> Option<StackBounds> {
    let mut stack = MaybeUninit::<libc::stack_t>::zeroed();
    // SAFETY: this only reads the setting, into valid memory; all zeroes are a valid `stack_t`.
    let (result, stack) = unsafe {
        let result = libc::sigaltstack(ptr::null(), stack.as_mut_ptr());
        (result, stack.assume_init())
    };
    let bottom = stack.ss_sp.addr();
    (result == 0 && stack.ss_flags & libc::SS_DISABLE == 0)
        .then(|| StackBounds::new(bottom, bottom, bottom.saturating_add(stack.ss_size)))
}

/// Whether the range has no hole. Unlike a read of each page, asking cannot make the main stack grow.
fn is_mapped(range: Range<usize>) -> bool {
    let start = page_start(range.start);
    let pointer = ptr::without_provenance_mut(start);
    // SAFETY: an asynchronous `msync` changes nothing, and fails if the range has a hole.
    unsafe { libc::msync(pointer, range.end.saturating_sub(start), libc::MS_ASYNC) == 0 }
}

pub(crate) fn is_readable(range: Range<usize>) -> bool {
    let can_probe = cfg!(any(target_os = "linux", target_os = "android"));
    // Where a sandbox refuses `msync`, the probes find holes too.
    let is_refused = || io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM);
    (is_mapped(range.clone()) || (can_probe && is_refused()))
        && !(page_start(range.start)..range.end).step_by(page_size()).any(is_guard)
}

/// Whether the page cannot be read. `rt_sigprocmask` copies the new mask before it checks the
/// request, so an invalid request tests an address without changing anything.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn is_guard(page: usize) -> bool {
    const INVALID_REQUEST: isize = -1;
    const MASK_BYTES: usize = 8;
    // SAFETY: the kernel checks the address, and refuses the request either way.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, INVALID_REQUEST, page, 0usize, MASK_BYTES) };
    io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT)
}

/// Elsewhere a guard page passes for a mapped one; `register_top` states that limit.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn is_guard(_: usize) -> bool {
    false
}
