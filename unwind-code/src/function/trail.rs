//! The path that is being followed. It becomes rows only once its end has shown what it is worth.

use arrayvec::ArrayVec;

use super::rows::{Doubt, Full, Row, RowStore, ShapeId, room_for};

const PIECES: usize = 64;
const FORKS: usize = 16;
/// A branch for which there is no room is not followed, and leaves a gap.
const BRANCHES: usize = room_for(1024);

/// A branch that waits to be followed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Branch {
    pub(super) target: u32,
    pub(super) shape: ShapeId,
    pub(super) doubt: Doubt,
    pub(super) is_certain: bool,
}

/// The place on the trail just after an instruction.
#[derive(Clone, Copy, Debug)]
struct Mark {
    /// The piece that holds the instruction, and where that ends.
    piece: u8,
    end: u32,
    /// How many branches were waiting.
    branches: u16,
}

/// The calls that the path has run past, and that may be to blame for a contradiction.
#[derive(Clone, Copy, Debug)]
struct Suspects {
    last_call: Option<Mark>,
    last_doubtful_call: Option<Mark>,
}

impl Suspects {
    const NONE: Self = Self { last_call: None, last_doubtful_call: None };
}

/// How a path ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// At an exit that fits its shape, or in a row that does. The doubt is what is left.
    Confirmed(Doubt),
    /// Where nothing speaks for or against it.
    Unconfirmed,
    /// In a contradiction, right after a call, which therefore never returns.
    RefutedAfterCall,
    /// In a contradiction, for which any of its calls may be to blame.
    Refuted,
}

pub(super) struct Trail {
    pieces: ArrayVec<Row, PIECES>,
    /// The piece that is still growing. Its end is not set.
    current: Option<Row>,
    waiting: ArrayVec<Branch, BRANCHES>,
    /// How many of those are from earlier paths.
    earlier_branches: usize,
    /// Where the newest of the others left the path.
    forks: ArrayVec<(Mark, Suspects), FORKS>,
    suspects: Suspects,
}

