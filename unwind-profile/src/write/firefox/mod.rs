//! The Firefox Profiler's processed format, version 55. The front end upgrades it when it loads it.
//!
//! It is written here because the crate for it, fxprof-processed-profile, has no source lines.

mod categories;
mod document;
mod frames;
mod samples;
mod table;

pub(super) use document::write;
