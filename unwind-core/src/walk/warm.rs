//! The walk while every rule is cached and simple.
//!
//! It makes the same checks as `check.rs`, in a form that costs a few instructions; those that
//! depend on the rule alone were made when it got its [`plan`]. Whatever it cannot accept it leaves
//! to the general step, which alone decides that a walk has failed.

use core::convert::Infallible;
use core::hint::select_unpredictable;
use core::slice::IterMut;

use super::{MAX_FRAMES, Walk};
use crate::cache::{Cache, Slot};
use crate::cursor::{UNKNOWN, known};
use crate::frame::Traits;
use crate::memory::read_word;
use crate::{Arch, Architecture, CodeMap, Frame, Location, Memory, ReturnSite, Unwinder, plan};

/// From here down, adding a rule's offset to SP cannot wrap.
const HIGHEST_SP: u64 = u64::MAX - (1 << 32);

/// Why the warm loop ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    /// The present frame has no cached rule.
    NoRule,
    /// The present frame needs the general step.
    NotSimple,
    Root,
    /// The present frame has a caller, and the buffer has no room for it.
    Full,
}

impl<'a, A: Arch, U: Unwinder<A> + ?Sized, M: Memory> Walk<'a, A, U, M> {
    /// Writes the frames that follow the present one to `buffer`, and returns their number.
    #[inline]
    pub(super) fn follow_cached_rules(&mut self, buffer: &mut [Frame]) -> (usize, Pause) {
        if self.scene.options.observer.is_some() || self.scene.options.skip > 0 {
            return (0, Pause::NotSimple);
        }
        match self.scene.cache.get::<A>(&self.at) {
            Some(entry) => self.follow_from(entry, buffer),
            None => (0, Pause::NoRule),
        }
    }

    #[inline(never)]
    fn follow_from(&mut self, entry: Slot<'a>, buffer: &mut [Frame]) -> (usize, Pause) {
        let (scene, memory, at) = (&self.scene, self.memory, &mut self.at);
        let resume_point = at.next_resume_point(scene.options.resume_points);
        let room = buffer.len().min((MAX_FRAMES - 1).saturating_sub(at.depth) as usize);
        if !(1..=HIGHEST_SP).contains(&at.sp) {
            return (0, Pause::NotSimple);
        }
        let mut run = Run {
            cache: scene.cache,
            code: scene.code,
            memory,
            address_mask: scene.strip::<A>(u64::MAX),
            highest_sp: resume_point.map_or(at.top, |point| point.sp).min(HIGHEST_SP),
            awaits_resume_point: resume_point.is_some(),
            free: buffer.get_mut(..room).unwrap_or_default().iter_mut(),
            entry,
            now: Carried { sp: at.sp, fp: at.fp, fp_slot: 0, thumb_fp: at.thumb_fp },
        };
        let Err(pause) = run.go::<A>(at.is_sp_exact);

        let (count, now) = (room - run.free.len(), run.now);
        if let Some(last) = buffer.get(count.wrapping_sub(1)) {
            at.return_to::<A>(last.address | u64::from(last.is_thumb()));
            (at.sp, at.fp, at.thumb_fp) = (now.sp, now.frame_pointer::<A>(memory), now.thumb_fp);
            (at.is_sp_exact, at.method) = (!last.traits.has(Traits::SP_AT_LEAST), last.method());
            (at.follows_call, at.stalls) = (last.method().needs_call(), 0);
            at.depth += count as u32;
        }
        (count, pause)
    }
}

/// The registers that the loop carries.
#[derive(Clone, Copy)]
struct Carried {
    sp: u64,
    fp: u64,
    /// Where the frame pointer was last saved, or 0 if `fp` has it. Most frames never need it.
    fp_slot: u64,
    thumb_fp: u64,
}

impl Carried {
    #[inline(always)]
    fn frame_pointer<A: Arch>(&self, memory: &impl Memory) -> u64 {
        match self.fp_slot {
            0 => self.fp,
            slot => read_word::<A>(memory, slot).unwrap_or(UNKNOWN),
        }
    }
}

/// The loop's state.
struct Run<'a, M> {
    cache: Cache<'a>,
    code: &'a dyn CodeMap,
    memory: &'a M,
    address_mask: u64,
    highest_sp: u64,
    awaits_resume_point: bool,
    free: IterMut<'a, Frame>,
    /// The present frame's.
    entry: Slot<'a>,
    now: Carried,
}

/// A caller that has passed every check but that of its address.
struct Found {
    /// With the Thumb bit.
    return_address: u64,
    registers: Carried,
}

impl<'a, M: Memory> Run<'a, M> {
    #[inline(always)]
    fn go<A: Arch>(&mut self, mut is_sp_exact: bool) -> Result<Infallible, Pause> {
        loop {
            let rule = self.entry.rule();
            let found = if self.entry.has(plan::FROM_SP) && is_sp_exact {
                self.repeat::<A, { plan::FROM_SP }>(self.memory)
            } else if self.entry.has(plan::FROM_FP | plan::FROM_THUMB_FP) {
                self.now = Carried {
                    fp: self.now.frame_pointer::<A>(self.memory),
                    fp_slot: 0,
                    ..self.now
                };
                // A bound for SP cannot tell whether a resume point was met.
                match (
                    rule.is_sp_exact() || !self.awaits_resume_point,
                    self.entry.has(plan::RECORD),
                ) {
                    (false, _) => None,
                    (true, true) if !self.awaits_resume_point => {
                        self.repeat::<A, { plan::RECORD }>(self.memory)
                    }
                    (true, _) => self.by_frame_pointer::<A>(),
                }
            } else if self.entry.has(plan::ROOT) && !self.awaits_resume_point {
                return Err(Pause::Root);
            } else {
                None
            };
            let found = found.ok_or(Pause::NotSimple)?;

            // An entry vouches that its address is code, and may know that a call precedes it.
            let rule = self.entry.rule();
            let asked = plan::asked_of_caller(rule.plan);
            let caller = (self.cache.same_caller(self.entry, found.return_address))
                .or_else(|| self.cache.other_caller::<A>(self.entry, found.return_address));
            if caller.is_none_or(|caller| caller.rule().plan & asked != asked)
                && !is_return_site::<A>(self.code, found.return_address, asked != 0, caller)
            {
                return Err(Pause::NotSimple);
            }
            self.write::<A>(&found, rule.traits).ok_or(Pause::Full)?;
            is_sp_exact = rule.is_sp_exact();
            self.entry = caller.ok_or(Pause::NoRule)?;
        }
    }

