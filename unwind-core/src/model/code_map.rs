//! What is code, and what its bytes are.

use core::ops::Range;

use crate::{Abi, Version};

/// Where executable memory came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CodeKind {
    /// An executable or a library.
    Module,
    /// No file: a JIT's output, or a page of trampolines.
    Anonymous,
}

/// One stretch of executable memory.
#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    kind: CodeKind,
    abi: Abi,
    start: u64,
    end: u64,
    /// The address of the first known byte.
    bytes_start: u64,
    bytes: &'a [u8],
}

impl<'a> Code<'a> {
    /// A module's code at these addresses of the process, whose bytes are not known.
    #[inline]
    pub const fn module(range: Range<u64>) -> Self {
        let (start, end) = (range.start, range.end);
        Self {
            kind: CodeKind::Module,
            abi: Abi::SystemV,
            start,
            end,
            bytes_start: start,
            bytes: &[],
        }
    }

    /// Anonymous code at these addresses of the process, whose bytes are not known.
    #[inline]
    pub const fn anonymous(range: Range<u64>) -> Self {
        Self { kind: CodeKind::Anonymous, ..Self::module(range) }
    }

    /// This code, with the bytes that lie at its start. They may end before or after it does.
    #[inline]
    #[must_use]
    pub fn with_bytes(self, bytes: &'a [u8]) -> Self {
        self.with_bytes_at(self.start, bytes)
    }

    /// This code, with the bytes that lie at `address` in place of any earlier ones. Those that lie
    /// outside the code are left out.
    ///
    /// This is for code that has to be copied to be read. A few KiB around a frame's address are
    /// enough for most analyses.
    #[inline]
    #[must_use]
    pub fn with_bytes_at(mut self, address: u64, bytes: &'a [u8]) -> Self {
        let index_of = |edge: u64| edge.saturating_sub(address).min(bytes.len() as u64) as usize;
        self.bytes_start = address.max(self.start);
        self.bytes = bytes.get(index_of(self.start)..index_of(self.end)).unwrap_or_default();
        self
    }

    /// This code, which keeps another calling convention than the default.
    #[inline]
    #[must_use]
    pub const fn with_abi(mut self, abi: Abi) -> Self {
        self.abi = abi;
        self
    }

    /// The calling convention that it keeps.
    #[inline]
    pub const fn abi(&self) -> Abi {
        self.abi
    }

    /// Where it came from.
    #[inline]
    pub const fn kind(&self) -> CodeKind {
        self.kind
    }

    /// Its addresses in the process.
    #[inline]
    pub const fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    /// The address of the first known byte, and all the known bytes.
    #[inline]
    pub const fn known_bytes(&self) -> (u64, &'a [u8]) {
        (self.bytes_start, self.bytes)
    }

    /// The known bytes from `address` on; empty if there are none.
    #[inline]
    pub fn bytes_from(&self, address: u64) -> &'a [u8] {
        self.split_at(address).map_or(&[], |(_, after)| after)
    }

    /// The known bytes before and after `address`, if it lies among them or at their end.
    #[inline]
    pub(crate) fn split_at(&self, address: u64) -> Option<(&'a [u8], &'a [u8])> {
        let offset = usize::try_from(address.checked_sub(self.bytes_start)?).ok()?;
        self.bytes.split_at_checked(offset).filter(|_| !self.bytes.is_empty())
    }
}

/// The code of one address space.
///
/// Walks call these methods, so they must not allocate, lock or panic if the walks run in a signal
/// handler. All addresses are those of the process. The methods with a default are hints, which
/// make code analysis more certain; it works without them.
pub trait CodeMap {
    /// The stretch of executable memory that holds `address`, or `None` if that is not code.
    fn code_at(&self, address: u64) -> Option<Code<'_>>;

    /// Which address space this is. It must change whenever an answer of this map, or of an
    /// unwinder used with it, would: rules are cached under it.
    fn version(&self) -> Version;

    /// The addresses touched by the change that took [`Version::changes`] from `index` to
    /// `index + 1`. On `None`, a cache drops all its rules for this address space.
    fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        let _ = index;
        None
    }

    /// The bounds of the function that holds `address`, with no Thumb bit, if they are known.
    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let _ = address;
        None
    }

    /// The same, but only if the bounds are those of a whole function, which is entered at its start.
    /// This is the one that walks ask.
    ///
    /// A map whose [`function_at`](Self::function_at) answers from unwind tables should override it:
    /// a table's entry may cover the cold part of a function, or several functions.
    fn whole_function_at(&self, address: u64) -> Option<Range<u64>> {
        self.function_at(address)
    }

    /// Whether the ARM code at `address` is Thumb code, if a symbol says.
    fn is_thumb(&self, address: u64) -> Option<bool> {
        let _ = address;
        None
    }

    /// Whether there is known to be no memory at `address`, which is more than not knowing of code.
    ///
    /// A call through a null pointer faults at such an address, so a walk accepts an interrupted
    /// frame there. Finding that frame's caller is left to the unwinders.
    fn is_unmapped(&self, address: u64) -> bool {
        let _ = address;
        false
    }

    /// The bits of an AArch64 return address that hold a signature, if the code
    /// [says](Abi::pointer_auth_mask). A walk's
    /// [options](crate::WalkOptions::with_pointer_auth_mask) go before this.
    fn pointer_auth_mask(&self) -> Option<u64> {
        None
    }

    /// The entry point of the module that holds `address`, with its Thumb bit, if it has one.
    fn entry_point(&self, address: u64) -> Option<u64> {
        let _ = address;
        None
    }

    /// Whether the module that holds `address` is known to be a program. Its entry point then has no
    /// caller, whatever the code there does. A library's may be any function.
    fn is_program(&self, address: u64) -> bool {
        let _ = address;
        false
    }
}
