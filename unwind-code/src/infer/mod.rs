//! From where paths end to where the caller is.

pub(crate) mod analysis;
pub(crate) mod finding;
pub(crate) mod forward;
pub(crate) mod layout;
pub(crate) mod replay;
pub(crate) mod roots;
pub(crate) mod simulate;
