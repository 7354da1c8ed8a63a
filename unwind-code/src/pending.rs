//! The paths that wait to be followed, and the places that have been visited.

use arrayvec::ArrayVec;
use unwind_core::Arch;

use crate::explore::{Path, Position};

const WHOLE_PATHS: usize = 16;
const SPARE_POSITIONS: usize = 256;
const VISITED: usize = 1024;

/// A cost, and then an age: the lowest rank goes first.
type Rank = (u32, u32);

/// A bounded priority queue of paths.
///
/// A state is large, and a big function has hundreds of branches that wait at once. Nearly all
/// of them have the same frame, so those that do not fit are kept as positions with one state.
pub(crate) struct Pending {
    paths: [Path; WHOLE_PATHS],
    /// `None` for a free place.
    ranks: [Option<Rank>; WHOLE_PATHS],
    shared: Path,
    spare: ArrayVec<(Rank, Position), SPARE_POSITIONS>,
    added: u32,
}

impl Pending {
    pub(crate) const fn new() -> Self {
        let paths = [Path::BLANK; WHOLE_PATHS];
        Self {
            paths,
            ranks: [None; WHOLE_PATHS],
            shared: Path::BLANK,
            spare: ArrayVec::new_const(),
            added: 0,
        }
    }

    pub(crate) fn clear(&mut self) {
        self.ranks.fill(None);
        self.spare.clear();
        self.added = 0;
    }

    /// Keeps `path`, moved to `at`. Among equal costs, the newest goes first.
    pub(crate) fn add<A: Arch>(&mut self, path: &Path, at: Position, cost: u32) {
        self.added += 1;
        let rank = (cost, !self.added);
        let worst = self
            .ranks
            .iter_mut()
            .zip(&mut self.paths)
            .max_by_key(|(rank, _)| (rank.is_none(), **rank));
        let Some((worst_rank, worst)) = worst else { return };
        let (loser, loser_at, loser_rank) = match *worst_rank {
            Some(old) if old < rank => (path, at, Some(rank)),
            old => (&*worst, worst.at, old),
        };
        if let Some(loser_rank) = loser_rank {
            if self.spare.is_empty() || (self.shared.is_doubtful && !loser.is_doubtful) {
                self.spare.clear();
                self.shared = *loser;
            }
            if self.shared.state.sp::<A>() == loser.state.sp::<A>() || !loser.state.knows_sp::<A>()
            {
                let is_as_sure = self.shared.is_doubtful == loser.is_doubtful;
                let _ = is_as_sure && self.spare.try_push((loser_rank, loser_at)).is_ok();
            }
        }
        if loser_rank != Some(rank) {
            *worst_rank = Some(rank);
            *worst = *path;
            worst.at = at;
        }
    }

    /// Moves the best path to `path`, if there is one.
    pub(crate) fn take<A: Arch>(&mut self, path: &mut Path) -> bool {
        let whole = self.ranks.iter_mut().zip(&self.paths).filter(|(rank, _)| rank.is_some());
        let whole = whole.min_by_key(|(rank, _)| **rank);
        // Spare positions ranked below the whole paths of their time, so a scan is seldom needed.
        let is_worth_a_scan = whole.as_ref().is_none_or(|(_, best)| best.is_doubtful);
        let spare = self
            .spare
            .iter()
            .enumerate()
            .filter(|_| is_worth_a_scan)
            .min_by_key(|(_, (rank, _))| *rank);
        match (whole, spare) {
            (Some((rank, best)), spare)
                if spare.is_none_or(|(_, (spare, _))| *rank < Some(*spare)) =>
            {
                *rank = None;
                *path = *best;
            }
            (_, Some((index, &(_, at)))) => {
                self.spare.swap_pop(index);
                *path = self.shared;
                path.at = at;
                path.state.forget_scratch::<A>();
            }
            _ => return false,
        }
        true
    }
}

/// A set of positions that forgets when it is crowded. The budget then ends the search.
pub(crate) struct Visited {
    keys: [u32; VISITED],
    /// A bit for each key that is in use. Clearing these is cheaper than clearing the keys.
    used: [u64; VISITED / 64],
}

impl Visited {
    pub(crate) const fn new() -> Self {
        Self { keys: [0; VISITED], used: [0; VISITED / 64] }
    }

    pub(crate) fn clear(&mut self) {
        self.used.fill(0);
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
