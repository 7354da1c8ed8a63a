//! Whether ARM code is Thumb, when no register and no symbol says.

use crate::decode::effect::{ALWAYS, Flow};
use crate::decode::{Isa, Reader};

const WORDS: u64 = 8;
/// A score this far from zero settles it.
const CERTAIN: i32 = 6;

/// The likelier instruction set at `address`, and whether the other can be ruled out.
///
/// Most A32 words have the condition "always" in their top four bits, and few pairs of Thumb
/// halfwords do. Code in the other set, or data, may lie just beyond the function's end.
pub(crate) fn guess(reader: &Reader<'_>, address: u64) -> (Isa, bool) {
    if address % 4 != 0 {
        return (Isa::Thumb, true);
    }
    let thumb_end = end_of_run(reader, Isa::Thumb, address);
    let a32_end = end_of_run(reader, Isa::A32, address);
    let mut score = 0;
    for at in (address..a32_end).step_by(4) {
        if at >= thumb_end && score < 0 {
            break;
        }
        score += reader.word(at).map_or(0, evidence_of_a32);
    }
    // Short runs say little. What comes before is then most likely in the same set.
    let mut before = address;
    while score.abs() < CERTAIN && address - before < 4 * WORDS && before >= 4 {
        before -= 4;
        score += reader.word(before).map_or(0, evidence_of_a32).clamp(-1, 1);
    }
    (if score > 0 { Isa::A32 } else { Isa::Thumb }, score.abs() >= CERTAIN)
}

/// The end of the instructions that follow one another from `address`, within the window.
fn end_of_run(reader: &Reader<'_>, isa: Isa, address: u64) -> u64 {
    let limit = address.saturating_add(4 * WORDS);
    let mut at = address;
    while at < limit {
        let Some(instruction) = reader.decode(isa, at) else {
            return at.saturating_add(4).min(limit);
        };
        at = at.saturating_add(instruction.length.into());
        let goes_on =
            matches!(instruction.flow, Flow::Next | Flow::Call | Flow::Branch(_) | Flow::Syscall);
        if !goes_on && instruction.condition == ALWAYS {
            break;
        }
    }
    at
}

fn evidence_of_a32(word: u32) -> i32 {
    match word >> 16 {
        // bx, pop, push, and what PLT entries are made of
        _ if word & 0x0fff_fff0 == 0x012f_ff10 => 8,
        0xe8bd | 0xe92d if word & 0x2000 == 0 && word as u16 >> 8 != 0xbf => 3,
        0xe28f | 0xe28c | 0xe5bc | 0xe5be | 0xe52d | 0xe49d | 0xe51f | 0xe1a0 | 0xe3a0 => 6,
        // Thumb's `b`, and the first halves of its wide instructions, look like this too.
        0xe000..=0xefff => 2,
        // Conditional branches, NEON and preloads.
        top if top >> 8 & 0xf == 0xa && matches!(top as u8, 0 | 0xff) => 2,
        0xf200..=0xf5ff => 0,
        _ => -2,
    }
}
