//! A walk's state, and the general step, which can take any answer of any unwinder.

use core::fmt;

use crate::cache::table::EntryRef;
use crate::unwinder::context::Context;
use crate::unwinder::cursor::{Cursor, MAX_FRAMES};
use crate::walk::checkpoint::{Checkpoint, RegisterFile};
use crate::{
    Answer, Arch, Cause, CodeMap, Frame, FrameKind, Memory, Method, Note, Registers, Step, Stop,
    Unwinder, WalkOptions, Workspace,
};

/// One walk up one stack: an iterator over its frames, youngest first.
///
/// The first frame is the one that the registers describe, whatever its address. Every later one
/// has been checked: its address is code, and its SP is no lower than its callee's and within the
/// stack, unless a signal frame or a declared switch lies between them. An interrupted frame may
/// also be at an address that the code map [knows to be unmapped](CodeMap::is_unmapped).
///
/// A walk yields at most 2²⁰ frames, and crosses at most 128 signal frames and stack switches.
pub struct Walk<'a, A: Arch, U: Unwinder<A> + ?Sized, M: Memory> {
    pub(super) unwinder: &'a U,
    pub(super) scratch: &'a mut U::Scratch,
    pub(super) memory: &'a M,
    pub(super) context: Context<'a>,
    pub(super) registers: &'a mut RegisterFile<A>,
    pub(super) checkpoint: Checkpoint<'a, A>,
    /// The last frame found.
    pub(super) at: Cursor,
    /// The cache's entry for `at`, while the iterator may take its quick step. Whatever else moves
    /// the walk, changes its options or adds to the cache must clear it.
    pub(super) quick_entry: Option<EntryRef<'a>>,
    pub(super) has_started: bool,
    pub(super) has_gap: bool,
    pub(super) stop: Option<Stop>,
}

/// Why a frame has no caller to go on to.
pub(super) enum End {
    Root,
    Lost(Cause),
    /// The step must be made again, with all registers.
    LacksRegister,
    /// There is no room for another frame.
    Full,
}

impl<A: Arch> Step<'_, A> {
    /// Caches what may be cached, and gives the frame that a checked answer leads to.
    #[inline]
    fn finish(&self, answer: Answer) -> Result<Cursor, End> {
        if let Some(answer) = &self.cacheable
            && self.context.is_code(self.at)
        {
            self.context.cache.insert::<A>(self.at, answer, self.checks_direct_calls);
        }
        match answer {
            _ if self.lacked_register() => Err(End::LacksRegister),
            Answer::Rule(_) | Answer::Caller(_) if self.next.depth >= MAX_FRAMES => Err(End::Full),
            Answer::Rule(_) | Answer::Caller(_) => Ok(self.next),
            Answer::Root => Err(End::Root),
            Answer::NotMine => Err(End::Lost(Cause::NoUnwindInfo)),
            Answer::Failed(cause) => Err(End::Lost(cause)),
        }
    }
}

impl<'a, A: Arch, U: Unwinder<A> + ?Sized, M: Memory> Walk<'a, A, U, M> {
    /// A walk from `registers` up the stack in `memory`.
    #[inline(always)]
    pub fn new(
        unwinder: &'a U,
        code: &'a dyn CodeMap,
        memory: &'a M,
        registers: &'a Registers<A>,
        workspace: &'a mut Workspace<A, U::Scratch>,
    ) -> Self {
        let (cache, records) =
            workspace.owners.open::<A>(&mut workspace.store, code, unwinder.cache_key());
        let at = Cursor::start(registers, memory);
        let signature = if A::SIGNS_RETURN_ADDRESSES { code.pointer_auth_mask() } else { None };
        let options =
            WalkOptions { address_mask: signature.map(|bits| !bits), ..WalkOptions::new() };
        Self {
            unwinder,
            scratch: &mut workspace.scratch,
            memory,
            context: Context { code, cache, records, options, spent: 0.into() },
            registers: &mut workspace.registers,
            checkpoint: Checkpoint::First(registers),
            at,
            quick_entry: None,
            has_started: false,
            has_gap: false,
            stop: None,
        }
    }

