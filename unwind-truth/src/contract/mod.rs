//! What must hold of every walk, whatever its tables, code and stack contain.

mod watch;

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

use unwind_core::{Arch, CodeMap, Frame, Registers, StackSlice, Stop, Unwinder, Walk, Workspace};

use self::watch::{ReadCounter, SwitchCounter};
use crate::score::Fault;
use crate::{Sample, allocator};

/// Walks are cut off after this many frames.
const FRAMES: usize = 256;
/// How many reads of memory and look-ups of code a walk may make for each frame.
const READS_PER_FRAME: u64 = 1 << 16;
/// How many foreign bytes lie on each side of a stack copy.
const FENCE: usize = 64;

/// A way in which a walk broke the contract.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Violation {
    /// Allocations cannot be seen, so nothing was checked.
    #[error("make `unwind_truth::CountingAllocator` the `#[global_allocator]`")]
    AllocatorMissing,
    /// It allocated or freed memory.
    #[error("the walk used the allocator")]
    Allocated,
    /// It read memory or looked up code more than 65,536 times a frame.
    #[error("the walk did not keep to its budget")]
    OverBudget,
    /// It gave this frame, whose address is not code.
    #[error("{0:?} is not in code")]
    NotCode(Frame),
    /// It gave this frame, whose SP is below its callee's with no change of stack declared.
    #[error("the SP of {0:?} is below its callee's")]
    SpFell(Frame),
    /// It left out this true frame, and no step up to there was marked as a guess.
    #[error("{0:?} was skipped, with no guess")]
    SkippedFrame(Frame),
    /// It gave this frame, which is not a true one, and no step up to there was marked as a guess.
    #[error("{0:?} is false, and is not marked as a guess")]
    FalseFrame(Frame),
    /// Two walks of one sample gave different results; the text has both.
    #[error("{0}")]
    Inconsistent(String),
}

/// Checks that `unwinder` keeps its contract on these samples, which may hold anything at all.
///
/// - A walk allocates nothing. [`CountingAllocator`](crate::CountingAllocator) must be installed.
/// - It ends, within a budget of reads for each frame.
/// - Every frame after the first is in code, and SP rises unless a change of stack is declared.
/// - If the sample has its [truth](Sample::with_truth), no frame is skipped or false before the first
///   that is marked as a guess.
/// - The result, with those marks, depends on nothing but the sample: not on the bytes next to the stack copy, on what
///   the scratch held, or on whether the cache is empty, full of this and the other samples' rules,
///   or not used at all.
///
/// A panic in the unwinder is left to end the test.
///
/// # Errors
/// The first violation found.
pub fn check_contract<A: Arch, U: Unwinder<A> + ?Sized>(
    unwinder: &U,
    code: &dyn CodeMap,
    samples: &[Sample<A>],
) -> Result<(), Violation> {
    let before = allocator::calls();
    drop(black_box(Box::new(0)));
    if allocator::calls() == before {
        return Err(Violation::AllocatorMissing);
    }
    let unwinder = SwitchCounter { inner: unwinder, switches: AtomicUsize::new(0) };
    let walker = Walker { unwinder, code };
    // A workspace turns some of its shortcuts on only if it is large and has been used several
    // times. This one is both, so that they are checked too.
    let mut shared = Workspace::with_capacity(2048);
    for _ in 0..16 {
        Walk::new(
            &walker.unwinder,
            code,
            &StackSlice::new(0, &[]),
            &Registers::new(0, 0),
            &mut shared,
        );
    }
    for sample in samples {
        let first = walker.walk(sample, WalkMode::Fill, &mut Workspace::inline())?;
        sample.truth.iter().try_for_each(|truth| check_against(truth, &first.0))?;
        for mode in [WalkMode::Fill, WalkMode::FillAgain, WalkMode::OneByOne, WalkMode::Uncached] {
            let other = walker.walk(sample, mode, &mut shared)?;
            let guesses =
                |frames: &[Frame]| frames.iter().map(Frame::is_guessed).collect::<Vec<_>>();
            if other != first || guesses(&other.0) != guesses(&first.0) {
                let mode = mode.description();
                return Err(Violation::Inconsistent(format!(
                    "a new workspace gave {first:#x?}\nbut {mode} gave {other:#x?}"
                )));
            }
        }
    }
    Ok(())
}

