//! The walk, under scripted unwinders.

mod abi;
mod budget;
mod cache;
mod checks;
mod guesses;
mod limits;
mod output;
mod registers;
mod resume;
mod unchecked;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use unwind_core::*;

const STACK: u64 = 0x7000;
const CODE: [Code<'static>; 1] = [Code::module(0x1000..0x9000)];
/// Frames here are roots.
const ROOT: u64 = 0x8001;

/// An unwinder that is a closure, and counts its calls.
struct Script<F>(F, AtomicUsize);

fn script<F: Fn(&mut Step<'_, X86_64>) -> Answer + Sync>(answer: F) -> Script<F> {
    Script(answer, AtomicUsize::new(0))
}

impl<F> Script<F> {
    /// The number of calls since this was last asked.
    fn calls(&self) -> usize {
        self.1.swap(0, Ordering::Relaxed)
    }
}

impl<A: Arch, F: Fn(&mut Step<'_, A>) -> Answer + Sync> Unwinder<A> for Script<F> {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        self.1.fetch_add(1, Ordering::Relaxed);
        if step.address() == ROOT { Answer::Root } else { self.0(step) }
    }
}

/// A frame that holds nothing but its return address.
fn pop(method: Method) -> Answer {
    Answer::Rule(Rule::new(method, X86_64::SP, 8, Location::Saved(-8)))
}

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Walks from 0x1000 with an empty cache, and then in each way with a warm one, which must all agree.
fn walk_in<U: Unwinder<X86_64>>(
    unwinder: &U,
    code: &dyn CodeMap,
    words: &[u64],
    options: WalkOptions<'_>,
) -> (Vec<Frame>, Stop) {
    let (bytes, mut workspace) = (bytes(words), Workspace::new());
    let (stack, registers) = (StackSlice::new(STACK, &bytes), Registers::new(0x1000, STACK));
    let mut buffer = [Frame::default(); 200];
    let mut fill = |workspace: &mut _| {
        let (frames, stop) = Walk::new(unwinder, code, &stack, &registers, workspace)
            .with_options(options)
            .fill(&mut buffer);
        (frames.to_vec(), stop)
    };
    let cold = fill(&mut workspace);
    let warm = fill(&mut workspace);
    assert_eq!((guesses(&warm.0), &warm), (guesses(&cold.0), &cold));
    let mut one_by_one =
        Walk::new(unwinder, code, &stack, &registers, &mut workspace).with_options(options);
    assert_eq!((one_by_one.by_ref().collect(), one_by_one.stop().unwrap()), cold);
    let mut visited = Vec::new();
    let stop = Walk::new(unwinder, code, &stack, &registers, &mut workspace)
        .with_options(options)
        .for_each_frame(|frame| {
            visited.push(frame);
            ControlFlow::Continue(())
        });
    assert_eq!((visited, stop), cold);
    let (mut parts, mut bookmark) = (Vec::new(), None);
    let stop = loop {
        let new = Walk::new(unwinder, code, &stack, &registers, &mut workspace);
        let mut walk = match bookmark {
            Some(bookmark) => new.with_options(options.with_skip(0)).after(bookmark),
            None => new.with_options(options),
        };
        parts.extend_from_slice(walk.fill_part(&mut [Frame::default(); 2]));
        bookmark = walk.bookmark();
        if let Some(stop) = walk.stop() {
            break stop;
        }
    };
    assert_eq!((parts, stop), cold);
    cold
}

/// What the shortcut gives after a walk, if it gets to the end. That must be what the walk gave.
fn callers_by_shortcut<U: Unwinder<X86_64>>(
    unwinder: &U,
    code: &dyn CodeMap,
    words: &[u64],
) -> Option<Vec<u64>> {
    let (bytes, mut workspace) = (bytes(words), Workspace::new());
    let (stack, registers) = (StackSlice::new(STACK, &bytes), Registers::new(0x1000, STACK));
    let mut buffer = [Frame::default(); 200];
    let (frames, stop) =
        Walk::new(unwinder, code, &stack, &registers, &mut workspace).fill(&mut buffer);
    let mut slots = [0; 200];
    let count = workspace.cached_callers(unwinder, code, &stack, &registers, 0, &mut slots)?;
    let callers = slots[..count].iter().map(|&address| address as u64).collect();
    assert_eq!((&callers, Stop::Complete), (&addresses(&frames[1..]), stop));
    Some(callers)
}

fn walk<U: Unwinder<X86_64>>(unwinder: &U, words: &[u64]) -> (Vec<u64>, Stop) {
    let (frames, stop) = walk_in(unwinder, &CodeSlices::new(&CODE), words, WalkOptions::new());
    callers_by_shortcut(unwinder, &CodeSlices::new(&CODE), words);
    (addresses(&frames), stop)
}

fn addresses(frames: &[Frame]) -> Vec<u64> {
    frames.iter().map(Frame::address).collect()
}

fn guesses(frames: &[Frame]) -> Vec<bool> {
    frames.iter().map(Frame::is_guessed).collect()
}
