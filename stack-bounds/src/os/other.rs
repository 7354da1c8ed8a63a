//! Systems that cannot be asked: only a registered top works.

use std::io;
use std::ops::Range;

use crate::StackBounds;

pub(crate) fn current() -> io::Result<StackBounds> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn alternate() -> Option<StackBounds> {
    None
}

pub(crate) fn is_readable(_: Range<usize>) -> bool {
    true
}
