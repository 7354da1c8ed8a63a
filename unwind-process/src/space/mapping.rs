//! One stretch of code in an address space.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use unwind_core::{Arch, FileAddress, LoadBias};

use super::range_tree::Entry;
use crate::Module;
use crate::tables::Tables;

/// What lies behind a range of code. Later mappings may cut the range into pieces, so nothing here
/// is relative to it.
#[derive(Debug, Clone, Default)]
pub(super) struct Backing {
    pub(super) module: Option<Module>,
    pub(super) bias: LoadBias,
    /// The addresses of the whole segment or piece of code, whatever part of it is still mapped.
    pub(super) extent: Range<u64>,
    /// The bytes from the start of `extent`. They are empty if they are not known.
    pub(super) bytes: Bytes,
    /// The tables that came with generated code, in the addresses of the process.
    pub(super) own_tables: Option<Arc<Tables>>,
}

impl Backing {
    /// Generated code is taken to be of any architecture.
    #[inline]
    pub(super) fn is_for<A: Arch>(&self) -> bool {
        self.module.as_ref().is_none_or(|module| module.image().architecture == Some(A::ID))
    }

    #[inline]
    pub(super) fn tables(&self) -> Option<&Tables> {
        self.module.as_ref().map(Module::tables).or(self.own_tables.as_deref())
    }
}

/// A stretch of a module's code in an [`AddressSpace`](crate::AddressSpace).
#[derive(Debug, Clone, Copy)]
pub struct Mapping<'a> {
    module: &'a Module,
    bias: LoadBias,
    range: &'a Range<u64>,
}

impl<'a> Mapping<'a> {
    #[inline]
    pub(super) fn new((range, backing): &'a Entry<Backing>) -> Option<Self> {
        Some(Self { module: backing.module.as_ref()?, bias: backing.bias, range })
    }

    /// The module.
    #[inline]
    pub fn module(&self) -> &'a Module {
        self.module
    }

    /// How far the module's addresses are moved here.
    #[inline]
    pub fn bias(&self) -> LoadBias {
        self.bias
    }

    /// Its addresses in the process.
    #[inline]
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// What the module's file calls an address of the process.
    #[inline]
    pub fn file_address(&self, address: u64) -> FileAddress {
        self.bias.to_file(address)
    }

    /// What the process calls a range of the module's file.
    pub(super) fn process_range(&self, range: Range<u64>) -> Range<u64> {
        let to_process = |address| self.bias.to_process(FileAddress::new(address));
        to_process(range.start)..to_process(range.end)
    }

    /// Where in the mapped file the start of [`range`](Self::range) lies.
    pub fn file_offset(&self) -> u64 {
        let address = self.file_address(self.range.start).get();
        let segment = self.module.image().segment_at(address);
        segment.map_or(address, |s| self.module.start_in_file() + s.offset + (address - s.address))
    }
}