    /// This walk, with other options than the defaults.
    #[inline]
    #[must_use]
    pub fn with_options(mut self, options: WalkOptions<'a>) -> Self {
        self.context.set_options(options);
        self.quick_entry = None;
        self
    }

    /// Why the walk ended, once it has.
    #[inline]
    pub fn stop(&self) -> Option<Stop> {
        self.stop
    }

    /// All that can be recovered of the registers of the frame that was yielded last.
    ///
    /// This asks the unwinders again about each frame since the last call, without the cache.
    pub fn registers(&mut self) -> &Registers<A> {
        self.recover_registers();
        self.checkpoint.initial_registers().unwrap_or(&self.registers.full)
    }

    /// The unchecked answer about the first frame, and whether it depends on the sample.
    pub(super) fn suppose_first_step(&mut self) -> (Answer, bool) {
        let mut step = self.registers.step(&self.context, self.memory, &self.at, &self.checkpoint);
        step.is_supposed = true;
        let answer = step.ask(|step| self.unwinder.step(step, self.scratch));
        (answer, step.depends_on_sample())
    }

    /// Does what the fast walk could not. Says how many frames it put in `slot`: one or none.
    #[inline(never)]
    pub(super) fn take_general_step(
        &mut self,
        lacks_rule: bool,
        slot: Option<&mut Frame>,
    ) -> usize {
        let last = self.at;
        let outcome = if lacks_rule { self.cache_rule() } else { Some(self.step()) };
        match (outcome.map(|outcome| self.conclude(outcome)), slot) {
            (None, _) => {}
            (Some(Err(stop)), _) => self.stop = Some(stop),
            (Some(Ok(_)), _) if self.context.options.skip > 0 => self.context.options.skip -= 1,
            (Some(Ok(_)), None) => self.overflow(last),
            (Some(Ok(frame)), Some(slot)) => {
                *slot = frame;
                return 1;
            }
        }
        0
    }

    /// LR, while the walk is still at an interrupted first frame.
    #[inline(always)]
    pub(super) fn link_of_first_frame(&self) -> Option<u64> {
        let is_first = self.at.depth == 0 && self.at.kind == FrameKind::Instruction;
        self.checkpoint.initial_registers()?.get(A::LR.filter(|_| is_first)?)
    }

    #[inline]
    pub(super) fn stop_at_root(&self) -> Stop {
        if self.has_gap { Stop::RootAfterGap } else { Stop::Complete }
    }

    /// Ends the walk at `last`, as there is no room for its caller. That one's rule is cached all
    /// the same, since that is how the next walk knows that it is code.
    #[cold]
    fn overflow(&mut self, last: Cursor) {
        if self.context.cache.get::<A>(&self.at).is_none()
            && self.context.options.observer.is_none()
        {
            self.cache_rule();
        }
        self.at = last;
        if self.checkpoint.depth() > last.depth {
            self.registers.caller.forget_all();
            self.set_checkpoint(last);
        }
        self.stop = Some(Stop::Short(Cause::BufferFull));
    }

    /// The frame that a step has led to, or the one that comes after its failure.
    #[inline]
    pub(super) fn conclude(&mut self, mut outcome: Result<(), End>) -> Result<Frame, Stop> {
        if let Err(End::LacksRegister) = outcome {
            outcome = self.step_with_all_registers();
        }
        let frame = match outcome {
            Ok(()) => Ok(self.at.frame()),
            Err(End::Root) => Err(self.stop_at_root()),
            Err(End::Full) => Err(Stop::Short(Cause::BufferFull)),
            // No gap may hide this cause, since the last frame is the one whose analysis is wanted.
            Err(End::Lost(Cause::OverBudget)) => Err(Stop::Short(Cause::OverBudget)),
            Err(End::Lost(cause)) => self.resume(cause),
            Err(End::LacksRegister) => self.resume(Cause::UnknownRegister),
        }?;
        self.context.tell(Note::Frame(frame));
        Ok(frame)
    }