    /// Steps while each caller is the same as last time and has a rule of this `PLAN`, and gives
    /// the first that is otherwise. Being small, it keeps its state in the processor's registers;
    /// `memory` is an argument so that the compiler knows that no frame is written over it.
    #[inline(never)]
    fn repeat<A: Arch, const PLAN: u8>(&mut self, memory: &'a M) -> Option<Found> {
        let mut run = Run { memory, free: core::mem::take(&mut self.free), ..*self };
        let found = loop {
            let found = if PLAN == plan::RECORD { run.by_record::<A>() } else { run.by_sp::<A>() };
            let Some(found) = found else { break None };
            let rule = run.entry.rule();
            let wanted = PLAN | plan::asked_of_caller(rule.plan);
            match run.cache.same_caller(run.entry, found.return_address) {
                Some(caller)
                    if caller.rule().plan & wanted == wanted
                        && run.write::<A>(&found, rule.traits).is_some() =>
                {
                    run.entry = caller;
                }
                _ => break Some(found),
            }
        };
        (self.free, self.entry, self.now) = (run.free, run.entry, run.now);
        found
    }

    #[inline(always)]
    fn by_sp<A: Arch>(&self) -> Option<Found> {
        self.below::<A>(self.now.sp.wrapping_add_signed(self.entry.rule().sp_offset.into()))
    }

    #[inline(always)]
    fn by_frame_pointer<A: Arch>(&self) -> Option<Found> {
        let rule = &self.entry.rule();
        let is_thumb = A::THUMB_FP.is_some() && self.entry.has(plan::FROM_THUMB_FP);
        let sp = known(if is_thumb { self.now.thumb_fp } else { self.now.fp })?
            .wrapping_add_signed(rule.sp_offset.into());
        sp.checked_add_signed(plan::lowest_offset(rule).into())
            .filter(|&slot| slot >= self.now.sp)?;
        self.below::<A>(sp)
    }

    /// The caller with this SP. All the rule's slots lie between that and the present SP.
    #[inline(always)]
    fn below<A: Arch>(&self, sp: u64) -> Option<Found> {
        if sp > self.highest_sp {
            return None;
        }
        let rule = &self.entry.rule();
        let slot = |offset: i32| sp.wrapping_add_signed(offset.into());
        let return_address = self.return_address::<A>(slot(plan::return_offset::<A>(rule)))?;
        let fp_slot =
            select_unpredictable(rule.fp_offset != 0, slot(rule.fp_offset), self.now.fp_slot);
        let thumb_fp = match (A::ID, rule.thumb_frame_pointer()) {
            (Architecture::Arm, Location::Saved(offset)) => {
                read_word::<A>(self.memory, slot(offset))?
            }
            _ => self.now.thumb_fp,
        };
        Some(Found { return_address, registers: Carried { sp, fp_slot, thumb_fp, ..self.now } })
    }

    #[inline(always)]
    fn by_record<A: Arch>(&self) -> Option<Found> {
        let record = self.now.fp;
        if record < self.now.sp || record > self.highest_sp.saturating_sub(2 * A::WORD) {
            return None;
        }
        let fp = read_word::<A>(self.memory, record)?;
        let return_address = self.return_address::<A>(record + A::WORD)?;
        Some(Found {
            return_address,
            registers: Carried { sp: record + 2 * A::WORD, fp, ..self.now },
        })
    }

    #[inline(always)]
    fn return_address<A: Arch>(&self, slot: u64) -> Option<u64> {
        let word = read_word::<A>(self.memory, slot)?;
        Some(if A::ID == Architecture::Aarch64 { word & self.address_mask } else { word })
    }

    /// Writes the caller's frame and takes on its registers, if there is room.
    #[inline(always)]
    fn write<A: Arch>(&mut self, found: &Found, traits: Traits) -> Option<()> {
        let thumb_bit = found.return_address & u64::from(A::THUMB_FP.is_some());
        *self.free.next()? = Frame {
            address: found.return_address ^ thumb_bit,
            sp: found.registers.sp,
            traits: traits.with(Traits::THUMB, thumb_bit == 1),
            gap: None,
        };
        self.now = found.registers;
        Some(())
    }
}

/// Asks the code map about a return address with its Thumb bit, and tells its entry the outcome.
#[cold]
#[inline(never)]
fn is_return_site<A: Arch>(
    code: &dyn CodeMap,
    return_address: u64,
    needs_call: bool,
    entry: Option<Slot<'_>>,
) -> bool {
    let thumb_bit = return_address & u64::from(A::THUMB_FP.is_some());
    let address = return_address ^ thumb_bit;
    let is_plausible =
        address.checked_sub(1).and_then(|call| code.code_at(call)).is_some_and(|code| {
            !needs_call || code.return_site::<A>(address, thumb_bit == 1) != ReturnSite::Implausible
        });
    if let Some(entry) = entry.filter(|_| is_plausible && needs_call) {
        entry.note_follows_call();
    }
    is_plausible
}
