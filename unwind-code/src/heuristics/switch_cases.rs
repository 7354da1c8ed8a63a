//! Some cases of a `switch`, as clang writes it for x86-64 and AArch64.
//!
//! A function may switch before it has a frame, and again after. Its prologue then lies behind one
//! computed jump and its epilogue behind another, so only the cases show which frame a jump has.

use arrayvec::ArrayVec;

use crate::isa::effect::signed;
use crate::isa::{Isa, Reader};

/// clang makes no table for fewer.
const CASES: usize = 4;
/// How far before the jump the address of the table or of its cases may be loaded.
const RUN_UP_BYTES: u64 = 32;

/// Where the computed jump at `jump` can go. It is empty if the code before it has another form.
pub(crate) fn some(reader: &Reader<'_>, isa: Isa, jump: u64) -> ArrayVec<u64, CASES> {
    let before =
        (1..=RUN_UP_BYTES / isa.alignment()).map(|n| jump.wrapping_sub(n * isa.alignment()));
    let mut cases = ArrayVec::new();
    match isa {
        Isa::X86_64 => {
            let table = x86_64_table(reader, before);
            let entry = |table: u64, index| reader.word(table.wrapping_add(4 * index));
            let case =
                |index| Some(table?.wrapping_add_signed((entry(table?, index)? as i32).into()));
            cases.extend((0..CASES as u64).map_while(case));
        }
        Isa::Aarch64 => cases.extend(aarch64_lowest_case(reader, jump, before)),
        _ => {}
    }
    cases
}

/// `lea table(%rip), %base; movslq (%base,%index,4), %to; add %base, %to; jmp *%to`
fn x86_64_table(reader: &Reader<'_>, mut before: impl Iterator<Item = u64>) -> Option<u64> {
    let base = before.find_map(|address| match *reader.bytes_from(address) {
        [rex @ 0x48..=0x4f, 0x63, modrm, sib, ..] if modrm & 0x87 == 4 && sib >> 6 == 2 => {
            Some(rex << 3 & 8 | sib & 7)
        }
        _ => None,
    })?;
    before.find_map(|address| match *reader.bytes_from(address) {
        [rex @ (0x48 | 0x4c), 0x8d, modrm, a, b, c, d, ..]
            if modrm & 0xc7 == 5 && rex << 1 & 8 | modrm >> 3 == base =>
        {
            Some(address.wrapping_add_signed(7 + i64::from(i32::from_le_bytes([a, b, c, d]))))
        }
        _ => None,
    })
}

/// `adr xto, lowest_case; ldrb woffset, [xtable, xindex]; add xto, xto, xoffset, lsl #2; br xto`
fn aarch64_lowest_case(
    reader: &Reader<'_>,
    jump: u64,
    before: impl Iterator<Item = u64>,
) -> Option<u64> {
    let to = reader.word(jump)? >> 5 & 31;
    let mut words = before.map_while(|address| Some((address, reader.word(address)?)));
    words.find(|(_, word)| word & 0xffe0_ffff == 0x8b00_0800 | to << 5 | to)?;
    let (address, adr) = words.find(|(_, word)| word & 0xff00_001f == 0x1000_0000 | to)?;
    Some(address.wrapping_add_signed(4 * i64::from(signed(adr >> 5, 19))))
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    /// The jump is marked.
    fn cases(isa: Isa, listing: &str) -> ArrayVec<u64, CASES> {
        let listing = Listing::new(isa, listing);
        some(&listing.reader(), isa, listing.mark().address)
    }

    #[test]
    fn x86_64_has_a_table_of_distances_from_itself() {
        // The table follows the jump, at 0x1010. It is loaded into rdi, and then into rcx by mistake.
        let rest = "486334b7 4801fe | ffe6 f0ffffff 20000000 f7ffffff 20000000 30000000";
        let found = cases(Isa::X86_64, &std::format!("488d3d09000000 {rest}"));
        assert_eq!(found[..], [0x1000, 0x1030, 0x1007, 0x1030]);
        assert!(cases(Isa::X86_64, &std::format!("488d0d09000000 {rest}")).is_empty());
    }

    #[test]
    fn aarch64_counts_from_its_lowest_case() {
        assert_eq!(cases(Isa::Aarch64, "1000008a 3868692b 8b0b094a | d61f0140")[..], [0x1010]);
        // GCC counts in both directions from a label that need not be a case: add x1, x1, w0, sxtb #2
        assert!(cases(Isa::Aarch64, "38604820 10000061 8b208821 | d61f0020").is_empty());
    }
}
