//! Follows one path after another through a function, and compares each with the rows so far.

use core::mem;

use unwind_core::{Arch, Architecture};

use super::entry::Standing;
use super::guide::Guide;
use super::progress::Tracer;
use super::rows::{Doubt, Full, Row, at_or_after};
use super::trail::Ending;
use crate::heuristics::pushed_arguments::Arguments;
use crate::isa::effect::{ALWAYS, Effect, Flow, Instruction};
use crate::machine::shape::Shape;
use crate::machine::value::number;

/// Why the analysis of a function has stopped before its end.
pub(super) enum Halt {
    OverBudget,
    Full,
}

impl From<Full> for Halt {
    fn from(_: Full) -> Self {
        Self::Full
    }
}

impl<G: Guide> Tracer<'_, G> {
    /// Goes on until every path has been followed, or the entry has turned out to be none.
    pub(super) fn run<A: Arch>(&mut self) -> Result<(), Halt> {
        let mut instruction = Instruction::new(0);
        while self.now.path.is_running || self.begin_next_path::<A>() {
            let Some(left) = self.now.instructions_left.checked_sub(1) else {
                self.now.evidence.is_open = true;
                return Ok(self.end_path(Ending::Unconfirmed)?);
            };
            if !self.guide.try_spend(1) {
                return Err(Halt::OverBudget);
            }
            self.now.instructions_left = left;
            if let Some(ending) = self.step::<A>(&mut instruction)? {
                self.end_or_back_up(ending)?;
            }
        }
        Ok(())
    }

    fn begin_next_path<A: Arch>(&mut self) -> bool {
        let (evidence, source) = (&self.now.evidence, self.now.entry.source);
        let is_hopeless = evidence.pops_too_much || evidence.is_like_data();
        if is_hopeless && evidence.standing(source) == Standing::Refuted {
            return false;
        }
        match self.now.trail.take_branch() {
            Some(branch) => {
                self.begin_branch(branch);
                true
            }
            None => self.begin_trial_in_gap::<A>(),
        }
    }

    /// A path whose end shows nothing goes on along its last branch.
    fn end_or_back_up(&mut self, ending: Ending) -> Result<(), Full> {
        let path = self.now.path;
        let shows_nothing = match ending {
            Ending::Confirmed(left) => left.is_guess(),
            ending => ending == Ending::Unconfirmed,
        };
        let has_abandoned =
            path.arguments == Arguments::Abandoned && self.now.trail.has_doubtful_call();
        if !shows_nothing || has_abandoned {
            return self.end_path(if shows_nothing { Ending::Refuted } else { ending });
        }
        self.now.trail.end_piece(self.offset_of(path.at.address));
        let Some(branch) = self.now.trail.back_up(self.store)? else {
            return self.end_path(ending);
        };
        self.begin_branch(branch);
        self.now.path.is_trial = path.is_trial;
        Ok(())
    }

    fn end_path(&mut self, ending: Ending) -> Result<(), Full> {
        let end = self.offset_of(self.now.path.at.address);
        let (path, trail) = (&mut self.now.path, &mut self.now.trail);
        path.is_running = false;
        trail.end_piece(end);
        if !self.now.gaps.has_begun {
            self.now.evidence.confirmed_paths += u32::from(matches!(ending, Ending::Confirmed(_)));
            self.now.evidence.refuted_paths += u32::from(ending == Ending::Refuted);
        }
        if matches!(ending, Ending::Refuted | Ending::RefutedAfterCall) {
            // Even a proved path may have run through literals, and taken one for a branch.
            let has_wrong_start = match path.is_trial {
                true if ending == Ending::Refuted => !trail.has_doubtful_call(),
                _ => !trail.has_call() && !path.is_certain,
            };
            if has_wrong_start {
                trail.discard();
                return Ok(());
            }
            self.now.evidence.is_inconsistent |= !trail.has_call();
        }
        trail.commit(ending, self.store)
    }

    /// Turns the path so far into rows, and lets it go on.
    fn commit_so_far(&mut self, ending: Ending) -> Result<(), Full> {
        self.end_path(ending)?;
        let path = &mut self.now.path;
        if let Ending::Confirmed(left) = ending {
            path.doubt = path.doubt.confirmed(left);
        }
        (path.is_running, path.is_trial) = (true, false);
        self.now.tracker.has_changed = true;
        Ok(())
    }

    #[inline]
    fn step<A: Arch>(&mut self, instruction: &mut Instruction) -> Result<Option<Ending>, Full> {
        if self.now.path.at.address >= self.now.path.clear_until
            && let ending @ Some(_) = self.arrive::<A>()?
        {
            return Ok(ending);
        }
        if self.now.tracker.has_changed
            && let ending @ Some(_) = self.begin_piece::<A>()?
        {
            return Ok(ending);
        }
        let at = self.now.path.at;
        if !self.reader.decode_into(at.isa, at.address, instruction) {
            self.now.evidence.is_open = true;
            return Ok(Some(if self.now.trail.has_call() {
                self.refuted()
            } else {
                Ending::Unconfirmed
            }));
        }
        let condition = self.now.path.at.advance(instruction);
        if at.isa.is_arm() && (condition != ALWAYS || self.now.path.condition.is_some()) {
            return self.run_conditionally::<A>(at.address, instruction, condition);
        }
        self.run_instruction::<A>(at.address, instruction)
    }

    #[inline]
    fn run_instruction<A: Arch>(
        &mut self,
        address: u64,
        instruction: &Instruction,
    ) -> Result<Option<Ending>, Full> {
        let (path, tracker) = (&mut self.now.path, &mut self.now.tracker);
        if instruction.repeats_from != 0 && tracker.shape.essentials().sp.counts_from_entry() {
            self.repeat_probe_loop::<A>(address.wrapping_sub(instruction.repeats_from.into()));
            return Ok(None);
        }
        if A::CALL_PUSHES_RETURN_ADDRESS {
            // A prologue may also push any register, just to align the stack.
            let aligns = || {
                tracker.shape.has_no_locals() && !tracker.shape.fits_a_call::<A>(self.reader.abi())
            };
            path.arguments =
                path.arguments.after::<A>(instruction, |from| tracker.is_unsaved(from) || aligns());
        }
        tracker.run::<A>(instruction);
        if A::LR.is_some() && tracker.has_strayed {
            let is_last_call_to_blame = tracker.has_dead_link::<A>() || path.follows_call;
            return Ok(Some(if is_last_call_to_blame {
                Ending::RefutedAfterCall
            } else {
                Ending::Refuted
            }));
        }
        path.follows_call &= instruction.is_padding;
        match instruction.flow {
            Flow::Next => Ok(None),
            Flow::Call(_) => self.call::<A>(address),
            flow => self.leave::<A>(address, flow),
        }
    }

    /// A loop of stack probes moves SP in each round, so it is followed again without that.
    #[cold]
    fn repeat_probe_loop<A: Arch>(&mut self, first: u64) {
        self.now.trail.end_piece(self.offset_of(self.now.path.at.address));
        self.now.path.at.address = first;
        self.now.tracker.lose_sp::<A>();
    }

    /// The shape or the doubt may have changed before the present instruction.
    fn begin_piece<A: Arch>(&mut self) -> Result<Option<Ending>, Full> {
        let shape = self.now.tracker.shape;
        // On i686, the arguments of a call look like a prologue until one word too many is dropped.
        let drops_return_address = A::ID == Architecture::I686 && !shape.is_usable::<A>();
        let excess = shape.sp.above(Shape::caller_sp::<A>());
        if excess.is_some_and(|excess| excess > 0 || (excess == 0 && drops_return_address)) {
            return Ok(Some(self.popped_too_much()));
        }
        if !shape.is_usable::<A>() {
            self.now.evidence.is_open = true;
            self.skip_rest_of_trial();
            return Ok(Some(Ending::Unconfirmed));
        }
        if self.now.trail.is_nearly_full() {
            self.commit_so_far(Ending::Unconfirmed)?;
        }
        let (path, essentials) = (&self.now.path, shape.essentials());
        // A sample does not say whether a conditional instruction has moved SP.
        let is_ambiguous =
            path.condition.is_some() && !self.now.conditional.shape.has_same_caller::<A>(&shape);
        let doubt = if is_ambiguous { path.doubt.max(Doubt::GUESS) } else { path.doubt };
        let id = match self.now.trail.current() {
            Some(piece) if *self.store.shape(piece.shape) == essentials => piece.shape,
            _ => self.store.id_of(&essentials)?,
        };
        self.now.trail.begin_piece(self.offset_of(path.at.address), id, doubt);
        self.now.path.shape = (essentials == shape).then_some(id);
        self.now.tracker.has_changed = false;
        Ok(None)
    }

    /// The path has come to an address at which others may have been before.
    fn arrive<A: Arch>(&mut self) -> Result<Option<Ending>, Full> {
        let path = self.now.path;
        let (address, offset) = (path.at.address, self.offset_of(path.at.address));
        // Code that steps over the start of an instruction is probably data.
        if path.clear_until != 0 && address > path.clear_until && path.doubt.is_guess() {
            return Ok(Some(self.refuted()));
        }
        let own = self.now.trail.piece_at_or_after(offset).copied();
        if let Some(piece) = own.filter(|piece| piece.holds(offset)) {
            // A loop that changes the shape is looked at once the path has become rows.
            if *self.store.shape(piece.shape) != self.now.tracker.shape.essentials() {
                self.now.trail.end_piece(offset);
                self.add_branch(address, path.doubt)?;
            }
            return Ok(Some(Ending::Unconfirmed));
        }
        let next_row = match at_or_after(self.store.open_rows(), offset).copied() {
            Some(row) if row.holds(offset) => match self.meet::<A>(&row) {
                None => row.end,
                ending => return Ok(ending),
            },
            row => row.map_or(u32::MAX, |row| row.start),
        };
        let next = next_row.min(own.map_or(u32::MAX, |piece| piece.start));
        self.now.path.clear_until = self.address_of(next);
        Ok(None)
    }

    /// Ends the path in a row, unless it knows better than the row and should replace it.
    fn meet<A: Arch>(&mut self, row: &Row) -> Option<Ending> {
        let (path, known) = (&self.now.path, self.store.shape(row.shape));
        let shared = self.now.tracker.shape.shared_with(known);
        let mut agrees = shared == *known || shared.has_same_rule::<A>(known);
        if !agrees && shared.by_frame_pointer().has_same_rule::<A>(&known.by_frame_pointer()) {
            (agrees, self.now.evidence.has_dynamic_frame) = (true, true);
        }
        match agrees {
            true if row.doubt.is_guess() && path.doubt < row.doubt => return None,
            true => return Some(Ending::Confirmed(row.doubt)),
            false if path.doubt < row.doubt => return None,
            // The shape that is tried in a gap may have other registers saved than the true one.
            false if path.is_trial && shared.has_same_caller::<A>(known) => {
                return Some(Ending::Confirmed(row.doubt));
            }
            // Which registers are saved can differ only if the call never returns.
            false if path.follows_call && shared.has_same_caller::<A>(known) => {}
            // Both are right, as when one has overwritten a copy of SP. What they share must do.
            false if !path.doubt.is_guess() && shared.is_usable::<A>() => {
                (self.now.tracker.shape, self.now.tracker.has_changed) = (shared, true);
                return None;
            }
            false => {}
        }
        Some(self.refuted())
    }

    /// ARM's conditional instructions come in runs, as in `addeq sp, #8; bxeq lr`. The frame is
    /// followed both ways until one of them leaves, or the run ends.
    fn run_conditionally<A: Arch>(
        &mut self,
        address: u64,
        instruction: &Instruction,
        condition: u8,
    ) -> Result<Option<Ending>, Full> {
        let now = &mut *self.now;
        match now.path.condition {
            Some(_) if instruction.if_then != 0 => return Ok(None),
            Some(held) if held >> 1 != condition >> 1 => {
                let shared = now.tracker.shape.shared_with(&now.conditional.shape);
                now.tracker.start(&shared);
                now.path.condition = None;
                if !shared.is_usable::<A>() {
                    (now.path.at.address, now.evidence.is_open) = (address, true);
                    return Ok(Some(Ending::Unconfirmed));
                }
                if condition == ALWAYS {
                    return self.run_instruction::<A>(address, instruction);
                }
            }
            Some(held) if held != condition => mem::swap(&mut now.tracker, &mut now.conditional),
            _ => {}
        }
        let sp = number(A::SP);
        let reads_stack = |effect: &Effect| matches!(*effect, Effect::Load { base, .. } | Effect::LoadMany { base, .. } if base == sp);
        match instruction.flow {
            _ if now.path.condition.is_some() => {}
            Flow::Jump(target) => return self.leave::<A>(address, Flow::Branch(target)),
            Flow::Next | Flow::Syscall
                if instruction.written() >> sp & 1 == 0
                    && !instruction.effects.iter().any(reads_stack) =>
            {
                now.tracker.clobber::<A>(instruction.written() as u32);
                return Ok(None);
            }
            _ => now.conditional = now.tracker,
        }
        now.conditional.run::<A>(instruction);
        now.tracker.has_changed = true;
        now.path.condition = Some(condition);
        match instruction.flow {
            Flow::Next | Flow::Syscall => Ok(None),
            Flow::Call(_) => {
                now.conditional.return_from_call::<A>(false);
                Ok(None)
            }
            flow => self.leave_conditionally::<A>(address, flow),
        }
    }

    /// Lets the conditional way leave, and the other one go on.
    fn leave_conditionally<A: Arch>(
        &mut self,
        address: u64,
        flow: Flow,
    ) -> Result<Option<Ending>, Full> {
        let flow = if let Flow::Jump(target) = flow { Flow::Branch(target) } else { flow };
        let now = &mut *self.now;
        mem::swap(&mut now.tracker, &mut now.conditional);
        (now.path.condition, now.tracker.has_changed) = (None, true);
        let ending = self.leave::<A>(address, flow);
        mem::swap(&mut self.now.tracker, &mut self.now.conditional);
        match ending? {
            // The last piece stays a guess if it is ambiguous.
            Some(ending @ Ending::Confirmed(_)) => self.commit_so_far(ending)?,
            ending @ Some(Ending::Refuted | Ending::RefutedAfterCall) => return Ok(ending),
            Some(Ending::Unconfirmed) | None => {}
        }
        Ok(None)
    }
}
