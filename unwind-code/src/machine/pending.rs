//! The paths that wait to be followed.

use arrayvec::ArrayVec;
use unwind_core::Arch;

use crate::isa::Position;
use crate::machine::path::Path;

const WHOLE_PATHS: usize = 16;
const SPARE_POSITIONS: usize = 256;

/// A cost in the high half and an age in the low one. The lowest rank goes first.
type Rank = u64;
const FREE: Rank = Rank::MAX;

/// A bounded priority queue of paths.
///
/// A state is large, and a big function has hundreds of branches that wait at once. Nearly all
/// of them have the same frame, so those that do not fit are kept as positions with one state.
// In another order, the compiler copies the empty room of `paths` along with the field after it.
#[repr(C)]
pub(crate) struct Pending {
    ranks: [Rank; WHOLE_PATHS],
    shared: Path,
    /// It grows with use, so that a new workspace touches little memory.
    paths: ArrayVec<Path, WHOLE_PATHS>,
    spare: ArrayVec<(Rank, Position), SPARE_POSITIONS>,
    added: u32,
}

impl Pending {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self {
            ranks: [FREE; WHOLE_PATHS],
            shared: Path::BLANK,
            paths: ArrayVec::new(),
            spare: ArrayVec::new(),
            added: 0,
        }
    }

    pub(crate) fn clear(&mut self) {
        self.ranks.fill(FREE);
        self.spare.clear();
        self.added = 0;
    }

    /// Keeps `path`, moved to `at`. Among equal costs, the newest goes first.
    pub(crate) fn add<A: Arch>(&mut self, path: &Path, at: Position, cost: u32) {
        self.added += 1;
        if !self.paths.is_full() {
            let _ = self.paths.try_push(*path);
        }
        let rank = Rank::from(cost) << 32 | Rank::from(!self.added);
        let worst_rank = self.ranks.into_iter().max().unwrap_or(FREE);
        let mut places = self.ranks.iter_mut().zip(&mut self.paths);
        let Some((place, worst)) = places.find(|(rank, _)| **rank == worst_rank) else { return };
        if worst_rank != FREE {
            let (loser, loser_at) =
                if rank < worst_rank { (&*worst, worst.at) } else { (path, at) };
            if self.spare.is_empty() || (self.shared.is_doubtful && !loser.is_doubtful) {
                self.spare.clear();
                self.shared = *loser;
            }
            let has_that_frame = self.shared.state.sp::<A>() == loser.state.sp::<A>()
                || !loser.state.knows_sp::<A>();
            if has_that_frame && self.shared.is_doubtful == loser.is_doubtful {
                let _ = self.spare.try_push((rank.max(worst_rank), loser_at));
            }
        }
        if rank < worst_rank {
            *place = rank;
            *worst = *path;
            worst.at = at;
        }
    }

    /// Moves the best path to `path`, if there is one.
    pub(crate) fn take<A: Arch>(&mut self, path: &mut Path) -> bool {
        let best_rank = self.ranks.into_iter().min().unwrap_or(FREE);
        let best = self
            .ranks
            .iter_mut()
            .zip(&self.paths)
            .find(|(rank, _)| **rank == best_rank && best_rank != FREE);
        // Spare positions ranked below the whole paths of their time, so a scan is seldom needed.
        let spare = if best.as_ref().is_none_or(|(_, best)| best.is_doubtful) {
            self.spare.as_slice()
        } else {
            &[]
        };
        let spare = spare.iter().enumerate().min_by_key(|(_, (rank, _))| *rank);
        if let Some((index, &(_, at))) = spare.filter(|(_, (rank, _))| *rank < best_rank) {
            self.spare.swap_pop(index);
            *path = self.shared;
            path.at = at;
            path.state.forget_scratch::<A>();
        } else if let Some((rank, best)) = best {
            *rank = FREE;
            *path = *best;
        } else {
            return false;
        }
        true
    }
}
