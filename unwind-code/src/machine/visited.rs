//! The places that paths have been to.

use arrayvec::ArrayVec;

use crate::isa::Position;

const VISITED: usize = 1024;

/// A set of positions that forgets when it is crowded. The budget then ends the search.
pub(crate) struct Visited {
    /// Empty until the first search, which many workspaces never see.
    keys: ArrayVec<u32, VISITED>,
    /// A bit for each key that is in use. Clearing these is cheaper than clearing the keys.
    used: [u64; VISITED / 64],
}

impl Visited {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { keys: ArrayVec::new(), used: [0; VISITED / 64] }
    }

    pub(crate) fn clear(&mut self) {
        self.used.fill(0);
        while self.keys.try_push(0).is_ok() {}
    }

    /// Whether a position is new to paths as doubtful as this one.
    pub(crate) fn is_new(&mut self, at: Position, is_doubtful: bool, remember: bool) -> bool {
        let key = (at.address as u32) << 5 | u32::from(at.assumed) << 1 | u32::from(is_doubtful);
        let home = (key.wrapping_mul(0x9e37_79b9) >> 22) as usize;
        for index in (home..home + 8).map(|index| index % VISITED) {
            let (Some(used), Some(seen)) =
                (self.used.get_mut(index / 64), self.keys.get_mut(index))
            else {
                break;
            };
            if *used >> (index % 64) & 1 == 0 {
                *used |= u64::from(remember) << (index % 64);
                *seen = key;
                break;
            }
            if *seen == key {
                return false;
            }
        }
        true
    }
}
