//! Jump tables that lie in ARM code, just after their jump.

use crate::isa::effect::{Flow, InlineTable};
use crate::isa::{Isa, Position, Reader};

const MAX_CASES: u64 = 256;
/// A word that leads further than this is not a case, so there is no table.
const MAX_DISTANCE: u64 = 1 << 16;

/// The cases of the table that starts at `after_jump`, or at the next aligned address.
pub(crate) fn targets(
    reader: &Reader<'_>,
    after_jump: Position,
    table: InlineTable,
) -> impl Iterator<Item = u64> {
    let (reader, isa) = (*reader, after_jump.isa);
    let (size, start) = match (table, isa) {
        (InlineTable::Bytes, _) => (1, after_jump.address),
        (InlineTable::Halfwords, _) => (2, after_jump.address),
        (_, Isa::Thumb) => (4, after_jump.address.wrapping_add(3) & !3),
        // An A32 jump that reads the PC leaves room for a branch to the default case.
        _ if leaves_room(&reader, after_jump.address, table) => {
            (4, after_jump.address.wrapping_add(4))
        }
        _ => (4, after_jump.address),
    };
    // Nothing says how long a table is, but it ends before the first case that follows it.
    let mut end = u64::MAX;
    (0..MAX_CASES).map_while(move |index| {
        let entry = start.checked_add(index * size).filter(|&entry| entry < end)?;
        let target = match table {
            InlineTable::Bytes => {
                start.checked_add(2 * u64::from(*reader.bytes_from(entry).first()?))?
            }
            InlineTable::Halfwords => start.checked_add(2 * u64::from(reader.halfword(entry)?))?,
            InlineTable::Words => {
                let word =
                    reader.word(entry).filter(|word| isa == Isa::Thumb || word % 4 == 0)? & !1;
                let candidates = [start.wrapping_add_signed((word as i32).into()), word.into()];
                candidates.into_iter().find(|target| target.abs_diff(start) < MAX_DISTANCE)?
            }
            InlineTable::Branches => match reader.decode(isa, entry)?.flow {
                Flow::Jump(target) => target,
                _ => return (index == 0).then_some(entry),
            },
        };
        if target > entry {
            end = end.min(target);
        }
        (!(start..=entry).contains(&target)).then_some(target)
    })
}

fn leaves_room(reader: &Reader<'_>, after_jump: u64, table: InlineTable) -> bool {
    table == InlineTable::Branches
        || reader.word(after_jump.wrapping_sub(4)).is_some_and(|jump| jump >> 16 & 0xf == 15)
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    #[test]
    fn a_table_ends_at_its_first_case() {
        // tbb [pc, r0]; four distances; three cases
        let listing = Listing::new(Isa::Thumb, "e8df f000 | 0302 0204 4770 4770 4770");
        let (reader, table) = (listing.reader(), listing.mark());
        let distances =
            targets(&reader, table, InlineTable::Bytes).map(|case| case - table.address);
        assert!(distances.eq([4, 6, 8, 4]));
    }
}
