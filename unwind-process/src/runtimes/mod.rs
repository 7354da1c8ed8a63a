//! What is known of single runtimes, where reading their code is not enough or not possible.
//!
//! Each file has plain [`Unwinder`](unwind_core::Unwinder)s, for x86-64 unless it says otherwise.

mod cpython;
mod hotspot;
mod list;
mod luajit;
mod runtime;
mod v8;

pub(crate) use list::{Habits, Landmarks};
pub use runtime::Runtime;
