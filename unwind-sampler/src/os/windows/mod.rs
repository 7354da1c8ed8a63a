//! Windows.

pub(super) mod context;
pub(crate) mod function_tables;
pub(super) mod libraries;
pub(super) mod memory;
pub(super) mod pages;
pub(super) mod suspend;
pub(crate) mod thread;
