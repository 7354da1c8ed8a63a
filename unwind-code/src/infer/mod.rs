//! From where paths end to where the caller is.

pub(crate) mod analysis;
pub(crate) mod correct;
pub(crate) mod fibers;
pub(crate) mod finding;
pub(crate) mod guesses;
pub(crate) mod readings;
pub(crate) mod roots;
pub(crate) mod working_memory;

pub(crate) mod forward;
pub(crate) mod inner;
pub(crate) mod layout;
mod path_ends;
pub(crate) mod simulate;
