//! Whether a call returns. Nothing in the code says so, but much hints at it.

use crate::decode::effect::Flow;
use crate::decode::{Isa, Pattern, Reader};
use crate::explore::Position;
use crate::look_back;

/// How far into a callee a return is looked for.
const CALLEE_INSTRUCTIONS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Returns {
    Surely,
    Probably,
    Doubtfully,
    Never,
}

/// Judges the call at `call`, whose return address is `after`.
pub(crate) fn returns(reader: &Reader<'_>, call: u64, after: Position) -> Returns {
    let (isa, address) = (after.isa, after.address);
    let Some(next) = reader.decode(isa, address) else { return Returns::Never };
    // lld fills the gaps in ARM code with bytes that are a branch in Thumb and a load in A32.
    if isa.is_arm()
        && (reader.halfword(address) == Some(0xd4d4) || look_back::is_literal(reader, isa, address))
    {
        return Returns::Never;
    }
    // With a link register, a path that runs into the next function ends by itself.
    if isa != Isa::X86_64 {
        // Most literals are small offsets, and few instructions look like one.
        let is_small_number = |word: u32| (word as i32).unsigned_abs() < 1 << 21;
        let may_be_data = isa.is_arm()
            && address.is_multiple_of(4)
            && reader.word(address).is_some_and(is_small_number);
        return if next.is_padding || may_be_data {
            Returns::Doubtfully
        } else {
            Returns::Probably
        };
    }
    match reader.decode(isa, call).filter(|_| call != address).map(|call| call.flow) {
        Some(Flow::Call(Some(callee))) if is_small_leaf(reader, callee) => Returns::Surely,
        // Cold code is full of calls to `abort`, one after another, each for a different frame.
        Some(flow @ Flow::Call(Some(_))) if flow == next.flow => Returns::Never,
        _ if next.is_padding
            || (address.is_multiple_of(16)
                && reader.looks_like(Pattern::OpensFrame, isa, address)) =>
        {
            Returns::Doubtfully
        }
        _ => Returns::Probably,
    }
}

/// GCC does not align the stack for a call to a function that it knows to call nothing.
fn is_small_leaf(reader: &Reader<'_>, mut address: u64) -> bool {
    for _ in 0..CALLEE_INSTRUCTIONS {
        let Some(instruction) = reader.decode(Isa::X86_64, address) else { break };
        address = match instruction.flow {
            Flow::Return => return true,
            Flow::Jump(target) => target,
            Flow::Next | Flow::Branch(_) => address.wrapping_add(instruction.length.into()),
            _ => break,
        };
    }
    false
}
