//! What an ABI decides, for one architecture.

use crate::{Location, Method, Register, Rule};

/// Each field is described at the method of [`Abi`](crate::Abi) that gives it.
pub(super) struct Convention {
    pub(super) callee_saved: &'static [Register],
    pub(super) red_zone: u64,
    pub(super) frame_record: Option<Rule>,
}

/// The usual frame record: the register with this number points at the caller's value of it, and
/// the return address is the next word.
pub(super) const fn pair_at(frame_pointer: u16, word: i32) -> Rule {
    Rule::new(Method::FramePointer, Register::new(frame_pointer), 2 * word, Location::Saved(-word))
        .with_frame_pointer(Location::Saved(-2 * word))
}