    /// Moves to the caller: by the cached rule if it holds in this sample, else as the chain says.
    #[inline(never)]
    pub(super) fn step(&mut self) -> Result<(), End> {
        let at = &self.at;
        let mut step = self.registers.step(&self.context, self.memory, at, &self.checkpoint);

        let entry = self.context.cache.get::<A>(at).filter(|_| !step.is_observed());
        if let Some(entry) = entry.filter(|_| at.follows_call) {
            entry.note_follows_call();
        }
        let cached = entry.map(|entry| entry.rule()).filter(|rule| {
            !rule.is_for_indirect_calls() || step.callee_of_caller(&rule.answer()).is_none()
        });
        let answer = match cached
            .map(|rule| rule.answer())
            .map(|answer| (answer, step.check(&answer)))
        {
            Some((answer, Ok(()))) => answer,
            Some((_, Err(cause))) if cause == Cause::StackCopyEnded || step.lacked_register() => {
                Answer::Failed(cause)
            }
            _ => step.ask(|step| self.unwinder.step(step, self.scratch)),
        };
        let next = step.finish(answer)?;
        self.move_to(next);
        Ok(())
    }

    /// Asks the chain about a frame that has no entry. A rule goes into the cache unchecked, for
    /// the fast walk to check and follow, and `None` says so. Any other answer makes a whole step.
    #[inline(never)]
    fn cache_rule(&mut self) -> Option<Result<(), End>> {
        let at = &self.at;
        let mut step = self.registers.step(&self.context, self.memory, at, &self.checkpoint);
        step.defers_rules = self.context.is_code(at);
        let answer = step.ask(|step| self.unwinder.step(step, self.scratch));
        if !step.deferred {
            return Some(step.finish(answer).map(|next| self.move_to(next)));
        }
        if step.read_sample.get() || !matches!(answer, Answer::Rule(_)) {
            // An adapter has built on a rule of a chain within, which it took for checked.
            return Some(self.step());
        }
        self.context.cache.insert::<A>(at, &answer, step.checks_direct_calls);
        None
    }

    #[inline]
    fn move_to(&mut self, next: Cursor) {
        self.at = next;
        if next.method == Method::SignalFrame {
            self.set_checkpoint(next);
        }
    }

    /// Goes on from the next resume point that is in code, if there is one.
    #[cold]
    fn resume(&mut self, cause: Cause) -> Result<Frame, Stop> {
        let mut next = self.at;
        loop {
            let point = self
                .context
                .next_resume_point::<A>(&next)
                .filter(|_| next.depth + 1 < MAX_FRAMES)
                .ok_or(Stop::Short(cause))?;
            next.return_to::<A>(self.context.strip::<A>(point.return_address));
            (next.sp, next.fp, next.thumb_fp) = (point.sp, point.fp, point.thumb_fp);
            if self.context.code_of(&next).is_some() {
                break;
            }
        }
        self.at = Cursor {
            depth: next.depth + 1,
            method: Method::ResumePoint,
            is_sp_exact: true,
            is_guessed: false,
            follows_call: false,
            stalls: 0,
            ..next
        };
        self.has_gap = true;
        self.registers.caller.forget_all();
        self.set_checkpoint(self.at);
        Ok(self.at.frame().after_gap(cause))
    }
}

impl<A: Arch, U: Unwinder<A> + ?Sized, M: Memory> fmt::Debug for Walk<'_, A, U, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Walk")
            .field("frame", &self.at.frame())
            .field("stop", &self.stop)
            .finish_non_exhaustive()
    }
}
