//! One module for each family of systems, all with the same functions.

#[cfg(any(target_vendor = "apple", test))]
mod apple;
mod page;
pub(crate) use page::{page_size, page_start};

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

#[cfg(not(any(unix, windows)))]
mod other;
#[cfg(not(any(unix, windows)))]
pub(crate) use other::*;
