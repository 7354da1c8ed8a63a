//! The runtimes' unwinders, by when the chain asks them.

use unwind_core::{Answer, Arch, Architecture, CodeKind, Step, Unwinder};

use super::{Runtime, cpython, hotspot, luajit, v8};
use crate::tables::TableScratch;

/// For the places at which paths through generated code end. The runtimes know theirs by the bytes
/// there, and the tables are for any other in a module.
pub(crate) struct Landmarks<'a, Tables>(pub(crate) &'a Tables);

impl<A: Arch, Tables: Unwinder<A, Scratch = TableScratch>> Unwinder<A> for Landmarks<'_, Tables> {
    type Scratch = TableScratch;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut TableScratch) -> Answer {
        let is_x86_64 = A::ID == Architecture::X86_64;
        match step.frame_code().map(|code| code.bytes_from(step.address())) {
            Some(code) if is_x86_64 && code.starts_with(hotspot::DISPATCH) => {
                hotspot::InterpreterFrame.step(step, &mut ())
            }
            Some(code) if is_x86_64 && code.starts_with(luajit::EXIT_HANDLER) => {
                luajit::TraceExit.step(step, &mut ())
            }
            Some(code) if is_x86_64 && code.starts_with(luajit::BACK_TO_INTERPRETER) => {
                luajit::TraceEnd.step(step, &mut ())
            }
            _ => match self.0.step(step, scratch) {
                // Anything but a tail call leads into assembly, whose tables may be for other ways in.
                Answer::Rule(rule) if rule.caller_sp().1 <= A::WORD as i32 => Answer::Rule(rule),
                answer => answer.guessed(),
            },
        }
    }
}

/// For generated code that could not be read: what its runtime's frames are usually like.
#[derive(Clone, Copy)]
pub(crate) struct Habits(pub(crate) Option<Runtime>);

impl Habits {
    /// A habit that is surer than a guess at the end of a path, or else `found`.
    pub(crate) fn improve<A: Arch>(self, step: &mut Step<'_, A>, found: Answer) -> Answer {
        let is_weak = found == Answer::NotMine || found.is_guessed();
        let may_be_compiled =
            self.0 == Some(Runtime::HotSpot) && A::ID == Architecture::X86_64 && is_generated(step);
        if !(is_weak && may_be_compiled) {
            return found;
        }
        match hotspot::CompiledFrame.step(step, &mut ()) {
            Answer::Rule(rule) if step.apply(&rule).is_ok_and(|it| step.is_plausible(&it)) => {
                Answer::Rule(rule)
            }
            _ => found,
        }
    }
}

fn is_generated<A: Arch>(step: &Step<'_, A>) -> bool {
    step.frame_code().is_some_and(|code| code.kind() == CodeKind::Anonymous)
}

impl<A: Arch> Unwinder<A> for Habits {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut ()) -> Answer {
        let is_x86_64 = A::ID == Architecture::X86_64;
        let has_bytes = step.frame_code().is_some_and(|code| !code.known_bytes().1.is_empty());
        match self.0.filter(|_| is_generated(step)) {
            Some(Runtime::V8) => v8::Frames.step(step, scratch),
            // Only reading the caller's code has a use for the exact SP, which may be a false one.
            Some(Runtime::HotSpot) if is_x86_64 && has_bytes => {
                hotspot::InterpreterFrame.step(step, scratch).guessed()
            }
            Some(Runtime::CPython) if is_x86_64 => cpython::Trampoline.step(step, scratch),
            _ => Answer::NotMine,
        }
    }
}
