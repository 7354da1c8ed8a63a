//! What the system offers for looking into another process.

mod linux;

pub(crate) use linux::*;
