//! What Linux and macOS share.

pub(super) mod pages;
