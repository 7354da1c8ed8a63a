//! Guesses about what the code does not say outright. Each file holds one, with its own tests.

pub(crate) mod call_returns;
pub(crate) mod jump_tables;
pub(crate) mod overwritten_return;
pub(crate) mod run_up;
pub(crate) mod thumb_state;
