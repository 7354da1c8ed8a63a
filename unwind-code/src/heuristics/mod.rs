//! Guesses about what the code does not say outright. Each file holds one, with its own tests.

pub(crate) mod call_returns;
#[cfg(feature = "alloc")]
pub(crate) mod call_sites;
pub(crate) mod function_end;
pub(crate) mod jump_tables;
pub(crate) mod landing;
pub(crate) mod literal_pools;
pub(crate) mod overwritten_return;
pub(crate) mod popped_arguments;
pub(crate) mod program_start;
pub(crate) mod prologue_search;
pub(crate) mod pushed_arguments;
pub(crate) mod run_up;
pub(crate) mod switch_cases;
pub(crate) mod thumb_state;
pub(crate) mod unreached_code;

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
pub(crate) mod listing;
