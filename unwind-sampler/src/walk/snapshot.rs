//! A copy of another thread, and the walk of it.

use stack_bounds::RED_ZONE;
use stack_merge::LabelReader;
use unwind_core::{Frame, Registers, ResumePoint, StackSlice, Walk, WalkOptions};

use super::Lease;
use super::budget::{LABEL_BYTES, NO_BUDGET};
use super::chain::LiveChain;
use super::library_check::LibraryCheck;
use super::start::Outcome;
use crate::arch::{self, Native};
use crate::os::interface::Stopped;
use crate::os::{Pages, memory, tracker};

/// How much of a stack is copied, and how much of one whose top the system does not know.
const STACK_BYTES: usize = 8 << 20;
const UNKNOWN_STACK_BYTES: usize = 256 << 10;

/// All its room is made beforehand.
pub(crate) struct Snapshot {
    registers: Registers<Native>,
    stack: Pages,
    stack_start: usize,
    stack_bytes: usize,
    stack_top: Option<usize>,
    labels: Box<[u8]>,
    label_bytes: usize,
    resume_points: Box<[ResumePoint]>,
    resume_point_count: usize,
    /// The lease's libraries were just those loaded at that moment.
    had_known_libraries: bool,
}

impl Snapshot {
    pub(crate) fn new() -> Self {
        Self {
            registers: Registers::new(0, 0),
            stack: Pages::new(STACK_BYTES),
            stack_start: 0,
            stack_bytes: 0,
            stack_top: None,
            labels: vec![0; LABEL_BYTES].into(),
            label_bytes: 0,
            resume_points: vec![ResumePoint::default(); 256].into(),
            resume_point_count: 0,
            had_known_libraries: false,
        }
    }

    /// `lease` is the one for the walk. **This runs while the thread stands still.**
    pub(crate) fn take(&mut self, thread: &Stopped, lease: &Lease) {
        self.had_known_libraries = tracker::are_all_in_place(&lease.world().libraries);
        self.registers = thread.registers;
        let lowest = (thread.registers.sp() as usize).saturating_sub(RED_ZONE);
        let stack =
            thread.stack.clone().unwrap_or(lowest..lowest.saturating_add(UNKNOWN_STACK_BYTES));
        // SP may be in a guard page that has yet to be touched, where nothing has been stored.
        self.stack_start = lowest.max(stack.start);
        self.stack_top = thread.stack.as_ref().map(|stack| stack.end);
        let room = self.stack.bytes();
        let length = stack.end.saturating_sub(self.stack_start).min(room.len());
        self.stack_bytes =
            memory::read(self.stack_start, room.get_mut(..length).unwrap_or_default());

        let reader = LabelReader::find(thread.descriptor);
        self.label_bytes = reader.map_or(0, |it| it.labels(&mut self.labels).as_bytes().len());
        self.resume_point_count =
            reader.map_or(0, |it| it.resume_points(&mut self.resume_points).len());
    }

    pub(super) fn labels(&self) -> &[u8] {
        &self.labels[..self.label_bytes]
    }

    /// Gives the number of frames. The thread runs again, so this needs no budget and may lock.
    pub(super) fn walk(&mut self, lease: &mut Lease, frames: &mut [Frame]) -> (usize, Outcome) {
        let (world, tools) = lease.parts();
        let copy =
            StackSlice::new(self.stack_start as u64, &self.stack.bytes()[..self.stack_bytes]);
        let copy = self.stack_top.map_or(copy, |top| copy.with_top(top as u64));
        let options = WalkOptions::new()
            .with_pointer_auth_mask(arch::signature_bits())
            .with_resume_points(&self.resume_points[..self.resume_point_count]);
        tools.late.catch_up(world);
        tools.code.clear();
        let chain = LiveChain::new(world, &tools.late, &tools.code, NO_BUDGET).with_locks(true);
        let walk = Walk::new(&chain, &chain, &copy, &self.registers, &mut tools.workspace);
        let (frames, stop) = walk.with_options(options).fill(frames);
        let mut check = LibraryCheck::new(world, &tools.late);
        // It does no harm if a library has been unloaded since the copy was made.
        let count = if self.had_known_libraries { frames.len() } else { check.count_sound(frames) };
        if check.is_passed() {
            return (count, Outcome { stop, has_met_new_code: chain.needs_survey() });
        }
        let stale = check.stale;
        tools.late.forget_replaced(stale, world, &mut tools.workspace);
        (count, Outcome::LIBRARY_GONE)
    }
}
