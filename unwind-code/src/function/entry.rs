//! Where a function is taken to start, and whether its code bears that out.

use core::ops::Range;

use arrayvec::ArrayVec;

use crate::isa::Isa;

/// How many tail calls of one function are kept.
const TAIL_CALLS: usize = 4;

/// An address at which there is taken to be no frame yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) address: u64,
    pub(crate) isa: Isa,
    pub(crate) source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// A call goes here.
    Call,
    /// A symbol or a table has a function from here to `end`. That may be the cold part of another
    /// one, which starts inside a frame.
    Bounds { end: u64 },
    /// The code looks like a function's start.
    Search,
}

impl Entry {
    pub(crate) fn of_bounds(function: &Range<u64>, isa: Isa) -> Self {
        Self { address: function.start, isa, source: Source::Bounds { end: function.end } }
    }

    /// It is empty if the function's end is not known.
    pub(super) fn bounds(&self) -> Range<u64> {
        match self.source {
            Source::Bounds { end } => self.address..end,
            Source::Call | Source::Search => self.address..self.address,
        }
    }
}

/// How far an entry can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Proved,
    Doubtful,
    Refuted,
}

/// How many bytes of its arguments a function takes off the stack when it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Popped {
    Always(i32),
    Varying,
}

/// What the paths through a function have shown of it as a whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    /// A path has left the function with the frame gone exactly.
    pub(super) has_balanced_exit: bool,
    /// A path has taken more off the stack than it had put there.
    pub(super) pops_too_much: bool,
    /// The same two, for the paths that are guesses.
    pub(super) may_have_balanced_exit: bool,
    pub(super) may_pop_too_much: bool,
    /// There is a call for which the stack is aligned and the return address saved, and one for
    /// which they are not.
    pub(super) has_fitting_call: bool,
    pub(super) has_unfit_call: bool,
    /// At a call, the function has put its return address into a frame of its own making, as only a
    /// prologue does: it has saved the link register, or pointed the frame pointer at its record.
    pub(super) has_linked_frame: bool,
    /// Two paths differ in nothing but SP, and have the same frame pointer.
    pub(super) has_dynamic_frame: bool,
    /// Two paths contradict each other, and no call can be blamed.
    pub(super) is_inconsistent: bool,
    /// How many paths have been confirmed, and how many refuted with no call that is plainly to blame.
    pub(super) confirmed_paths: u32,
    pub(super) refuted_paths: u32,
    /// A path has gone where it could not be followed, and is not among the `tail_calls`.
    pub(crate) is_open: bool,
    pub(crate) tail_calls: ArrayVec<u64, TAIL_CALLS>,
    /// It is `None` until a path returns.
    pub(crate) popped: Option<Popped>,
}

impl Evidence {
    pub(crate) fn standing(&self, source: Source) -> Standing {
        let standing = match source {
            Source::Search if self.is_like_data() => Standing::Refuted,
            _ if self.has_balanced_exit => Standing::Proved,
            Source::Call => Standing::Proved,
            _ if self.pops_too_much => Standing::Refuted,
            Source::Search if self.has_unfit_call => Standing::Refuted,
            _ if self.has_unfit_call => Standing::Doubtful,
            _ if self.has_linked_frame => Standing::Proved,
            _ if self.may_have_balanced_exit && !self.may_pop_too_much => Standing::Proved,
            Source::Bounds { .. } if self.has_fitting_call || self.is_open => Standing::Proved,
            _ => Standing::Doubtful,
        };
        // A path that takes literals for branches may spread over a whole library.
        let has_run_wild = self.pops_too_much && self.refuted_paths >= 8;
        match standing {
            Standing::Proved if self.is_inconsistent || has_run_wild => Standing::Doubtful,
            _ => standing,
        }
    }

    /// Data, or code in the other instruction set, branches all over the place. It finds some exit
    /// that fits, but many that do not.
    pub(crate) fn is_like_data(&self) -> bool {
        let is_often_refuted =
            self.refuted_paths >= 4 && self.refuted_paths > 2 * self.confirmed_paths;
        is_often_refuted || (self.pops_too_much && self.refuted_paths >= self.confirmed_paths)
    }

    pub(crate) fn never_returns(&self) -> bool {
        self.popped.is_none()
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn makes_proper_calls(&self) -> bool {
        self.has_fitting_call && !self.has_unfit_call
    }

    pub(super) fn add_return(&mut self, popped: Popped) {
        let is_as_before = self.popped.is_none_or(|before| before == popped);
        self.popped = Some(if is_as_before { popped } else { Popped::Varying });
    }

    pub(super) fn add_tail_call(&mut self, target: u64) {
        self.is_open |=
            !self.tail_calls.contains(&target) && self.tail_calls.try_push(target).is_err();
    }
}
