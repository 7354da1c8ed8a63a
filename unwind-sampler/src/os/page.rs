//! The unit in which memory is readable or not.

/// No page is smaller.
pub(crate) const PAGE: usize = 4096;
