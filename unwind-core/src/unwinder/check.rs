//! Turning an answer into the next frame, and the checks that every frame must pass.

use crate::cache::plan;
use crate::unwinder::cursor::{UNKNOWN, stack_top};
use crate::{Answer, Arch, Caller, Cause, FrameKind, Location, Register, ReturnSite, Rule, Step};

/// How many steps in a row may leave SP where it is, as a leaf's and vfork's do.
const MAX_STALLS: u8 = 2;
/// How many signal frames and other changes of stack one walk may cross.
const MAX_SWITCHES: u8 = 128;

impl<A: Arch> Step<'_, A> {
    /// The caller's SP under a rule, from which an unwinder finds its other saved registers.
    #[inline]
    pub fn caller_sp(&self, rule: &Rule) -> Result<u64, Cause> {
        let (base, offset) = rule.caller_sp();
        match self.register(base) {
            Ok(base) => Ok(base.wrapping_add_signed(offset.into())),
            Err(_) if base == A::SP => self.caller_sp_by_record(rule),
            Err(cause) => Err(cause),
        }
    }

    /// After an AArch64 frame record, SP is only a bound. But a function that stores a record
    /// points x29 at it, and its rule says where in the frame that is.
    #[cold]
    fn caller_sp_by_record(&self, rule: &Rule) -> Result<u64, Cause> {
        match (rule.frame_pointer(), rule.return_address()) {
            (Location::Saved(fp), Location::Saved(ra))
                if A::FRAME_POINTER_MARKS_RECORD && ra.wrapping_sub(fp) == A::WORD as i32 =>
            {
                Ok(self.register(A::FP)?.wrapping_add_signed(-i64::from(fp)))
            }
            _ => Err(Cause::UnknownRegister),
        }
    }

    /// The caller that a rule gives in this sample, unchecked. It restores the frame pointers too.
    #[inline]
    pub fn apply(&mut self, rule: &Rule) -> Result<Caller, Cause> {
        let sp = self.caller_sp(rule)?;
        let return_address = match (rule.return_address(), A::LR) {
            (Location::Saved(offset), lr) => {
                let slot = sp.wrapping_add_signed(offset.into());
                match lr {
                    _ if slot >= self.at.sp => self.read_word(slot)?,
                    Some(lr) if self.kind() == FrameKind::Instruction => self.register(lr)?,
                    _ => return Err(Cause::ImplausibleCaller),
                }
            }
            (Location::Register(register), _) | (Location::Unchanged, Some(register)) => {
                self.register(register)?
            }
            _ => return Err(Cause::UnknownRegister),
        };
        self.recover(A::FP, rule.frame_pointer(), sp);
        if let Some(r7) = A::THUMB_FP {
            self.recover(r7, rule.thumb_frame_pointer(), sp);
        }
        let caller = Caller::new(rule.method(), return_address, sp);
        Ok(Caller { is_sp_exact: rule.is_sp_exact(), is_guessed: rule.is_guessed(), ..caller })
    }

    #[inline(always)]
    fn recover(&mut self, register: Register, location: Location, caller_sp: u64) {
        let value = match location {
            Location::Saved(offset) => {
                self.read_saved(register, caller_sp.wrapping_add_signed(offset.into())).ok()
            }
            Location::Register(holder) => self.register(holder).ok(),
            Location::Unchanged => self.registers.get(register),
            Location::Unknown => None,
        };
        self.caller.assign(register, value);
    }

    /// Whether the walk would accept this caller, for an unwinder that has to choose among several.
    pub fn is_plausible(&mut self, caller: &Caller) -> bool {
        self.read_sample.set(true);
        self.accepted = None;
        self.check_caller(caller).is_ok()
    }

    /// The function, with its Thumb bit, that the caller under this answer has called directly.
    ///
    /// This is for checking a guess: that function must be able to reach the frame's code. If there
    /// is none, a rule that you then give is still cached, but only for callers of which there is
    /// none either. For any other caller, you are asked again.
    pub fn callee_of_caller(&mut self, answer: &Answer) -> Option<u64> {
        let depended_on_sample = self.read_sample.get();
        let caller = match answer {
            _ if self.is_supposed => None,
            Answer::Rule(rule) => self.apply(rule).ok(),
            Answer::Caller(caller) => Some(*caller),
            _ => None,
        };
        let callee = caller.and_then(|caller| {
            let mut frame = *self.at;
            frame.return_to::<A>(self.context.strip::<A>(caller.address));
            self.context.direct_callee::<A>(&frame)
        });
        self.read_sample.set(depended_on_sample || callee.is_some() || self.lacked_register());
        self.checks_direct_calls = true;
        callee
    }

    /// Checks an answer, and leaves the frame that it leads to in `self.next`.
    #[inline]
    pub(crate) fn check(&mut self, answer: &Answer) -> Result<(), Cause> {
        match answer {
            Answer::Rule(rule) => {
                if self.is_observed() {
                    let (method, equations) = (rule.method(), rule.display::<A>());
                    let doubt = if rule.is_guessed() { ", a guess" } else { "" };
                    self.note(format_args!("rule ({method}{doubt}): {equations}"));
                }
                let caller = self.apply(rule)?;
                self.check_caller(&caller)
            }
            Answer::Caller(caller) => self.check_caller(caller),
            Answer::Root if self.context.next_resume_point::<A>(self.at).is_some() => {
                Err(Cause::SkippedResumePoint)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn check_caller(&mut self, caller: &Caller) -> Result<(), Cause> {
        let next = &mut self.next;
        *next = *self.at;
        next.return_to::<A>(self.context.strip::<A>(caller.address));
        if A::HAS_THUMB && (caller.thumb.is_some() || caller.kind == FrameKind::Instruction) {
            next.thumb = caller.thumb;
        }
        next.kind = caller.kind;
        next.method = caller.method;
        next.sp = caller.sp;
        next.is_sp_exact = caller.is_sp_exact;
        next.is_guessed = caller.is_guessed;
        next.fp = self.caller.get(A::FP).unwrap_or(UNKNOWN);
        next.thumb_fp = A::THUMB_FP.and_then(|r7| self.caller.get(r7)).unwrap_or(UNKNOWN);
        next.depth += 1;
        if caller.switches_stack { self.check_switch() } else { self.check_progress() }?;
        self.check_address()?;
        if caller.switches_stack { Ok(()) } else { self.check_resume_points() }
    }

    #[inline]
    fn check_progress(&mut self) -> Result<(), Cause> {
        let (at, next) = (self.at, &mut self.next);
        // A top that was only assumed moves up with the walk, so it limits a frame and not the stack.
        if next.sp > at.top && self.memory.stack_at(at.sp).is_none() {
            next.top = stack_top(self.memory, at.sp);
        }
        if next.sp < at.sp || next.sp > next.top {
            return Err(Cause::ImplausibleCaller);
        }
        next.stalls = if next.sp == at.sp { at.stalls + 1 } else { 0 };
        let repeats = next.sp == at.sp && next.pc == at.pc && next.kind == at.kind;
        if repeats || next.stalls > MAX_STALLS { Err(Cause::NoProgress) } else { Ok(()) }
    }

    #[cold]
    fn check_switch(&mut self) -> Result<(), Cause> {
        let (at, next) = (self.at, &mut self.next);
        if at.switches == MAX_SWITCHES || (next.pc, next.sp) == (at.pc, at.sp) {
            return Err(Cause::NoProgress);
        }
        next.switches += 1;
        next.stalls = 0;
        next.met_resume_point = 0;
        next.top = stack_top(self.memory, next.sp);
        Ok(())
    }

    #[inline]
    fn check_address(&mut self) -> Result<(), Cause> {
        let next = &mut self.next;
        let needs_call = next.method.needs_call() && next.kind == FrameKind::Return;
        if let Some(entry) = self.context.cache.get::<A>(next) {
            next.follows_call = entry.has(plan::FOLLOWS_CALL);
            if next.follows_call || !needs_call {
                return Ok(());
            }
        }
        let Some(code) = self.context.code_of(next) else {
            next.follows_call = false;
            let has_faulted =
                next.kind == FrameKind::Instruction && self.context.code.is_unmapped(next.pc);
            return if has_faulted { Ok(()) } else { Err(Cause::ImplausibleCaller) };
        };
        next.follows_call = needs_call;
        if needs_call
            && !self.context.options.trusts_addresses
            && code.return_site::<A>(next.pc, next.thumb == Some(true)) == ReturnSite::Implausible
        {
            return Err(Cause::ImplausibleCaller);
        }
        Ok(())
    }

    #[inline]
    fn check_resume_points(&mut self) -> Result<(), Cause> {
        let Some(point) = self.context.next_resume_point::<A>(self.at) else {
            return Ok(());
        };
        let next = &mut self.next;
        if next.sp > point.sp {
            return Err(Cause::SkippedResumePoint);
        }
        // The callee's frame ends just where the point's begins, so there is no other in between.
        next.is_sp_exact |= next.sp == point.sp;
        // With only a bound for SP, the frame pointer identifies the frame. JIT code without a
        // record of its own has that frame pointer too, but lies in no module.
        if !next.is_sp_exact
            && (next.fp == point.fp || point.fp == UNKNOWN)
            && (self.context.strip::<A>(point.return_address) & !1 == next.pc
                || (point.fp != UNKNOWN && self.context.is_in_module(next)))
        {
            next.met_resume_point = point.sp;
        }
        Ok(())
    }
}
