//! Code that a program has moved onto huge pages.
//!
//! To spare the processor's TLB, some programs map anonymous huge pages over the middle of their
//! own code, and copy the code back in. The kernel then reports anonymous memory there, although
//! the module's tables and symbols still hold.

use std::ops::Range;

use super::mapping::Backing;
use super::range_map::RangeMap;

/// The smallest huge page of the usual configurations. The larger ones are multiples of it.
const HUGE_PAGE: u64 = 2 << 20;

/// The module's code that the new anonymous memory in `range` is taken to be a copy of.
///
/// The range must be whole huge pages within one segment. It may have been unmapped first, or have
/// been data while the code was copied, so what is left of the segment on either side counts too.
pub(super) fn moved_code<'a>(
    code: &'a RangeMap<Backing>,
    range: &Range<u64>,
) -> Option<&'a Backing> {
    if !(range.start | range.end).is_multiple_of(HUGE_PAGE) {
        return None;
    }
    let nearest = code.entries_from(range.start).take(1).chain(code.entry_before(range.start));
    nearest.map(|(_, backing)| backing).find(|Backing { module, extent, .. }| {
        module.is_some() && extent.start <= range.start && range.end <= extent.end
    })
}
