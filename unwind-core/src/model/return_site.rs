//! Whether the code at an address is somewhere that a function could return to.

use crate::os::{self, ReturnStub};
use crate::{Arch, Code, CodeKind};

/// What the bytes around a supposed return address say about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReturnSite {
    /// The bytes are not known.
    Unknown,
    /// A call instruction ends here.
    AfterCall,
    /// Linux's return from a signal handler starts here.
    SignalTrampoline,
    /// The stub that `makecontext` gives a fiber as its first return address starts here.
    ContextStart,
    /// Nothing returns here.
    Implausible,
    /// Generated code starts here by loading SP from its frame. An interpreter does so where it
    /// goes on after a call that it has made by a push and a jump.
    Interpreter,
}

impl Code<'_> {
    /// Judges `address` as a return address. It has no Thumb bit; `thumb` gives that.
    pub fn return_site<A: Arch>(&self, address: u64, thumb: bool) -> ReturnSite {
        let Some((before, after)) = self.split_at(address) else {
            return ReturnSite::Unknown;
        };
        if !A::is_aligned(address, thumb) {
            return ReturnSite::Implausible;
        }
        match os::return_stub(self.abi(), A::ID, (before, after), thumb) {
            Some(ReturnStub::SignalTrampoline) => ReturnSite::SignalTrampoline,
            Some(ReturnStub::ContextStart) => ReturnSite::ContextStart,
            None if A::ends_with_call(before, thumb) => ReturnSite::AfterCall,
            None if self.kind() == CodeKind::Anonymous && A::starts_by_reloading_sp(after) => {
                ReturnSite::Interpreter
            }
            None => ReturnSite::Implausible,
        }
    }

    /// The function, with its Thumb bit, that the instruction before a return address calls directly.
    /// The address is given as for [`return_site`](Self::return_site).
    pub fn direct_callee<A: Arch>(&self, address: u64, thumb: bool) -> Option<u64> {
        let (before, _) = self.split_at(address).filter(|_| A::is_aligned(address, thumb))?;
        // A call of the very next instruction only reads the PC.
        A::direct_call_target(before, address, thumb).filter(|&callee| callee != address)
    }
}
