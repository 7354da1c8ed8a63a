//! Steps out of generated code that nobody has registered.
//!
//! Such code can change at any time, and nothing tells us. So its rules stay out of the walk's cache.
//! They are kept here with a hash of the bytes around their address, which each use compares anew.

use std::hash::{DefaultHasher, Hasher};

use unwind_core::{Answer, Rule, Step};

use crate::arch::Native;
use crate::os::memory;
use crate::world::FrameKey;

const PLACES: usize = 256;
/// How many bytes on each side of an address are compared.
const REACH: usize = 48;

#[derive(Clone, Copy)]
struct Known {
    /// A hash of the frame's address, its kind, and the bytes there.
    fingerprint: u64,
    /// `None` if the code did not show where the caller is.
    rule: Option<Rule>,
}

pub(super) struct GeneratedRules(Box<[Option<Known>]>);

impl Default for GeneratedRules {
    fn default() -> Self {
        Self(vec![None; PLACES].into())
    }
}

impl GeneratedRules {
    /// What was found for these bytes before, or else what `analyse` finds.
    pub(super) fn answer(
        &mut self,
        step: &mut Step<'_, Native>,
        analyse: impl FnOnce(&mut Step<'_, Native>) -> Answer,
    ) -> Answer {
        let Some(fingerprint) = fingerprint(step) else { return Answer::NotMine };
        let Some(place) = self.0.get_mut(fingerprint as usize % PLACES) else {
            return Answer::NotMine;
        };
        let known =
            place.filter(|known| known.fingerprint == fingerprint && !step.wants_registers());
        let answer = match known {
            Some(known) => known.rule.map_or(Answer::NotMine, Answer::Rule),
            None => analyse(step),
        };
        let holds_in_any_sample = !step.depends_on_sample() && step.try_spend(0);
        match answer {
            Answer::Rule(rule) if holds_in_any_sample => {
                *place = Some(Known { fingerprint, rule: Some(rule) })
            }
            Answer::NotMine if holds_in_any_sample => {
                *place = Some(Known { fingerprint, rule: None })
            }
            _ => {}
        }
        // After a look at the stack, the walk caches nothing about this frame.
        let _ = step.memory();
        answer
    }
}

/// `None` if the code cannot be read.
fn fingerprint(step: &Step<'_, Native>) -> Option<u64> {
    let address = usize::try_from(step.address()).ok()?;
    let start = address.saturating_sub(REACH).max(address.checked_sub(1)? & !(memory::PAGE - 1));
    let (mut buffer, mut hasher) = ([0; 2 * REACH], DefaultHasher::new());
    let bytes = memory::read_into(start, &mut buffer);
    hasher.write_u64(FrameKey::of(step)?.0);
    hasher.write(bytes);
    (!bytes.is_empty()).then(|| hasher.finish())
}
