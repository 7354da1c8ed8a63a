//! Whether a path through a function goes on after a call, and with how much doubt.

use unwind_core::Arch;

use super::guide::Guide;
use super::progress::Tracer;
use super::rows::{Doubt, Full};
use super::trail::Ending;
use crate::heuristics::call_returns::{self, Returns};
use crate::heuristics::popped_arguments;
use crate::heuristics::pushed_arguments::Arguments;
use crate::isa::effect::Effect;

/// Code that lies further from the entry than this, or before it, is taken for a cold part.
const FUNCTION_BYTES: u64 = 128 << 10;

impl<G: Guide> Tracer<'_, G> {
    /// The path has run the call at `address`, and is at its return address.
    pub(super) fn call<A: Arch>(&mut self, address: u64) -> Result<Option<Ending>, Full> {
        let (after, shape) = (self.now.path.at, self.now.tracker.shape);
        let (fits, is_probe) =
            (shape.fits_a_call::<A>(self.reader.abi()), self.is_stack_probe::<A>());
        let bounds = self.bounds_at(address);
        let returns = match bounds.as_ref() {
            _ if is_probe => Returns::Surely,
            _ if self.guide.never_returns_to(after.address) => Returns::Never,
            Some(bounds) if self.reader.skip_padding(after.isa, after.address) >= bounds.end => {
                Returns::Never
            }
            // Whatever follows is this function's too, so a close look would change little.
            Some(_) if fits && !after.isa.is_arm() => Returns::Probably,
            _ => call_returns::returns(self.reader, address, after),
        };

        let (path, evidence) = (&self.now.path, &mut self.now.evidence);
        if !path.doubt.is_guess() {
            evidence.has_fitting_call |= fits;
            evidence.has_linked_frame |= shape.has_record() || (fits && A::LR.is_some());
            evidence.has_unfit_call |= !fits && returns != Returns::Surely;
        }
        let has_arguments = path.arguments == Arguments::Passed && !shape.has_record();
        if fits && !has_arguments && !path.doubt.is_guess() {
            let body = self.shape_id()?;
            self.now.candidates.add_body(body);
        }
        // This is how a cold part looks that is taken for a function. What follows it may be one.
        let lacks_frame = shape.is_frameless::<A>() && bounds.is_none();
        if returns == Returns::Never || (lacks_frame && returns != Returns::Surely) {
            self.now.evidence.is_open |= returns != Returns::Never;
            return Ok(Some(Ending::Unconfirmed));
        }

        let is_cold = address.wrapping_sub(self.now.entry.address) > FUNCTION_BYTES;
        let may_leave_function = bounds.is_none()
            && ((is_cold && self.guide.is_jumped_to(after.address) != Some(false))
                || self.reader.opens_frame(after.isa, after.address)
                || self.reader.is_marked_as_entry(after.isa, after.address));
        // A path that runs from one frame into another function has SP off by the return address.
        let has_run_astray = !fits
            && returns != Returns::Surely
            && self.now.evidence.has_fitting_call
            && (bounds.is_none() && !shape.has_record() && self.now.path.doubt != Doubt::NONE);
        if has_run_astray {
            self.now.trail.turn_into_guess();
        }
        let keeps_arguments = has_arguments && !popped_arguments::by_caller(self.reader, after);
        let is_doubtful = returns == Returns::Doubtfully
            || has_run_astray
            || (returns != Returns::Surely && (keeps_arguments || may_leave_function));
        let doubt = match returns {
            _ if is_doubtful => self.now.path.doubt.past_doubtful_call(),
            Returns::Surely => self.now.path.doubt,
            _ => self.now.path.doubt.max(Doubt::SLIGHT),
        };
        // A function may push arguments for any number of calls in a row. Other signs add up.
        if doubt == Doubt::MOST && (is_cold || has_run_astray || returns == Returns::Doubtfully) {
            return Ok(Some(Ending::Unconfirmed));
        }
        if returns != Returns::Surely {
            self.now.trail.mark_call(self.offset_of(after.address), is_doubtful);
            (self.now.path.follows_call, self.now.path.is_certain) = (true, false);
        }
        self.now.tracker.has_changed |= doubt != self.now.path.doubt;
        self.now.path.doubt = doubt;
        self.now.tracker.return_from_call::<A>(is_probe);
        if let bytes @ 1.. = popped_arguments::by_call(self.reader, after) {
            self.now.tracker.pop_arguments::<A>(bytes);
        }
        Ok(None)
    }

    /// Before a large frame is made, its size may be passed to a function that touches its pages.
    fn is_stack_probe<A: Arch>(&self) -> bool {
        let (after, tracker) = (self.now.path.at, &self.now.tracker);
        let lowers_sp = |effect: &Effect| {
            matches!(*effect, Effect::AddRegister { to, by, subtract: true, .. }
                if to == after.isa.stack_pointer() && tracker.constant::<A>(by).is_some())
        };
        tracker.shape.has_no_locals()
            && (self.reader.decode(after.isa, after.address))
                .is_some_and(|next| next.effects.first().is_some_and(lowers_sp))
    }
}
