//! The question about one frame, those who answer it, and the checks on their answers.

pub(crate) mod answer;
pub(crate) mod chain;
mod check;
pub(crate) mod contract;
pub(crate) mod cursor;
pub(crate) mod options;
pub(crate) mod step;
