//! The search for a path that shows where the caller of generated code is.

use unwind_core::{Answer, Arch, Method, Registers, Step};

use super::ends::{self, Worth};
use super::paths::{End, Paths};
use crate::infer::finding::Finding;
use crate::infer::inner::Inner;
use crate::infer::layout::Layout;
use crate::infer::simulate;
use crate::infer::working_memory::WorkingMemory;
use crate::isa::{Position, Reader};

/// The first proof, or else the first guess. `landmarks` is asked about the computed jumps and the
/// addresses in modules at which paths end.
#[inline(never)]
pub(crate) fn answer<'b, A: Arch>(
    step: &mut Step<'b, A>,
    (reader, start): (Reader<'b>, Position),
    WorkingMemory { explorer, simulation, .. }: &mut WorkingMemory<A>,
    landmarks: &mut dyn Inner<A>,
) -> Answer {
    step.note(format_args!("running the generated code forward, along all paths"));
    let mut paths = Paths::new::<A>(explorer, reader, start, step.kind());
    let mut guess = None;
    while let Some(end) = paths.next(step) {
        let path = &paths.explorer.path;
        let (finding, is_guessed) = match end {
            End::Return => (ends::at_return::<A>(path), false),
            End::AfterEpilogue => {
                (Finding::through::<A>(&path.state, &Layout::at_entry::<A>()), true)
            }
            End::ComputedJump(_) if ends::jumps_to_return_address::<A>(path) => {
                (ends::at_return::<A>(path), false)
            }
            End::ComputedJump(address) | End::Module(address) => {
                match simulation.ask(step, path, Registers::new(address, 0), landmarks) {
                    Answer::Rule(rule) => {
                        let layout = Layout::of_rule::<A>(&rule, path.state.abi());
                        (Finding::through::<A>(&path.state, &layout), rule.is_guessed())
                    }
                    Answer::NotMine | Answer::Root => continue,
                    answer => return answer,
                }
            }
        };
        match finding.map(|finding| (finding, ends::worth::<A>(path, &finding))) {
            Some((finding, Worth::Proof)) if !is_guessed => return as_answer(step, &finding),
            Some((finding, Worth::Proof | Worth::Guess)) => guess = guess.or(Some(finding)),
            _ => {}
        }
    }
    guess.map_or(Answer::NotMine, |finding| as_answer(step, &finding).guessed())
}

fn as_answer<A: Arch>(step: &mut Step<'_, A>, finding: &Finding) -> Answer {
    let Some(rule) = finding.to_rule::<A>(Method::CodeAnalysis) else {
        return simulate::caller(step, finding).into();
    };
    if step.wants_registers() {
        simulate::restore(step, finding);
    }
    Answer::Rule(rule)
}
