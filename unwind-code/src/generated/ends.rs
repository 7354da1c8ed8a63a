//! What the end of a path through generated code is worth.

use unwind_core::Arch;

use crate::infer::finding::Finding;
use crate::machine::path::Path;
use crate::machine::value::{INDIRECT, Value, is_frame_pointer, number};

/// The stack is aligned to this at every call of C, and most JITs keep it so at all calls.
const ALIGNMENT: i32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Worth {
    Proof,
    Guess,
    /// The path has run past a call that never returns, into the code of another frame.
    Nothing,
}

/// The caller, for a path that has returned.
pub(super) fn at_return<A: Arch>(path: &Path) -> Option<Finding> {
    let target = path.state.get(number(A::PC));
    Finding::at_return::<A>(&path.state, target).or_else(|| {
        // A subroutine that shares its caller's frame may keep its return address in that.
        let is_in_frame = matches!(target, Value::Loaded(from, 0..) if from == number(A::SP));
        Finding::unchecked::<A>(&path.state, target)
            .filter(|it| is_in_frame && it.sp == (number(A::SP), 0))
    })
}

/// Whether a computed jump goes to the address in the frame's record, or to the word last popped.
pub(super) fn jumps_to_return_address<A: Arch>(path: &Path) -> bool {
    let (word, sp) = (A::WORD as i32, path.state.sp::<A>());
    match path.state.get(number(A::PC)) {
        Value::Loaded(from, slot) if is_frame_pointer::<A>(from) && slot == word => {
            path.state.get(from) == Value::Loaded(from, 0)
        }
        Value::Loaded(from, slot) => Value::Sum(from, slot).plus(word) == sp,
        _ => false,
    }
}

/// A call may never return, or may pop its arguments. A frame pointer is immune to both. Without
/// one, the frame that the path takes down must be one from which that call could have been made.
pub(super) fn worth<A: Arch>(path: &Path, finding: &Finding) -> Worth {
    let (root, caller_sp) = finding.sp;
    let is_by_record = finding.is_from_frame_pointer::<A>()
        || (root == INDIRECT
            && finding.indirect.is_some_and(|(from, _)| is_frame_pointer::<A>(from)));
    let size = match path.sp_at_call {
        _ if path.calls == 0 || is_by_record => return Worth::Proof,
        Value::Sum(from, sp) if from == root => caller_sp.saturating_sub(sp),
        // The path has made a frame record itself before it realigned the stack.
        _ if finding.is_frameless::<A>() => return Worth::Proof,
        _ => return Worth::Guess,
    };
    let return_address = if A::CALL_PUSHES_RETURN_ADDRESS { A::WORD as i32 } else { 0 };
    if size > return_address && (size % ALIGNMENT == 0 || finding.is_frameless::<A>()) {
        Worth::Proof
    } else if size < 0 || (size == return_address && path.has_pushed) {
        Worth::Nothing
    } else {
        Worth::Guess
    }
}
