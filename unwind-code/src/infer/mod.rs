//! From where paths end to where the caller is.

pub(crate) mod analysis;
pub(crate) mod correct;
pub(crate) mod readings;
pub(crate) mod roots;
pub(crate) mod working_memory;

mod finding;
mod forward;
mod layout;
mod replay;
mod simulate;
