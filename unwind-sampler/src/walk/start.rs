//! One walk, from its first registers to its stop.

use std::ops::Range;

use stack_merge::LabelReader;
use unwind_core::{Cause, Registers, Stop, Walk, WalkOptions};

use super::chain::LiveChain;
use super::library_check::LibraryCheck;
use super::output::{Callback, Output};
use super::{Lease, LiveStack};
use crate::arch::{self, Native};
use crate::os::thread::Identity;
use crate::os::{StackLearner, ThreadNotes, own_stack};
use crate::world::World;

/// Each library on the stack that has been replaced by another costs one more attempt.
const MAX_ATTEMPTS: usize = 4;

/// Where a walk begins.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    registers: &'a Registers<Native>,
    /// An SP that the thread really has. That in `registers` may be a mere claim.
    real_sp: usize,
    is_claim: bool,
    may_lock: bool,
    skip: usize,
    budget: u32,
    pub(crate) thread: Identity,
    pub(super) notes: ThreadNotes,
    pub(super) labels: Option<LabelReader>,
}

/// How a walk ended.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    pub(crate) stop: Stop,
    /// Whether it would get further if the process were surveyed again.
    pub(crate) has_met_new_code: bool,
}

impl Outcome {
    pub(super) const LIBRARY_GONE: Self =
        Self { stop: Stop::Short(Cause::ModuleChanged), has_met_new_code: true };
}

