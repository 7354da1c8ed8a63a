//! How unwound stacks compare with the true ones.

use unwind_core::{Frame, StackPointer, Stop};

/// How many misses a score keeps of each kind.
const MAX_MISSES: usize = 1000;

/// Something that may be said of one unwound stack. Each is `Exact`, `Short` or `Wrong`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// Every address is right; none is missing and none added.
    Exact,
    /// It is right as far as it goes, and ends early.
    Short,
    /// It holds a frame that was not on the stack, or skips one.
    Wrong,
    /// It is exact and says that it is complete.
    Complete,
    /// It is not exact, yet says that it is complete.
    FalselyComplete,
    /// It is exact, but some frame has no exact SP.
    InexactSp,
    /// It is not wrong, but states a false SP or a false bound for one.
    WrongSp,
    /// It is not wrong, but takes a return address for an interrupted instruction, or the reverse.
    WrongKind,
    /// Some frame is marked as a guess.
    Guessed,
    /// It is wrong, and neither its first false frame nor a younger one is marked as a guess.
    WrongWithoutGuess,
    /// It is wrong, and where it first goes wrong it has left out a true frame for an older one.
    SkipsFrame,
}

/// The tally of [`Verdict`]s on many stacks.
///
/// [`Recording::score`](crate::Recording::score) makes one for an `Unwinder`. For any other kind of
/// unwinder, give [`add`](Self::add) the frames of each [sample](crate::Recording::samples).
#[derive(Clone, Debug, Default)]
pub struct Score {
    samples: usize,
    counts: [usize; Verdict::SkipsFrame as usize + 1],
    misses: Vec<Miss>,
}

/// A stack that is anything less than exact and complete, with every SP and no guess.
#[derive(Clone, Debug)]
pub struct Miss {
    sample: usize,
    verdicts: Vec<Verdict>,
    truth: Vec<Frame>,
    frames: Vec<Frame>,
    stop: Stop,
}

impl Miss {
    /// Which sample it is, counting from 0.
    pub fn sample(&self) -> usize {
        self.sample
    }

    /// All that may be said of it.
    pub fn verdicts(&self) -> &[Verdict] {
        &self.verdicts
    }

    /// The true frames.
    pub fn truth(&self) -> &[Frame] {
        &self.truth
    }

    /// The frames that the unwinder gave.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// Why its walk ended.
    pub fn stop(&self) -> Stop {
        self.stop
    }
}

impl Score {
    /// Judges one more stack.
    pub fn add(&mut self, truth: &[Frame], frames: &[Frame], stop: Stop) {
        let verdicts = judge(truth, frames, stop);
        for &verdict in &verdicts {
            self.counts[verdict as usize] += 1;
        }
        let is_rare = match verdicts[..] {
            [Verdict::Exact] => {
                self.count(Verdict::Exact) - self.count(Verdict::Complete) <= MAX_MISSES
            }
            _ => verdicts.iter().any(|&verdict| self.count(verdict) <= MAX_MISSES),
        };
        if is_rare && verdicts != [Verdict::Exact, Verdict::Complete] {
            let (truth, frames) = (truth.to_vec(), frames.to_vec());
            self.misses.push(Miss { sample: self.samples, verdicts, truth, frames, stop });
        }
        self.samples += 1;
    }

    /// How many stacks were judged.
    pub fn samples(&self) -> usize {
        self.samples
    }

    /// How many stacks got this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.counts[verdict as usize]
    }

    /// What share of the stacks got this verdict, from 0 to 1.
    pub fn share(&self, verdict: Verdict) -> f64 {
        self.count(verdict) as f64 / self.samples.max(1) as f64
    }

    /// The misses, in order. Past the 1,000th with one fault, those with only that fault are left out.
    pub fn misses(&self) -> &[Miss] {
        &self.misses
    }
}

/// A frame that is not the true one at its depth.
#[derive(Clone, Copy)]
pub(crate) struct Fault {
    pub(crate) frame: Frame,
    /// The true one, if the frame belongs further up.
    pub(crate) skipped: Option<Frame>,
    /// The frame or a younger one is marked as a guess.
    pub(crate) follows_guess: bool,
}

