//! How many bytes a 32-bit x86 callee takes off the stack, as one does that returns a struct.

use core::iter;

use crate::isa::effect::{Flow, Instruction};
use crate::isa::{Isa, Position, Reader};
use crate::os;

const ESP: u32 = 4;

/// How far into a callee a return is looked for.
const CALLEE_INSTRUCTIONS: usize = 256;

/// How far before a call its arguments are looked for, and how far after it their removal.
const BYTES_BEFORE: u64 = 64;
const INSTRUCTIONS_AFTER: usize = 4;

/// For the call that returns to `after`.
#[inline]
pub(crate) fn by_call(reader: &Reader<'_>, after: Position) -> i32 {
    if after.isa != Isa::I686 {
        return 0;
    }
    let presumed = || os::callees_pop(reader.abi()).then(|| by_pushes(reader, after.address))?;
    by_first_return(reader, after.address).or_else(presumed).unwrap_or(0)
}

/// Where the callee cannot be read, it pops what was pushed for it, unless the caller does that.
#[inline(never)]
fn by_pushes(reader: &Reader<'_>, after: u64) -> Option<i32> {
    match next_move_of_sp(reader, after) {
        // GCC stores arguments without pushing them, and makes room again: `sub $n, %esp`.
        &[0x83, 0xec, bytes, ..] => return Some(bytes.into()),
        code if drops_arguments(code) => return None,
        _ => {}
    }
    // A decoder that starts within an instruction soon falls into step.
    let start = after.saturating_sub(BYTES_BEFORE).max(reader.start());
    (start..start + 8).find_map(|start| {
        let mut pushed = 0;
        for (address, instruction) in instructions(reader, start).take_while(|it| it.0 < after) {
            pushed = match (instruction.flow, reader.bytes_from(address)) {
                (Flow::Call(_), _) if address + u64::from(instruction.length) == after => {
                    return Some(pushed);
                }
                // A prologue pushes ebx, ebp, esi and edi before anything else.
                (_, [0x53 | 0x55..=0x57, ..]) if pushed == 0 => 0,
                (_, [0x50..=0x57 | 0x68 | 0x6a, ..]) => pushed + 4,
                (_, [0xff, operand, ..]) if operand & 0x38 == 0x30 => pushed + 4,
                (Flow::Next, _) if instruction.written() >> ESP & 1 == 0 => pushed,
                _ => 0,
            };
        }
        None
    })
}

/// Whether the code after a 32-bit call soon drops its arguments, and so expects it to return.
pub(crate) fn by_caller(reader: &Reader<'_>, after: Position) -> bool {
    after.isa == Isa::I686 && drops_arguments(next_move_of_sp(reader, after.address))
}

/// `add $n, %esp`, or `pop %ecx`
fn drops_arguments(code: &[u8]) -> bool {
    matches!(code, [0x81 | 0x83, 0xc4, ..] | [0x59, ..])
}

/// The code from the first instruction that moves SP. It is empty if none comes soon.
fn next_move_of_sp<'a>(reader: &Reader<'a>, start: u64) -> &'a [u8] {
    let straight_line = instructions(reader, start).take_while(|(_, it)| it.flow == Flow::Next);
    let found = straight_line.take(INSTRUCTIONS_AFTER).find(|(_, it)| it.written() >> ESP & 1 == 1);
    found.map_or(&[], |(address, _)| reader.bytes_from(address))
}

fn instructions(reader: &Reader<'_>, start: u64) -> impl Iterator<Item = (u64, Instruction)> {
    let decode = |address| Some((address, reader.decode(Isa::I686, address)?));
    iter::successors(decode(start), move |(at, it)| decode(at.wrapping_add(it.length.into())))
}

#[inline(never)]
fn by_first_return(reader: &Reader<'_>, after: u64) -> Option<i32> {
    let mut next =
        reader.decode(Isa::I686, after.wrapping_sub(5)).filter(|call| call.length == 5)?;
    let Instruction { flow: Flow::Call(Some(mut address)), .. } = next else { return None };
    for _ in 0..CALLEE_INSTRUCTIONS {
        reader.decode_into(Isa::I686, address, &mut next).then_some(())?;
        address = match (next.flow, reader.bytes_from(address)) {
            (Flow::Return, &[0xc2, low, high, ..]) => {
                return Some(u16::from_le_bytes([low, high]).into());
            }
            // What follows a call that never returns may be another function.
            _ if next.is_padding
                && matches!(
                    reader.decode(Isa::I686, address.wrapping_sub(5))?.flow,
                    Flow::Call(_)
                ) =>
            {
                return None;
            }
            (Flow::Jump(target), _) if target > address => target,
            (Flow::Return, _) => return Some(0),
            (Flow::Stub | Flow::Stop, _) => return None,
            _ => address.wrapping_add(next.length.into()),
        };
    }
    None
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "i686", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    #[test]
    fn the_callees_first_return_says() {
        let popped = |listing| {
            let listing = Listing::new(Isa::I686, listing);
            by_call(&listing.reader(), listing.mark())
        };
        assert_eq!(popped("e801000000 | c3 53 5b c20400"), 4);
        assert_eq!(popped("e801000000 | c3 53 5b c3 c20400"), 0);
        assert_eq!(popped("909090 ffd0 | c3"), 0);
    }

    #[test]
    fn under_windows_an_unknown_callee_pops_what_its_caller_leaves() {
        let popped = |listing| {
            let listing = Listing::new(Isa::I686, listing);
            by_pushes(&listing.reader(), listing.mark().address)
        };
        // push %esi; push $1; push 8(%esp); call *%eax
        assert_eq!(popped("56 6a01 ff742408 ffd0 | 5e c3"), Some(8));
        assert_eq!(popped("56 6a01 ff742408 ffd0 | 83c408 5e c3"), None);
        assert_eq!(popped("890424 ffd0 | 83ec04 c3"), Some(4));
    }
}
