//! What unwinders need to know about operating systems, on any host.

pub mod linux;

use crate::{Abi, Architecture};

/// A place that a system makes functions return to, though no call precedes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReturnStub {
    /// The return from a signal handler.
    SignalTrampoline,
    /// What a fiber's first function returns to.
    ContextStart,
}

/// The stub that starts between the bytes `before` and `after`, if one does.
#[inline]
pub(crate) fn return_stub(
    abi: Abi,
    architecture: Architecture,
    (before, after): (&[u8], &[u8]),
    is_thumb: bool,
) -> Option<ReturnStub> {
    let linux = linux::port(architecture);
    match abi {
        Abi::SystemV if (linux.returns_from_signal)(after, is_thumb) => {
            Some(ReturnStub::SignalTrampoline)
        }
        Abi::SystemV if (linux.starts_context)(before, after, is_thumb) => {
            Some(ReturnStub::ContextStart)
        }
        Abi::SystemV | Abi::Windows | Abi::Apple => None,
    }
}
