//! The question about one frame, those who answer it, and the checks on their answers.

pub(crate) mod answer;
mod ask;
pub(crate) mod cache_key;
mod check;
pub(crate) mod context;
pub(crate) mod contract;
pub(crate) mod cursor;
pub(crate) mod options;
pub(crate) mod step;
mod suppose;
mod wrappers;
