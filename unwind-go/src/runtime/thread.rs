//! The runtime's records of a goroutine (`g`) and of the thread that runs it (`m`).
//!
//! Only fields at the start of each are read, which no release has moved.

use core::ops::Range;

use unwind_core::{Arch, Cause, Register, Step};

const STACK_LOW: u64 = 0;
const STACK_HIGH: u64 = 8;
const THREAD: u64 = 48;
const SAVED_SP: u64 = 56;
const SAVED_PC: u64 = 64;
/// Before Go 1.25 a word that is zero comes first.
const SAVED_LINK: [u64; 2] = [88, 96];
/// The thread's record starts with its system stack's `g`. Its present goroutine lies among these
/// offsets, and is told by pointing back at the thread.
const PRESENT_GOROUTINE: Range<u64> = 160..256;

/// The register in which Go code keeps its `g`: r14, or x28.
pub(crate) fn goroutine_register<A: Arch>() -> Register {
    Register::new(if A::CALL_PUSHES_RETURN_ADDRESS { 14 } else { 28 })
}

/// The address of a `g`. A thread's system stack has one too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Goroutine(pub(super) u64);

impl Goroutine {
    pub(super) fn stack<A: Arch>(self, step: &Step<'_, A>) -> Result<Range<u64>, Cause> {
        Ok(self.field(step, STACK_LOW)?..self.field(step, STACK_HIGH)?)
    }

    /// The SP that it had when it left its stack.
    pub(super) fn saved_sp<A: Arch>(self, step: &Step<'_, A>) -> Result<u64, Cause> {
        let sp = self.field(step, SAVED_SP)?;
        if self.holds(step, sp) { Ok(sp) } else { Err(Cause::OtherStack) }
    }

    pub(super) fn saved_pc<A: Arch>(self, step: &Step<'_, A>) -> Result<u64, Cause> {
        self.field(step, SAVED_PC)
    }

    pub(super) fn saved_link<A: Arch>(self, step: &Step<'_, A>) -> Option<u64> {
        SAVED_LINK.iter().filter_map(|&it| self.field(step, it).ok()).find(|&word| word != 0)
    }

    fn holds<A: Arch>(self, step: &Step<'_, A>, sp: u64) -> bool {
        self.stack(step).is_ok_and(|stack| stack.start <= sp && sp <= stack.end)
    }

    fn field<A: Arch>(self, step: &Step<'_, A>, offset: u64) -> Result<u64, Cause> {
        step.read_word(self.0.wrapping_add(offset))
    }
}

/// The two stacks between which a thread switches.
pub(super) struct Thread {
    pub(super) system: Goroutine,
    pub(super) present: Option<Goroutine>,
}

impl Thread {
    /// That of the frame, which must lie on one of the two stacks.
    pub(super) fn of<A: Arch>(step: &Step<'_, A>) -> Result<Self, Cause> {
        let record = Goroutine(step.register(goroutine_register::<A>())?).field(step, THREAD)?;
        let own_at = |offset| {
            let goroutine = Goroutine(step.read_word(record.wrapping_add(offset)).ok()?);
            let is_pointer = goroutine.0 != 0 && goroutine.0.is_multiple_of(8);
            (is_pointer && goroutine.field(step, THREAD) == Ok(record)).then_some(goroutine)
        };
        let system = own_at(0).ok_or(Cause::OtherStack)?;
        let present = PRESENT_GOROUTINE.step_by(8).filter_map(own_at).find(|&it| it != system);
        // Assembly may have put anything in the register, even the `g` of another thread.
        let sp = step.register(A::SP)?;
        let is_ours = system.holds(step, sp) || present.is_some_and(|it| it.holds(step, sp));
        if is_ours { Ok(Self { system, present }) } else { Err(Cause::OtherStack) }
    }
}