fn check_against(truth: &[Frame], frames: &[Frame]) -> Result<(), Violation> {
    match Fault::first(truth, frames).filter(|fault| !fault.follows_guess) {
        Some(Fault { skipped: Some(frame), .. }) => Err(Violation::SkippedFrame(frame)),
        Some(Fault { frame, .. }) => Err(Violation::FalseFrame(frame)),
        None => Ok(()),
    }
}

#[derive(Clone, Copy)]
enum WalkMode {
    Fill,
    FillAgain,
    OneByOne,
    Uncached,
}

impl WalkMode {
    fn description(self) -> &'static str {
        match self {
            Self::Fill => "the workspace of the earlier samples",
            Self::FillAgain => "a warm cache",
            Self::OneByOne => "a warm cache, one frame at a time,",
            Self::Uncached => "a walk without the cache",
        }
    }
}

struct Walker<'a, U: ?Sized> {
    unwinder: SwitchCounter<'a, U>,
    code: &'a dyn CodeMap,
}

impl<U: ?Sized> Walker<'_, U> {
    /// The frames of one checked walk, and its stop unless it was cut off.
    fn walk<A: Arch>(
        &self,
        sample: &Sample<A>,
        mode: WalkMode,
        workspace: &mut Workspace<A, U::Scratch>,
    ) -> Result<(Vec<Frame>, Option<Stop>), Violation>
    where
        U: Unwinder<A>,
    {
        // The bytes around the copy differ in each mode, so that a read past it changes the result.
        let fence = [mode as u8 * 0x55; FENCE];
        let fenced: Vec<_> = sample
            .stacks()
            .map(|(start, bytes)| (start, [&fence, bytes, &fence].concat()))
            .collect();
        let stacks: Vec<_> = fenced
            .iter()
            .map(|(start, bytes)| StackSlice::new(*start, &bytes[FENCE..bytes.len() - FENCE]))
            .collect();
        let reads = &Cell::new(0);
        let memory = ReadCounter { inner: &stacks[..], reads };
        let code = ReadCounter { inner: self.code, reads };
        let options = match mode {
            WalkMode::Uncached => sample.options().with_observer(&|_| {}),
            _ => sample.options(),
        };
        let mut frames = vec![Frame::default(); FRAMES];
        self.unwinder.switches.store(0, Ordering::Relaxed);

        let allocator_calls = allocator::calls();
        let mut walk = Walk::new(&self.unwinder, &code, &memory, sample.registers(), workspace)
            .with_options(options);
        let count = match mode {
            WalkMode::Fill | WalkMode::FillAgain => walk.fill(&mut frames).0.len(),
            _ => frames.iter_mut().zip(&mut walk).map(|(slot, frame)| *slot = frame).count(),
        };
        let stop = walk.stop().filter(|_| count < FRAMES);
        // Recovering all registers takes paths through the unwinder that few walks do.
        if matches!(mode, WalkMode::OneByOne) {
            walk.registers();
        }
        if allocator::calls() != allocator_calls {
            return Err(Violation::Allocated);
        }
        if reads.get() > READS_PER_FRAME * count as u64 {
            return Err(Violation::OverBudget);
        }
        frames.truncate(count);
        self.check_frames(&frames)?;
        Ok((frames, stop))
    }

    fn check_frames(&self, frames: &[Frame]) -> Result<(), Violation> {
        let mut switches = self.unwinder.switches.load(Ordering::Relaxed);
        for (callee, &frame) in frames.iter().zip(frames.iter().skip(1)) {
            // A signal trampoline may be the first thing in its page.
            let addresses = [frame.lookup_address(), frame.address()];
            if addresses.iter().all(|&address| self.code.code_at(address).is_none()) {
                return Err(Violation::NotCode(frame));
            }
            if frame.sp().lower_bound() < callee.sp().lower_bound() {
                switches = switches.checked_sub(1).ok_or(Violation::SpFell(frame))?;
            }
        }
        Ok(())
    }
}