impl Trail {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self {
            pieces: ArrayVec::new(),
            current: None,
            waiting: ArrayVec::new(),
            earlier_branches: 0,
            forks: ArrayVec::new(),
            suspects: Suspects::NONE,
        }
    }

    pub(super) fn clear(&mut self) {
        self.waiting.clear();
        self.begin_path();
    }

    fn begin_path(&mut self) {
        self.pieces.clear();
        self.earlier_branches = self.waiting.len();
        self.forks.clear();
        (self.current, self.suspects) = (None, Suspects::NONE);
    }

    /// Takes the newest branch, between two paths.
    pub(super) fn take_branch(&mut self) -> Option<Branch> {
        let branch = self.waiting.pop();
        self.earlier_branches = self.waiting.len();
        branch
    }

    /// Adds a branch of the instruction that ends at `end`, and says whether there was room.
    pub(super) fn add_branch(&mut self, branch: Branch, end: u32) -> bool {
        if self.waiting.is_full() {
            return false;
        }
        // A branch without doubt has nothing to prove about the path before it.
        if branch.doubt == Doubt::NONE || self.current.is_none() {
            self.forks.clear();
        } else {
            if self.forks.is_full() {
                self.forks.pop_at(0);
            }
            let _ = self.forks.try_push((self.mark(end), self.suspects));
        }
        self.waiting.try_push(branch).is_ok()
    }

    /// For a path whose end has shown nothing. It turns what follows the last fork into rows, and
    /// gives that branch, by which the rest may still be proved or refuted.
    pub(super) fn back_up(&mut self, store: &mut RowStore) -> Result<Option<Branch>, Full> {
        let Some((fork, suspects)) = self.forks.pop() else { return Ok(None) };
        for (index, piece) in self.pieces.iter().enumerate().skip(fork.piece.into()) {
            let start = if index == fork.piece.into() { fork.end } else { piece.start };
            store.paint(Row { start, ..*piece })?;
        }
        let branch = self.waiting.get(usize::from(fork.branches)).copied();
        let next =
            self.pieces.iter().skip(fork.piece.into()).find(|piece| piece.holds(fork.end)).copied();
        self.cut_back_to(Some(fork));
        self.suspects = suspects;
        // If the rest is proved, so is the way not taken, and it is then followed once more.
        if let Some((branch, next)) = branch.zip(next)
            && branch.doubt.is_guess()
            && store.shape(branch.shape).essentials() == *store.shape(next.shape)
        {
            let _ = self.waiting.try_push(Branch { target: fork.end, ..branch });
        }
        Ok(branch)
    }

    fn mark(&self, end: u32) -> Mark {
        Mark { piece: self.pieces.len() as u8, end, branches: self.waiting.len() as u16 }
    }

    pub(super) fn current(&self) -> Option<&Row> {
        self.current.as_ref()
    }

    /// Whether the next instruction might not fit. One instruction ends at most two pieces.
    pub(super) fn is_nearly_full(&self) -> bool {
        self.pieces.remaining_capacity() < 3
    }

    /// The instructions from `start` on have this shape and doubt.
    pub(super) fn begin_piece(&mut self, start: u32, shape: ShapeId, doubt: Doubt) {
        if self.current.is_none_or(|piece| (piece.shape, piece.doubt) != (shape, doubt)) {
            self.end_piece(start);
            self.current = Some(Row { start, end: start, shape, doubt });
        }
    }

    pub(super) fn end_piece(&mut self, end: u32) {
        if let Some(piece) = self.current.take() {
            let _ = self.pieces.try_push(Row { end, ..piece });
        }
    }

    /// The lowest finished piece that ends after `offset`.
    pub(super) fn piece_at_or_after(&self, offset: u32) -> Option<&Row> {
        self.pieces.iter().filter(|piece| piece.end > offset).min_by_key(|piece| piece.start)
    }

    pub(super) fn mark_call(&mut self, return_address: u32, is_doubtful: bool) {
        self.suspects.last_call = Some(self.mark(return_address));
        if is_doubtful {
            self.suspects.last_doubtful_call = self.suspects.last_call;
        }
    }

    pub(super) fn has_call(&self) -> bool {
        self.suspects.last_call.is_some()
    }

    pub(super) fn has_doubtful_call(&self) -> bool {
        self.suspects.last_doubtful_call.is_some()
    }

    /// Forgets the path and its branches.
    pub(super) fn discard(&mut self) {
        self.waiting.truncate(self.earlier_branches);
        self.begin_path();
    }

    /// Turns the finished pieces into rows.
    pub(super) fn commit(&mut self, ending: Ending, store: &mut RowStore) -> Result<(), Full> {
        match (ending, self.suspects.last_doubtful_call) {
            (Ending::Confirmed(left), _) => self.change_doubts(|doubt| doubt.confirmed(left)),
            (Ending::Unconfirmed, _) => {}
            (Ending::RefutedAfterCall, _) => self.cut_back_to(self.suspects.last_call),
            (Ending::Refuted, Some(doubtful)) => self.cut_back_to(Some(doubtful)),
            (Ending::Refuted, None) => {
                // The last call is only the likeliest to blame.
                self.cut_back_to(self.suspects.last_call);
                self.turn_into_guess();
            }
        }
        let painted = self.pieces.iter().try_for_each(|&piece| store.paint(piece));
        self.begin_path();
        painted
    }

    /// Makes a guess of all that rests on a call that returns.
    pub(super) fn turn_into_guess(&mut self) {
        self.change_doubts(|doubt| if doubt == Doubt::SLIGHT { Doubt::GUESS } else { doubt });
    }

    fn cut_back_to(&mut self, mark: Option<Mark>) {
        let Some(Mark { piece, end, branches }) = mark else { return };
        self.pieces.truncate(usize::from(piece) + 1);
        self.pieces.get_mut(usize::from(piece)).into_iter().for_each(|piece| piece.end = end);
        self.waiting.truncate(branches.into());
    }

    fn change_doubts(&mut self, change: impl Fn(Doubt) -> Doubt) {
        let branches = self.waiting.iter_mut().skip(self.earlier_branches);
        let pieces = self.pieces.iter_mut().chain(&mut self.current).map(|piece| &mut piece.doubt);
        for doubt in pieces.chain(branches.map(|branch| &mut branch.doubt)) {
            *doubt = change(*doubt);
        }
    }
}
