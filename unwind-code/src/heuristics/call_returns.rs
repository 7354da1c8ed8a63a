//! Whether a call returns. Nothing in the code says so, but much hints at it.

use crate::heuristics::literal_pools::is_literal;
use crate::isa::effect::Flow;
use crate::isa::{Isa, Position, Reader};

/// How far into a callee a return is looked for.
const CALLEE_INSTRUCTIONS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Returns {
    Surely,
    Probably,
    Doubtfully,
    Never,
}

/// Judges the call at `call`, whose return address is `after`.
pub(crate) fn returns(reader: &Reader<'_>, call: u64, after: Position) -> Returns {
    let Some(next) = reader.decode(after.isa, after.address) else { return Returns::Never };
    // With a link register, a path that runs into the next function loses its return address and
    // ends by itself. So only x86 needs a close look at the callee.
    match after.isa {
        Isa::X86_64 | Isa::I686 => on_x86(reader, call, after, next.flow),
        Isa::A32 | Isa::Thumb => on_arm(reader, after, next.is_padding),
        _ if next.is_padding => Returns::Doubtfully,
        _ => Returns::Probably,
    }
}

/// Data often follows an ARM call that never returns.
fn on_arm(reader: &Reader<'_>, after: Position, is_padding: bool) -> Returns {
    let address = after.address;
    // lld fills the gaps in ARM code with bytes that are a branch in Thumb and a load in A32.
    if reader.halfword(address) == Some(0xd4d4) || is_literal(reader, after.isa, address) {
        return Returns::Never;
    }
    // Most literals are small offsets, and few instructions look like one.
    let is_small_number = |word: u32| (word as i32).unsigned_abs() < 1 << 21;
    let may_be_data =
        address.is_multiple_of(4) && reader.word(address).is_some_and(is_small_number);
    if is_padding || may_be_data { Returns::Doubtfully } else { Returns::Probably }
}

/// `next` is the flow of the instruction at the return `address`.
fn on_x86(
    reader: &Reader<'_>,
    call: u64,
    Position { isa, address, .. }: Position,
    next: Flow,
) -> Returns {
    let flow = reader.decode(isa, call).filter(|_| call != address).map(|call| call.flow);
    let callee = match flow {
        // Cold code is full of calls to `abort`, one after another, each for a different frame.
        Some(Flow::Call(Some(_))) if flow == Some(next) => return Returns::Never,
        Some(Flow::Call(Some(callee))) => judge_callee(reader, isa, callee),
        // The decoder has taken it for one that only reads the PC.
        Some(Flow::Next) if reader.bytes_from(call).starts_with(&[0xe8]) => Returns::Surely,
        _ => Returns::Probably,
    };
    if callee == Returns::Probably && looks_like_an_end(reader, isa, address) {
        Returns::Doubtfully
    } else {
        callee
    }
}

/// Whether what follows a call is padding, a trap or a prologue.
fn looks_like_an_end(reader: &Reader<'_>, isa: Isa, address: u64) -> bool {
    reader.decode(isa, address).is_none_or(|next| next.is_padding || next.flow == Flow::Stop)
        || (address.is_multiple_of(16) && reader.may_open_frame(isa, address))
}

/// Judges an x86 callee by its first instructions. It matters there, because GCC neither aligns
/// the stack for a call to a leaf nor drops the arguments of a call that never returns.
fn judge_callee(reader: &Reader<'_>, isa: Isa, mut address: u64) -> Returns {
    let (mut has_called, mut furthest_target) = (false, 0);
    for _ in 0..CALLEE_INSTRUCTIONS {
        let Some(instruction) = reader.decode(isa, address) else { break };
        address = address.wrapping_add(instruction.length.into());
        match instruction.flow {
            Flow::Next | Flow::Syscall => {}
            Flow::Branch(target) => furthest_target = target.max(furthest_target),
            Flow::Jump(target) if !has_called => (address, furthest_target) = (target, u64::MAX),
            Flow::Return if !has_called => return Returns::Surely,
            // Nothing leads past this call, and nothing before it has returned.
            Flow::Call(_)
                if furthest_target < address && looks_like_an_end(reader, isa, address) =>
            {
                return Returns::Doubtfully;
            }
            Flow::Call(_) if furthest_target < address => has_called = true,
            _ => break,
        }
    }
    Returns::Probably
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    /// The call is the first instruction, and its return address is marked.
    fn judge(isa: Isa, listing: &str) -> Returns {
        let listing = Listing::new(isa, listing);
        returns(&listing.reader(), Listing::START, listing.mark())
    }

    #[test]
    fn x86_64_is_judged_by_the_callee_and_by_what_follows() {
        assert_eq!(judge(Isa::X86_64, "e802000000 | ffc0 c3"), Returns::Surely);
        assert_eq!(judge(Isa::X86_64, "ffd0 | ffc0"), Returns::Probably);
        assert_eq!(judge(Isa::X86_64, "ffd0 | 0f0b"), Returns::Doubtfully);
        // Two calls to one function
        assert_eq!(judge(Isa::X86_64, "e805000000 | e800000000 c3"), Returns::Never);
    }

    #[test]
    #[cfg(feature = "i686")]
    fn a_call_that_reads_the_pc_returns() {
        assert_eq!(judge(Isa::I686, "e801000000 | c3 8b1424 c3"), Returns::Surely);
    }

    #[test]
    fn arm_is_judged_by_whether_data_follows() {
        assert_eq!(judge(Isa::A32, "eb000000 | e2800001"), Returns::Probably);
        assert_eq!(judge(Isa::A32, "eb000000 | 00000124"), Returns::Doubtfully);
        assert_eq!(judge(Isa::A32, "eb000000 | d4d4d4d4"), Returns::Never);
    }
}
