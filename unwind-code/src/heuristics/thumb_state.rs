//! Whether ARM code is Thumb, when no register and no symbol says.

use crate::isa::effect::{ALWAYS, Flow, Instruction};
use crate::isa::{Isa, Reader};

/// How many words are weighed on each side of the address.
const WORDS: u64 = 12;
/// How far from zero a score must be to count as clear, and as certain.
const CLEAR: i32 = 10;
const CERTAIN: i32 = 20;

/// How well the bytes speak for one instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Clarity {
    Doubtful,
    /// In compiled code, about one instruction in 10,000 is clear and still misjudged.
    Clear,
    Certain,
}

/// The likelier instruction set at `address`.
///
/// Most A32 words have the condition "always" in their top four bits, and few pairs of Thumb
/// halfwords do. Data, or code in the other set, may lie just beyond either end of the function.
pub(crate) fn guess(reader: &Reader<'_>, address: u64) -> (Isa, Clarity) {
    if !address.is_multiple_of(4) {
        return (Isa::Thumb, Clarity::Certain);
    }
    let weight = |at: u64| {
        let condition = |at| reader.word(at).map(|word| word >> 28);
        let (own, evidence) = (condition(at), reader.word(at).map_or(0, evidence_of_a32));
        // A32's conditional instructions come in runs. Its rarest conditions are Thumb's commonest opcodes.
        let is_in_run =
            [at.wrapping_sub(4), at.wrapping_add(4)].into_iter().all(|near| condition(near) == own);
        // So do literals that are small numbers, and Thumb's wide loads and stores.
        let is_other_run =
            reader.word(at).is_some_and(|word| word >> 21 == 0 || word as u16 >= 0xe800);
        match reader.decode(Isa::A32, at).map(|instruction| instruction.flow) {
            None if own.is_some() => -8,
            Some(Flow::Jump(target)) if evidence < 4 && !reader.holds(target) => -6,
            _ if is_in_run && !is_other_run && matches!(own, Some(0..=3 | 8 | 10..=13)) => {
                evidence.max(1)
            }
            _ => evidence,
        }
    };
    let thumb_end = end_of_run(reader, Isa::Thumb, address);
    // At the address itself they cannot be out of step.
    let starts_with_floating_point =
        reader.word(address).is_some_and(|word| word & 0xfc00_0e00 == 0xec00_0a00);
    let (mut score, mut beyond) = (2 * i32::from(starts_with_floating_point), 0);
    for at in (address..end_of_run(reader, Isa::A32, address)).step_by(4) {
        *(if at < thumb_end { &mut score } else { &mut beyond }) += weight(at);
    }
    // What follows the end of a Thumb function says nothing about it.
    score += if score <= -4 { beyond.min(0) } else { beyond };

    let starts_function = |at| {
        reader.word(at).is_some_and(|word| word & 0xffff_e000 == 0xe92d_4000 && weight(at) > 2)
    };
    let mut at = address;
    while score.abs() < CERTAIN && address - at < 4 * WORDS && at >= 4 && !starts_function(at) {
        at -= 4;
        if reader.decode(Isa::A32, at).is_some_and(|before| ends_run(&before)) && weight(at) > 2 {
            break;
        }
        // A literal pool before an A32 function would pass for Thumb, so this counts for less.
        score += weight(at).clamp(-1, 2);
    }
    let clarity = match score.abs() {
        CERTAIN.. => Clarity::Certain,
        CLEAR.. => Clarity::Clear,
        _ => Clarity::Doubtful,
    };
    (if score > 0 { Isa::A32 } else { Isa::Thumb }, clarity)
}

fn ends_run(instruction: &Instruction) -> bool {
    instruction.condition == ALWAYS
        && !matches!(instruction.flow, Flow::Next | Flow::Call(_) | Flow::Branch(_) | Flow::Syscall)
}

/// The end of the instructions that follow one another from `address`, within the window.
fn end_of_run(reader: &Reader<'_>, isa: Isa, address: u64) -> u64 {
    let limit = address.saturating_add(4 * WORDS);
    let mut at = address;
    while at < limit {
        let Some(instruction) = reader.decode(isa, at) else { return at.saturating_add(4) };
        at = at.saturating_add(instruction.length.into());
        if ends_run(&instruction) {
            break;
        }
    }
    at
}

/// Roughly the logarithm of how much more often a word is seen in A32 code than in Thumb code.
fn evidence_of_a32(word: u32) -> i32 {
    let (top, low) = (word >> 16, word & 0xffff);
    let is_near = matches!(top as u8, 0 | 0xff);
    match (top, top >> 8 & 0xf) {
        _ if word & 0x0fff_ffd0 == 0x012f_ff10 => 10, // bx, blx
        _ if low == 0x4778 => -20,                    // Thumb's `bx pc`
        _ if low == 0x4770 || top == 0x4770 => -6,    // Thumb's `bx lr`
        // pop and push. In Thumb, the low half would be the instruction before.
        (0xe8bd | 0xe92d, _) if low >> 13 & 1 == 1 => -6,
        (0xe8bd, _) if low >> 13 == 4 => 8,
        (0xe8bd | 0xe92d, _) if low >> 13 == 2 && low >> 8 != 0x46 => 4,
        // What PLT entries are made of, and mov.
        (0xe5bc | 0xe5be, _) if low >> 12 == 0xf => 20,
        (0xe1a0 | 0xe3a0 | 0xe28f | 0xe28c | 0xe52d | 0xe49d | 0xe51f | 0xe59f, _) => 6,
        (0xe000..=0xefff, 0xa | 0xb) if is_near => 5,
        // The first halves of Thumb's commonest wide instructions, and its `b`.
        (
            0xe8bd
            | 0xe92d
            | 0xe9c0..=0xe9df
            | 0xea00..=0xebff
            | 0xe000..=0xe07f
            | 0xe400..=0xe4ff
            | 0xe600..=0xe7ff,
            _,
        ) => 0,
        // Floating point looks the same in both, once Thumb's halfwords are out of step.
        (0xec00..=0xefff, _) => -i32::from(low >> 9 & 7 != 5),
        (0xe000..=0xefff, _) => 3,
        (..0xe000, 0xa) if is_near => 4,
        (0xf5d0..=0xf5df | 0xf550..=0xf55f | 0xf57f, _) if low >> 12 == 0xf => 6, // pld, barriers
        (0xf400..=0xf4ff, _) if top & 0x10 == 0 && matches!(low & 0xf, 13 | 15) => 3, // NEON's loads and stores
        (0xf200..=0xf4ff, _) => 0,
        // Conditional moves, comparisons, loads and stores.
        (0x0100..0x2000, 0..=5) => 0,
        (0x2400..0x4000 | 0x8000..0xe000, 0..=5) => -1,
        _ => -3,
    }
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    #[test]
    fn a_short_function_is_told_in_either_set() {
        // push {r4, lr}; mov r4, r0; mov r0, #0; add r0, r4; pop {r4, pc}
        for (isa, listing) in [
            (Isa::A32, "e92d4010 | e1a04000 e3a00000 e0800004 e8bd8010"),
            (Isa::Thumb, "b510 4604 | 2000 4420 bd10 4770"),
        ] {
            let listing = Listing::new(isa, listing);
            assert_eq!(guess(&listing.reader(), listing.mark().address).0, isa);
        }
    }
}