impl<'a> Start<'a> {
    /// At registers that the kernel saved, or that this crate took itself.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn trusted(registers: &'a Registers<Native>, budget: u32) -> Self {
        let (thread, notes) = (Identity::current(), ThreadNotes::current());
        let (real_sp, labels) = (registers.sp() as usize, LabelReader::find(thread.descriptor));
        Self {
            registers,
            real_sp,
            is_claim: false,
            may_lock: false,
            skip: 0,
            budget,
            thread,
            notes,
            labels,
        }
    }

    /// At registers from a user. It must be inlined into a function that outlasts the walk.
    #[inline(always)]
    pub(crate) fn claimed(registers: &'a Registers<Native>, budget: u32) -> Self {
        Self { real_sp: arch::stack_pointer(), is_claim: true, ..Self::trusted(registers, budget) }
    }

    /// At the caller of the function whose registers these are.
    #[inline]
    pub(super) fn in_this_function(registers: &'a Registers<Native>, budget: u32) -> Self {
        Self { skip: 1, ..Self::trusted(registers, budget) }
    }

    /// For a caller that is neither a handler nor an allocator.
    pub(super) fn with_locks(self) -> Self {
        Self { may_lock: true, ..self }
    }

    /// Whether the name that `world` has under the thread's descriptor is this thread's.
    #[inline]
    pub(crate) fn has_registered_name(&self, world: &World) -> bool {
        // Without notes the id must do, which is enough for a name though not for a stack's bounds.
        let has_same_id =
            || world.registration(self.thread).is_some_and(|r| r.tid == self.thread.tid);
        self.notes.is_registered || (!ThreadNotes::are_kept() && has_same_id())
    }

    // Unoptimised, inlining would only add to what a handler needs of its stack.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn walk(&self, lease: &mut Lease, output: &mut impl Output) -> Outcome {
        let readable = self.readable_stack(lease.world(), self.notes);
        // Unoptimised, a walk can take hundreds of KiB, which no thread can be assumed to have.
        if readable.is_empty() || cfg!(debug_assertions) {
            self.walk_on_spare_stack(lease, output)
        } else {
            self.walk_within(readable, lease, output)
        }
    }

    /// The part of the stack that may be read directly.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn readable_stack(&self, world: &World, notes: ThreadNotes) -> Range<usize> {
        let registered = || notes.is_registered.then(|| world.registration(self.thread)?.stack)?;
        own_stack::readable_from(self.real_sp, self.thread, notes, registered)
    }

    /// The same, after an attempt to learn about the stack if there is no such part yet.
    #[inline]
    pub(super) fn find_readable_stack(&self, lease: &mut Lease) -> Range<usize> {
        let mut readable = self.readable_stack(lease.world(), self.notes);
        if readable.is_empty() {
            self.learn_and_then(lease, &mut |learned, _| readable = learned);
        }
        readable
    }

    /// For a caller that may be on an alternate stack or a fiber, with little room.
    #[cold]
    fn walk_on_spare_stack(&self, lease: &mut Lease, output: &mut impl Output) -> Outcome {
        let mut outcome = Outcome::LIBRARY_GONE;
        self.learn_and_then(lease, &mut |readable, lease| {
            outcome = self.walk_within(readable, lease, output)
        });
        outcome
    }

    /// Moves to the spare stack, learns what it can of the thread's own, and gives that to `work`.
    #[inline(never)]
    fn learn_and_then(&self, lease: &mut Lease, work: &mut dyn FnMut(Range<usize>, &mut Lease)) {
        let here = arch::registers_here();
        lease.with_room(|lease| {
            let readable =
                |lease: &Lease| self.readable_stack(lease.world(), ThreadNotes::current());
            if readable(lease).is_empty() {
                // Nothing can be learned from a claim, so that walk starts in this function instead.
                self.learn(if self.is_claim { &here } else { self.registers }, lease);
            }
            work(readable(lease), lease);
        });
    }

    fn learn(&self, registers: &Registers<Native>, lease: &mut Lease) {
        let Some(learner) = StackLearner::begin(self.real_sp, self.thread) else { return };
        let start = Start { registers, skip: 0, ..*self };
        learner.learn(lease.world().libraries.thread_local_bytes, |visit| {
            start.walk_within(0..0, lease, &mut Callback::new(visit)).stop
        });
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn walk_within(
        &self,
        readable: Range<usize>,
        lease: &mut Lease,
        output: &mut impl Output,
    ) -> Outcome {
        (0..MAX_ATTEMPTS)
            .find_map(|_| self.attempt(readable.clone(), lease, output))
            .unwrap_or(Outcome::LIBRARY_GONE)
    }

    /// `None` if a library turns out to have been replaced, so that another attempt may do better.
    #[inline(never)]
    fn attempt(
        &self,
        readable: Range<usize>,
        lease: &mut Lease,
        output: &mut impl Output,
    ) -> Option<Outcome> {
        let spare_stack = lease.unused_stack();
        let (world, tools) = lease.parts();
        let points = self.labels.map(|labels| labels.resume_points(&mut tools.resume_points));
        let options = WalkOptions::new()
            .with_analysis_budget(self.budget)
            .with_pointer_auth_mask(arch::signature_bits())
            .with_resume_points(points.unwrap_or_default())
            .with_skip(self.skip + output.delivered());
        tools.late.catch_up(world);
        tools.code.clear();
        let memory = LiveStack::over(readable, self.thread, &mut tools.page);
        let chain =
            LiveChain::new(world, &tools.late, &tools.code, self.budget).with_locks(self.may_lock);
        // SAFETY: the lease is borrowed for as long as the chain lives, so it cannot use its stack.
        let chain = unsafe { chain.with_spare_stack(spare_stack) };
        let mut check = LibraryCheck::new(world, &tools.late);
        let walk = Walk::new(&chain, &chain, &memory, self.registers, &mut tools.workspace);
        let stop = output.take(walk.with_options(options), &mut check, &mut tools.frames);
        let stop = LiveStack::correct_stop(stop);
        if check.is_passed() {
            return Some(Outcome { stop, has_met_new_code: chain.needs_survey() });
        }
        let stale = check.stale;
        (!tools.late.forget_replaced(stale, world, &mut tools.workspace))
            .then_some(Outcome::LIBRARY_GONE)
    }
}
