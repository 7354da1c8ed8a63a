//! One way through the code.

use crate::heuristics::pushed_arguments::Arguments;
use crate::isa::{Isa, Position};
use crate::machine::state::State;
use crate::machine::value::Value;

/// One way through the code, as far as it has been followed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Path {
    pub(crate) at: Position,
    /// The address of the last instruction that was run.
    pub(crate) last: u64,
    pub(crate) state: State,
    /// How many calls it has run past.
    pub(crate) calls: u8,
    /// How often it has made way for other paths, in generated code.
    pub(crate) waits: u8,
    /// The highest SP at any of those calls that might not return.
    pub(crate) sp_at_call: Value,
    /// Whether SP has been below `sp_at_call` since.
    pub(crate) has_pushed: bool,
    /// Whether one of those calls looks as if it never returns.
    pub(crate) is_doubtful: bool,
    pub(crate) arguments: Arguments,
    /// For how many more instructions a jump counts as following an indexed load.
    pub(super) lookup_reach: u8,
}

impl Path {
    pub(crate) const BLANK: Self = Self {
        at: Position::new(0, Isa::A32),
        last: 0,
        state: State::BLANK,
        calls: 0,
        waits: 0,
        sp_at_call: Value::Unknown,
        has_pushed: false,
        is_doubtful: false,
        arguments: Arguments::None,
        lookup_reach: 0,
    };
}