impl Fault {
    pub(crate) fn first(truth: &[Frame], frames: &[Frame]) -> Option<Self> {
        let depth =
            truth.iter().zip(frames).take_while(|(a, b)| a.address() == b.address()).count();
        let frame = *frames.get(depth)?;
        let is_older = truth[depth..].iter().any(|older| older.address() == frame.address());
        let follows_guess = frames[..=depth].iter().any(Frame::is_guessed);
        Some(Self { frame, skipped: is_older.then(|| truth[depth]), follows_guess })
    }
}

fn judge(truth: &[Frame], frames: &[Frame], stop: Stop) -> Vec<Verdict> {
    let any = |test: fn(&Frame, &Frame) -> bool| truth.iter().zip(frames).any(|(a, b)| test(a, b));
    let fault = Fault::first(truth, frames);
    let wrong = fault.is_some();
    let exact = !wrong && frames.len() == truth.len();
    let false_sp = any(|truth, frame| match (truth.sp().exact(), frame.sp()) {
        (Some(truth), StackPointer::Exact(sp)) => sp != truth,
        (Some(truth), StackPointer::AtLeast(bound)) => bound > truth,
        _ => false,
    });
    let all = [
        (Verdict::Exact, exact),
        (Verdict::Short, !exact && !wrong),
        (Verdict::Wrong, wrong),
        (Verdict::Complete, exact && stop.is_complete()),
        (Verdict::FalselyComplete, !exact && stop.is_complete()),
        (Verdict::InexactSp, exact && any(|_, frame| frame.sp().exact().is_none())),
        (Verdict::WrongSp, !wrong && false_sp),
        (Verdict::WrongKind, !wrong && any(|truth, frame| truth.kind() != frame.kind())),
        (Verdict::Guessed, frames.iter().any(Frame::is_guessed)),
        (Verdict::WrongWithoutGuess, fault.is_some_and(|fault| !fault.follows_guess)),
        (Verdict::SkipsFrame, fault.is_some_and(|fault| fault.skipped.is_some())),
    ];
    all.into_iter().filter_map(|(verdict, holds)| holds.then_some(verdict)).collect()
}

#[cfg(test)]
mod tests {
    use unwind_core::StackPointer::{AtLeast, Exact as At};
    use unwind_core::{Cause, FrameKind, Method};

    use super::Verdict::*;
    use super::*;

    fn frame(address: u64, sp: StackPointer) -> Frame {
        Frame::new(address, sp, FrameKind::Return, Method::Custom)
    }

    #[test]
    fn each_fault_gets_its_verdict() {
        let (a, b, c) = (frame(1, At(16)), frame(2, At(32)), frame(3, At(48)));
        let interrupted = Frame::new(2, At(32), FrameKind::Instruction, Method::Custom);
        let lost = Stop::Short(Cause::NoUnwindInfo);
        let of = |frames: &[Frame], stop| judge(&[a, b, c], frames, stop);

        assert_eq!(of(&[a, b, c], Stop::Complete), [Exact, Complete]);
        assert_eq!(of(&[a, b, c], lost), [Exact]);
        assert_eq!(of(&[a, b], lost), [Short]);
        assert_eq!(of(&[a, b], Stop::Complete), [Short, FalselyComplete]);
        assert_eq!(of(&[a, c], lost), [Wrong, WrongWithoutGuess, SkipsFrame]);
        assert_eq!(of(&[a, b, c, c], lost), [Wrong, WrongWithoutGuess]);
        assert_eq!(of(&[a, b.guessed(), c], lost), [Exact, Guessed]);
        assert_eq!(of(&[a, c.guessed()], lost), [Wrong, Guessed, SkipsFrame]);
        // A guess further up does not excuse the step that went wrong.
        assert_eq!(of(&[a, a, c.guessed()], lost), [Wrong, Guessed, WrongWithoutGuess]);
        assert_eq!(of(&[a, frame(2, At(24))], lost), [Short, WrongSp]);
        assert_eq!(of(&[a, frame(2, AtLeast(24)), c], lost), [Exact, InexactSp]);
        assert_eq!(of(&[a, frame(2, AtLeast(40)), c], lost), [Exact, InexactSp, WrongSp]);
        assert_eq!(of(&[a, interrupted], lost), [Short, WrongKind]);
    }
}
