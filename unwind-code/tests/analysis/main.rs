//! Code analysis through its public interface.

#![cfg(all(feature = "aarch64", feature = "arm", feature = "x86-64"))]

mod abi;
mod against_cfi;
mod generated;
mod guesses;
mod listing;
mod partial;
mod rows;
mod shapes;
mod signals;
mod stages;
mod tables;

use std::sync::Mutex;

use unwind_core::*;

/// Keeps what an unwinder answers, and ends the walk.
struct Listener<U>(U, Mutex<Answer>);

impl<A: Arch, U: Unwinder<A>> Unwinder<A> for Listener<U> {
    type Scratch = U::Scratch;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut U::Scratch) -> Answer {
        *self.1.lock().unwrap() = self.0.step(step, scratch);
        Answer::NotMine
    }
}

/// The answer about one frame, of which no stack was copied.
fn ask<A: Arch, U: Unwinder<A>>(
    unwinder: U,
    code: &dyn CodeMap,
    registers: &Registers<A>,
    workspace: &mut Workspace<A, U::Scratch>,
) -> Answer {
    let listener = Listener(unwinder, Mutex::new(Answer::NotMine));
    Walk::new(&listener, code, &StackSlice::new(0, &[]), registers, workspace).nth(1);
    listener.1.into_inner().unwrap()
}

fn describe<A: Arch>(answer: Answer) -> String {
    if let Answer::Rule(rule) = answer {
        rule.display::<A>().to_string()
    } else {
        format!("{answer:?}")
    }
}
