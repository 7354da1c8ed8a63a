//! Jumps and returns: where a path goes next, or what its way out of the function proves.

use unwind_core::Arch;

use super::entry::{Popped, Source, Standing};
use super::guide::Guide;
use super::progress::Tracer;
use super::rows::{Doubt, Full};
use super::trail::Ending;
use crate::heuristics::literal_pools::is_literal;
use crate::heuristics::{jump_tables, run_up};
use crate::isa::effect::{Flow, InlineTable};
use crate::machine::shape::Shape;
use crate::machine::value::number;
use crate::os;

impl<G: Guide> Tracer<'_, G> {
    /// The path has run the instruction at `address`, which may not go on to the next.
    pub(super) fn leave<A: Arch>(
        &mut self,
        address: u64,
        flow: Flow,
    ) -> Result<Option<Ending>, Full> {
        let ending = match flow {
            Flow::Next | Flow::Call(_) => return Ok(None),
            Flow::Branch(target) => {
                if self.tail_call::<A>(target).is_none() {
                    self.add_branch(target, self.now.path.doubt)?;
                }
                return Ok(None);
            }
            Flow::Jump(target) => {
                return Ok(self.tail_call::<A>(target).or_else(|| self.jump(target)));
            }
            Flow::Syscall => match self.now.tracker.constant::<A>(number(A::PC)) {
                Some(call) if os::system_call_never_returns::<A>(self.reader.abi(), call) => {
                    Ending::Unconfirmed
                }
                _ => return Ok(None),
            },
            Flow::Stop => Ending::Unconfirmed,
            Flow::JumpToA32(_) => self.open_end(),
            Flow::Return => self.return_to_caller::<A>(),
            Flow::Indirect | Flow::Stub if self.now.tracker.is_returning::<A>() => {
                self.return_to_caller::<A>()
            }
            Flow::Indirect | Flow::Stub => self.computed_jump::<A>(address, flow)?,
            Flow::Table(table) => self.switch(table)?,
        };
        Ok(Some(ending))
    }

    pub(super) fn refuted(&self) -> Ending {
        if self.now.path.follows_call { Ending::RefutedAfterCall } else { Ending::Refuted }
    }

    pub(super) fn popped_too_much(&mut self) -> Ending {
        self.now.evidence.may_pop_too_much |= !self.now.path.is_trial;
        self.now.evidence.pops_too_much |= !self.now.path.doubt.is_guess();
        self.refuted()
    }

    fn open_end(&mut self) -> Ending {
        self.now.evidence.is_open = true;
        Ending::Unconfirmed
    }

    fn balanced_exit(&mut self) -> Ending {
        if self.now.tracker.has_skipped_a_restore && self.now.path.doubt.is_guess() {
            return Ending::Refuted;
        }
        self.now.evidence.may_have_balanced_exit = true;
        self.now.evidence.has_balanced_exit |=
            !self.now.path.doubt.is_guess() && !self.now.gaps.has_begun;
        Ending::Confirmed(Doubt::NONE)
    }

    fn jump(&mut self, target: u64) -> Option<Ending> {
        if !self.reader.holds(target) {
            return Some(self.open_end());
        }
        self.now.trail.end_piece(self.offset_of(self.now.path.at.address));
        (self.now.path.at.address, self.now.path.clear_until) = (target, 0);
        self.now.tracker.has_changed = true;
        self.look_up_bounds(target);
        None
    }

    /// How the path ends, if a jump to `target` leaves the function.
    ///
    /// A cold part that is taken for a function seems to have no frame when it jumps back. So in
    /// doubt the jump is followed, and the code there shows whether the entry is one.
    fn tail_call<A: Arch>(&mut self, target: u64) -> Option<Ending> {
        let (tracker, entry) = (&self.now.tracker, self.now.entry);
        if !tracker.shape.is_frameless::<A>() || entry.bounds().contains(&target) {
            return None;
        }
        let starts_function = || {
            let function = || self.guide.code().whole_function_at(target);
            self.guide.is_called(target)
                || (entry.source != Source::Search
                    && function().is_some_and(|it| it.start == target))
        };
        let is_finished = !entry.bounds().is_empty()
            && self.now.evidence.standing(entry.source) == Standing::Proved;
        let ending = match tracker.has_closed_frame() || starts_function() {
            true => self.balanced_exit(),
            false if is_finished => Ending::Confirmed(Doubt::SLIGHT),
            false => return None,
        };
        self.now.evidence.add_tail_call(target);
        Some(ending)
    }

    fn return_to_caller<A: Arch>(&mut self) -> Ending {
        let tracker = &self.now.tracker;
        let popped = match tracker.shape.sp.above(Shape::caller_sp::<A>()) {
            None if !tracker.is_returning::<A>() => return self.open_end(),
            None => Popped::Always(0),
            Some(0) if tracker.is_returning::<A>() => Popped::Always(0),
            Some(bytes @ 1..) if tracker.is_returning::<A>() && A::CALL_PUSHES_RETURN_ADDRESS => {
                Popped::Always(bytes)
            }
            Some(1..) => return self.popped_too_much(),
            // Only a function that saves nothing can return with a dead link register.
            Some(_) if tracker.has_dead_link::<A>() && !tracker.is_returning::<A>() => {
                return Ending::RefutedAfterCall;
            }
            Some(_) => return self.refuted(),
        };
        let ending = self.balanced_exit();
        if ending != Ending::Refuted {
            self.now.evidence.add_return(popped);
        }
        ending
    }

    fn computed_jump<A: Arch>(&mut self, address: u64, flow: Flow) -> Result<Ending, Full> {
        let (tracker, isa) = (&self.now.tracker, self.now.entry.isa);
        let follows_lookup = || run_up::before(self.reader, isa, address).has_lookup;
        let is_tail_call = flow == Flow::Stub && (isa.pushes_arguments() || !follows_lookup());
        if tracker.shape.is_frameless::<A>() && (is_tail_call || tracker.has_closed_frame()) {
            self.now.evidence.is_open = true;
            return Ok(self.balanced_exit());
        }
        if tracker.shape.sp.above(Shape::caller_sp::<A>()).is_some_and(|excess| excess > 0) {
            return Ok(self.popped_too_much());
        }
        if is_tail_call && (isa.pushes_arguments() || self.now.path.doubt != Doubt::NONE) {
            return Ok(self.refuted());
        }
        let is_load_from_table = || self.reader.decode(isa, address).is_some_and(|it| it.is_lookup);
        let is_switch = || follows_lookup() || is_load_from_table();
        if isa.is_arm() && is_switch() {
            return self.switch(InlineTable::Words);
        }
        // What follows the function is then more likely a thunk than a case.
        if self.now.path.is_trial && !self.now.gaps.is_own && !is_switch() {
            return Ok(Ending::Refuted);
        }
        self.dispatch()
    }

    /// The path ends at a jump whose targets are not known. They will be among the gaps.
    fn dispatch(&mut self) -> Result<Ending, Full> {
        let (shape, path) = (self.shape_id()?, self.now.path);
        self.now.evidence.is_open = true;
        // Data would hardly pass for a case that ends in the same kind of jump that leads to it.
        if path.is_trial && self.now.gaps.is_own && self.now.candidates.is_only_dispatch(shape) {
            return Ok(Ending::Confirmed(Doubt::SLIGHT));
        }
        if !path.doubt.is_guess() || self.now.candidates.lacks_dispatch() {
            self.now.candidates.add_dispatch(shape);
        }
        Ok(Ending::Unconfirmed)
    }

    fn switch(&mut self, table: InlineTable) -> Result<Ending, Full> {
        let isa = self.now.entry.isa;
        let mut targets = jump_tables::targets(self.reader, self.now.path.at, table).peekable();
        let is_pool = || is_literal(self.reader, isa, self.now.path.at.address);
        if targets.peek().is_none() || (table == InlineTable::Words && is_pool()) {
            return self.dispatch();
        }
        // Nothing says for certain where the table ends.
        let doubt = self.now.path.doubt.max(Doubt::SLIGHT);
        targets.try_for_each(|target| self.add_branch(target, doubt))?;
        Ok(Ending::Unconfirmed)
    }
}
