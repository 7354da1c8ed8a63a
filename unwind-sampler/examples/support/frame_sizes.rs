//! An unwinder for generated code, as a JIT would write it.

use unwind_sampler::Native;
use unwind_sampler::unwind_core::{Answer, Arch, Location, Method, Rule, Step, Unwinder};

use crate::codegen::Function;

/// The compiler knows the size of its frames at every instruction.
pub(crate) struct FrameSizes(pub(crate) Function);

impl Unwinder<Native> for FrameSizes {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, Native>, _: &mut ()) -> Answer {
        let (size, has_saved) = self.0.frame_at((step.address() - self.0.range().start) as usize);
        let word = Native::WORD as i32;
        let return_address = if has_saved { Location::Saved(-word) } else { Location::Unchanged };
        // A rule depends on the address alone, so it is cached and this is seldom called.
        Answer::Rule(Rule::new(Method::Custom, Native::SP, size, return_address))
    }
}
