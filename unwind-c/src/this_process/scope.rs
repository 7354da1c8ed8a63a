//! The labels and resume points that C has pushed, and the scopes by which it pops them.

use std::cell::RefCell;

use unwind_sampler::stack_merge::{self, Guard, LabelStack};

use crate::boundary::argument::check_array;
use crate::boundary::{Fault, UWC_ERROR_BUSY, UWC_ERROR_HANDLE, call, uwc_status};

/// Stands for a label or a resume point from its push to `uwc_pop`. Make it a local variable: its address
/// says which native frame a label belongs to. It must not move meanwhile, and stays on its thread.
#[repr(C)]
pub struct uwc_scope {
    opaque: [usize; 2],
}

/// The address of a scope, and what was pushed for it.
type Entry = (usize, Guard<'static>);

thread_local! {
    /// Oldest first. A scope holds only its index here, so one that is stale or copied does no harm.
    #[allow(clippy::missing_const_for_thread_local, reason = "Clippy misses `const` for MinGW")]
    static OPEN: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

/// This fails in a destructor at the thread's exit, or in an allocator that a push has called.
#[inline]
fn with_entries(work: impl FnOnce(&mut Vec<Entry>) -> Result<(), Fault>) -> Result<(), Fault> {
    let outcome = OPEN.try_with(|open| open.try_borrow_mut().map(|mut open| work(&mut open)));
    outcome.ok().and_then(Result::ok).unwrap_or(Err(Fault(UWC_ERROR_BUSY, "scope")))
}

/// Keeps what `push` gives until the scope is popped. If that fails, popping it is a harmless error.
///
/// # Safety
///
/// `scope` must be null, or valid for a write.
#[inline]
pub(super) unsafe fn open(
    scope: *mut uwc_scope,
    push: impl FnOnce(&'static LabelStack) -> Result<Guard<'static>, Fault>,
) -> uwc_status {
    call(|| {
        check_array(scope, 1, size_of::<uwc_scope>(), "scope")?;
        // SAFETY: the caller's promise.
        let set_index = |index| unsafe { scope.write(uwc_scope { opaque: [index, 0] }) };
        set_index(usize::MAX);
        Ok(with_entries(|entries| {
            entries.push((scope.addr(), push(stack_merge::current())?));
            set_index(entries.len() - 1);
            Ok(())
        })?)
    })
}

/// Gives `work` this thread's entries, and the index of the scope's.
///
/// # Safety
///
/// `scope` must be null, or valid for a read.
#[inline]
unsafe fn with_index(
    scope: *const uwc_scope,
    work: impl FnOnce(&mut Vec<Entry>, usize),
) -> uwc_status {
    call(|| {
        check_array(scope, 1, size_of::<uwc_scope>(), "scope")?;
        // SAFETY: the caller's promise.
        let [index, _] = unsafe { (*scope).opaque };
        Ok(with_entries(|entries| {
            let entry = entries.get(index).filter(|entry| entry.0 == scope.addr());
            entry.ok_or(Fault(UWC_ERROR_HANDLE, "scope"))?;
            work(entries, index);
            Ok(())
        })?)
    })
}

/// The body of a function that changes a label.
///
/// # Safety
///
/// `scope` must be null, or valid for a read.
#[inline]
pub(super) unsafe fn change(scope: *const uwc_scope, work: impl FnOnce(&Guard<'_>)) -> uwc_status {
    // SAFETY: the caller's promise.
    unsafe { with_index(scope, |entries, index| work(&entries[index].1)) }
}

/// Pops a label or a resume point, and any younger ones that an exception or `longjmp` has left behind.
/// Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_pop(scope: *mut uwc_scope) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { with_index(scope, |entries, index| entries.truncate(index)) }
}
