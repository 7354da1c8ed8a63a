//! Judging the ends of paths that run forward from a frame's address.

use unwind_core::Arch;

use crate::heuristics::pushed_arguments::Arguments;
use crate::heuristics::run_up;
use crate::infer::finding::Finding;
use crate::infer::layout::Layout;
use crate::isa::{Isa, Reader};
use crate::machine::explorer::Event;
use crate::machine::path::Path;
use crate::machine::state::Slot;
use crate::machine::value::{INDIRECT, Value, number};

/// The caller, if the path has left the function for it or by a tail call.
pub(crate) fn exit<A: Arch>(reader: &Reader<'_>, path: &Path, event: Event) -> Option<Finding> {
    let state = &path.state;
    let target = state.get(number(A::PC));
    let link = A::LR.map(|lr| Value::Sum(number(lr), 0));
    // A path that has pushed the link register in a prologue can only return to that.
    let is_pushed = |slot: &Slot| slot.root == number(A::SP) && slot.offset < 0;
    let pushed_link =
        link.filter(|&link| state.slots().iter().any(|slot| slot.value == link && is_pushed(slot)));
    let tail_call = || Finding::through::<A>(state, &Layout::at_entry::<A>());
    match event {
        _ if has_two_names_for_a_slot::<A>(path) => None,
        Event::Return if path.calls > 0 && pushed_link.is_some_and(|link| link != target) => None,
        Event::Return => Finding::at_return::<A>(state, target),
        Event::TailCall => tail_call(),
        Event::Indirect { .. }
            if A::LR.is_some_and(|lr| was_popped::<A>(path, state.get(number(lr)))) =>
        {
            tail_call()
        }
        Event::Indirect { .. } if was_popped_last::<A>(path, target) => {
            Finding::at_return::<A>(state, target)
        }
        Event::Indirect { .. } if run_up::before(reader, path.at.isa, path.last).has_pop => {
            tail_call()
        }
        _ => None,
    }
}

/// GCC for RISC-V sets the frame pointer before it has saved the other registers. A path from between
/// the two stores them by SP, and cannot know that it later loads the same slots by the frame pointer.
fn has_two_names_for_a_slot<A: Arch>(path: &Path) -> bool {
    let state = &path.state;
    let is_reloaded = |slot: &Slot| match slot.value {
        Value::Sum(register, 0) if slot.root == number(A::SP) && register < INDIRECT => {
            matches!(state.get(register), Value::Loaded(root, _) if root == number(A::FP))
        }
        _ => false,
    };
    matches!(path.at.isa, Isa::Riscv64 | Isa::Riscv32) && state.slots().iter().any(is_reloaded)
}

/// Whether a value came from a slot that SP has since risen above.
fn was_popped<A: Arch>(path: &Path, value: Value) -> bool {
    matches!((value, path.state.sp::<A>()), (Value::Loaded(from, slot), Value::Sum(root, sp)) if from == root && slot < sp)
}

fn was_popped_last<A: Arch>(path: &Path, value: Value) -> bool {
    matches!(path.state.sp::<A>().plus(-(A::WORD as i32)), Value::Sum(root, slot) if value == Value::Loaded(root, slot))
}

/// Whether the path may have run on past a call that never returns, into code for another frame.
pub(crate) fn is_doubtful<A: Arch>(path: &Path, finding: &Finding) -> bool {
    // A JIT may have other conventions, but not another frame record.
    let is_orderly = finding.keeps_the_abi::<A>() || finding.is_from_frame_pointer::<A>();
    // V8's callees pop their arguments. With a frame pointer, where SP was does not matter.
    let is_excused = path.arguments == Arguments::Abandoned && finding.is_from_frame_pointer::<A>();
    path.calls > 0
        && ((path.is_doubtful && !is_excused)
            || has_no_frame_at_call::<A>(path, finding)
            || !is_orderly)
}

/// Whether the path has surely done so, and gone through the whole of the next function.
pub(crate) fn ran_through_a_function<A: Arch>(path: &Path, finding: &Finding) -> bool {
    has_no_frame_at_call::<A>(path, finding) && (path.has_pushed || path.is_doubtful)
}

/// With a link register such a path shows at once, since its return address is lost. On x86-64 it
/// returns with SP where it was at the call, which a function that aligns its stack never does.
fn has_no_frame_at_call<A: Arch>(path: &Path, finding: &Finding) -> bool {
    A::CALL_PUSHES_RETURN_ADDRESS
        && path.sp_at_call.plus(A::WORD as i32) == Value::Sum(finding.sp.0, finding.sp.1)
}
