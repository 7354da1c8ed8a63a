//! Whether a word in ARM code is data.

use crate::isa::{Isa, Reader};

/// Whether earlier ARM code loads the word at `address`, or the one after padding, as a literal.
/// Pools of them lie between functions and after calls that never return, and pass for instructions.
pub(crate) fn is_literal(reader: &Reader<'_>, isa: Isa, address: u64) -> bool {
    let is_padded = || reader.decode(isa, address).is_some_and(|first| first.is_padding);
    let word = match isa {
        Isa::A32 | Isa::Thumb if address.is_multiple_of(4) => address,
        Isa::Thumb if is_padded() => address.wrapping_add(2),
        _ => return false,
    };
    let first = word.saturating_sub(1024).max(reader.start());
    let before = reader.bytes_from(first).get(..word.saturating_sub(first) as usize).unwrap_or(&[]);
    let mut following = 0;
    before.rchunks_exact(4).zip(0_u32..).any(|(bytes, words_between)| {
        let here = bytes.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
        let straddling = here >> 16 | following << 16;
        following = here;
        match isa {
            Isa::Thumb => {
                thumb_loads(here, words_between) || thumb_loads(straddling, words_between)
            }
            // A32 reads the PC as two words on: `ldr` and `vldr`.
            _ => {
                let words = words_between.wrapping_sub(1);
                here & 0x0fff_0fff == 0x059f_0000 | words << 2
                    || here & 0x0fbf_0eff == 0x0d9f_0a00 | words
            }
        }
    })
}

/// Whether the halfwords are an `ldr`, `ldr.w` or `vldr` of the literal so many words on.
fn thumb_loads(halfwords: u32, words: u32) -> bool {
    halfwords & 0xf8ff == 0x4800 | words
        || halfwords & 0x0fff_ffff == 0xf8df | words << 18
        || halfwords & 0x0eff_ffbf == 0x0a00_ed9f | words << 16
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    fn is_marked_word_a_literal(isa: Isa, listing: &str) -> bool {
        let listing = Listing::new(isa, listing);
        is_literal(&listing.reader(), isa, listing.mark().address)
    }

    #[test]
    fn only_the_word_that_is_loaded_is_a_literal() {
        // ldr r0, [pc]; bx lr
        assert!(is_marked_word_a_literal(Isa::A32, "e59f0000 e12fff1e | e92d4010 e92d4010"));
        assert!(!is_marked_word_a_literal(Isa::A32, "e59f0000 e12fff1e e92d4010 | e92d4010"));
        assert!(is_marked_word_a_literal(Isa::Thumb, "4800 4770 | b510 b510 b510 b510"));
        assert!(!is_marked_word_a_literal(Isa::Thumb, "4800 4770 b510 b510 | b510 b510"));
    }
}
