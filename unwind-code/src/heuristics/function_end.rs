//! Where a function ends, if nothing but its entry is known.

use core::ops::Range;

use unwind_core::{Arch, Code};

use super::jump_tables;
use crate::isa::effect::{ALWAYS, Flow};
use crate::isa::{Isa, Position, Reader};

/// No more than this is read, which bounds the work.
const MAX_FUNCTION_BYTES: u64 = 1 << 20;
/// A jump over no more than this skips padding or literals, and is not taken for a tail call.
const MAX_PADDING_BYTES: u64 = 64;
/// How far the code at a jump's target is read, to see whether it is the condition of a loop.
const MAX_CONDITION_INSTRUCTIONS: usize = 64;
/// How much code that cannot be followed, such as the cases of a `switch`, a function may have.
const MAX_UNSEEN_BYTES: u64 = 16 << 10;

/// Where the function that starts at `entry` ends: after the first return or jump that none of its
/// branches leads beyond. On ARM, `entry` has its Thumb bit.
///
/// Let `code` end where the next known function starts. If the function cannot be followed to its
/// end, as through an indirect jump, and `code` ends within 16 KiB, then all of that counts as the
/// function's. This is a guess, which is good enough to name code by. It reads at most 1 MiB.
///
/// ```
/// use unwind_core::{Code, X86_64};
///
/// let bytes = [0x74, 0x01, 0xc3, 0xc3, 0x53]; // je 1f; ret; 1: ret; push %rbx
/// let code = Code::module(0x1000..0x1005).with_bytes(&bytes);
/// # #[cfg(feature = "x86-64")]
/// assert_eq!(unwind_code::function_end::<X86_64>(&code, 0x1000), 0x1004);
/// ```
pub fn function_end<A: Arch>(code: &Code<'_>, entry: u64) -> u64 {
    let start = entry & !u64::from(A::HAS_THUMB);
    let limit = code.range().end.min(start.saturating_add(MAX_FUNCTION_BYTES));
    let (end, is_all_seen) = match Isa::of::<A>(start != entry) {
        Some(isa) => sweep(&Reader::new::<A>(code), Position::new(start, isa), limit),
        None => (start, false),
    };
    if !is_all_seen && limit.saturating_sub(end) <= MAX_UNSEEN_BYTES {
        limit
    } else {
        end.min(limit)
    }
}

/// Reads instructions in the order of their addresses. Gives the end, and whether every way
/// through the function could be followed.
fn sweep(reader: &Reader<'_>, mut at: Position, limit: u64) -> (u64, bool) {
    // The highest address that is known to be the function's.
    let mut reach = at.address;
    // Where the last jump forward leads, which may be within the function or another one.
    let mut jumped_to = 0;
    let mut is_all_seen = true;
    let inside = |target: u64| if target < limit { target } else { 0 };
    while at.address < limit {
        let Some(instruction) = reader.decode(at.isa, at.address) else {
            if at.address >= reach {
                return (at.address, false);
            }
            at = Position::new(reach, at.isa);
            continue;
        };
        let is_conditional = at.advance(&instruction) != ALWAYS;
        match instruction.flow {
            Flow::Next | Flow::Call(_) | Flow::Syscall => continue,
            Flow::Branch(target) => {
                reach = reach.max(inside(target));
                continue;
            }
            Flow::Jump(target) if is_conditional => reach = reach.max(inside(target)),
            Flow::Jump(target) if target >= at.address => jumped_to = inside(target),
            Flow::JumpToA32(target) if target >= at.address => {
                at = Position::new(target, Isa::A32);
                continue;
            }
            Flow::Table(table) => {
                reach = jump_tables::targets(reader, at, table).map(inside).fold(reach, u64::max);
            }
            Flow::Indirect => is_all_seen = false,
            Flow::Jump(_) | Flow::JumpToA32(_) | Flow::Return | Flow::Stub | Flow::Stop => {}
        }
        if is_conditional {
            continue;
        }
        if at.address > reach {
            let skipped = at.address..jumped_to;
            if jumped_to < at.address || !stays_in_function(reader, at.isa, skipped) {
                return (at.address, is_all_seen);
            }
            reach = jumped_to;
        }
        // What lies before `reach` is the function's anyway, and on ARM it may be literals.
        if at.isa.is_arm() {
            at = Position::new(reach, at.isa);
        }
    }
    (limit, true)
}

/// Whether a jump over `skipped` is no tail call: it skips next to nothing, or the body of a loop.
fn stays_in_function(reader: &Reader<'_>, isa: Isa, skipped: Range<u64>) -> bool {
    if skipped.end - skipped.start <= MAX_PADDING_BYTES {
        return true;
    }
    let mut at = Position::new(skipped.end, isa);
    for _ in 0..MAX_CONDITION_INSTRUCTIONS {
        let Some(instruction) = reader.decode(isa, at.address) else { break };
        let is_conditional = at.advance(&instruction) != ALWAYS;
        match instruction.flow {
            Flow::Branch(target) | Flow::Jump(target) if skipped.contains(&target) => return true,
            Flow::Next | Flow::Call(_) | Flow::Branch(_) | Flow::Syscall => {}
            _ if is_conditional => {}
            _ => break,
        }
    }
    false
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use std::vec::Vec;

    use unwind_core::{Aarch64, Arm, X86_64};

    use super::*;

    const NOP: u8 = 0x90;
    const RET: u8 = 0xc3;

    /// The length of the function at the start of `parts`, which `room` bytes of x86 `nop` follow.
    fn length<A: Arch>(thumb_bit: u64, parts: &[&[u8]], room: usize) -> u64 {
        let mut bytes: Vec<u8> = parts.concat();
        bytes.resize(bytes.len() + room, NOP);
        let code = Code::module(0x1000..0x1000 + bytes.len() as u64).with_bytes(&bytes);
        function_end::<A>(&code, 0x1000 | thumb_bit) - 0x1000
    }

    #[test]
    fn a_return_ends_it_unless_a_branch_leads_beyond() {
        assert_eq!(length::<X86_64>(0, &[&[RET]], 100), 1);
        assert_eq!(length::<X86_64>(0, &[&[0x74, 1, RET, 0x74, 1, RET, RET]], 100), 7);
        // cbz x0, 1f; ret; 1: ret
        let words = [0xb400_0040_u32, 0xd65f_03c0, 0xd65f_03c0].map(u32::to_le_bytes);
        assert_eq!(length::<Aarch64>(0, &[words.as_flattened()], 100), 12);
    }

    #[test]
    fn a_conditional_return_does_not_end_it() {
        // it eq; bxeq lr; bx lr
        assert_eq!(length::<Arm>(1, &[&[0x08, 0xbf, 0x70, 0x47, 0x70, 0x47]], 100), 6);
    }

    #[test]
    fn a_jump_to_a_loops_condition_is_no_tail_call() {
        let (jump, body) = ([0xeb, 100], [NOP; 100]);
        assert_eq!(length::<X86_64>(0, &[&jump, &body, &[0x75, -102_i8 as u8, RET]], 100), 105);
        assert_eq!(length::<X86_64>(0, &[&jump, &body, &[RET]], 100), 2);
    }

    #[test]
    fn cases_that_cannot_be_seen_count_only_if_the_next_function_is_near() {
        let jump_to_rax = [0xff, 0xe0];
        assert_eq!(length::<X86_64>(0, &[&jump_to_rax], 100), 102);
        assert_eq!(length::<X86_64>(0, &[&jump_to_rax], 200_000), 2);
    }
}
