//! The caller's room for the guard of a label or a resume point.

use std::ptr;

use unwind_sampler::stack_merge::{self, Guard, LabelStack};

use crate::boundary::argument::check_array;
use crate::boundary::{Fault, UWC_ERROR_HANDLE, call, uwc_status};

/// Holds a label or a resume point from its push to `uwc_pop`. Make it a local variable: its address
/// says which native frame a label belongs to. It must not move meanwhile, and stays on its thread.
#[repr(C)]
pub struct uwc_scope {
    opaque: [usize; 12],
}

#[repr(C)]
struct OpenScope {
    /// Tells an open scope from one that was popped, copied or never pushed.
    seal: usize,
    stack: &'static LabelStack,
    guard: Guard<'static>,
}

const _: () = assert!(size_of::<OpenScope>() <= size_of::<uwc_scope>());
const _: () = assert!(align_of::<OpenScope>() <= align_of::<uwc_scope>());

fn seal(scope: *const uwc_scope) -> usize {
    scope.addr() ^ 0x5c09_e5ea
}

/// Keeps what `push` gives in the scope. If that fails, popping the scope is a harmless error.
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
        let stack = stack_merge::current();
        // SAFETY: the caller's promise, and the room is large enough and aligned.
        unsafe {
            scope.cast::<usize>().write(0);
            scope.cast::<OpenScope>().write(OpenScope {
                seal: seal(scope),
                stack,
                guard: push(stack)?,
            });
        }
        Ok(())
    })
}

/// The guard in a scope that this thread has opened.
///
/// # Safety
///
/// `scope` must be null, or valid for a read.
#[inline]
pub(super) unsafe fn guard(scope: *const uwc_scope) -> Result<*const Guard<'static>, Fault> {
    check_array(scope, 1, size_of::<uwc_scope>(), "scope")?;
    let open = scope.cast::<OpenScope>();
    // SAFETY: the caller's promise, and the seal vouches for the rest.
    unsafe {
        match (*open).seal == seal(scope) && ptr::eq((*open).stack, stack_merge::current()) {
            true => Ok(&raw const (*open).guard),
            false => Err(Fault(UWC_ERROR_HANDLE, "scope")),
        }
    }
}

/// Pops a label or a resume point, and any younger ones of its sort that an exception or `longjmp` has
/// left behind. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_pop(scope: *mut uwc_scope) -> uwc_status {
    // SAFETY: the header's rules. Without its seal, the guard is never read again.
    call(|| unsafe {
        drop(guard(scope)?.read());
        scope.cast::<usize>().write(0);
        Ok(())
    })
}
