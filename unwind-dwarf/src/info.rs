//! One section of call frame information, and its index.

use core::fmt;
use core::ops::{Deref, Range};

use unwind_core::FileAddress;

use crate::entry::{Kind, Section};
use crate::index::{Header, Index};
use crate::reader::AddressSize;

/// A module's `.eh_frame` or `.debug_frame`, wherever the module is loaded.
///
/// `D` holds the bytes: a `&[u8]`, a `Vec<u8>`, an `Arc<[u8]>` or the like. Nothing is read until
/// a walk asks.
#[derive(Clone)]
pub struct CallFrameInfo<D> {
    bytes: D,
    address: u64,
    kind: Kind,
    size: AddressSize,
    lookup: Lookup<D>,
}

#[derive(Clone)]
enum Lookup<D> {
    Scan,
    Header {
        bytes: D,
        table: Range<usize>,
        address: u64,
    },
    #[cfg(feature = "alloc")]
    Built {
        pairs: alloc::vec::Vec<u8>,
        code_base: u64,
    },
}

impl<D: Deref<Target = [u8]>> CallFrameInfo<D> {
    /// The `.eh_frame` at `address`. The bytes may run on past the section's end.
    ///
    /// Each new address costs a scan of it, until it gets a [header](Self::with_header) or an index.
    pub fn eh_frame(bytes: D, address: FileAddress, size: AddressSize) -> Self {
        Self { bytes, address: address.get(), kind: Kind::EhFrame, size, lookup: Lookup::Scan }
    }

    /// A `.debug_frame`, decompressed. Each new address costs a scan of it, until it gets an index.
    pub fn debug_frame(bytes: D, size: AddressSize) -> Self {
        Self { bytes, address: 0, kind: Kind::DebugFrame, size, lookup: Lookup::Scan }
    }

    /// Searches by the table of the `.eh_frame_hdr` at `address`.
    ///
    /// A header that is damaged, has no table or belongs to another section is ignored.
    #[must_use]
    pub fn with_header(mut self, bytes: D, address: FileAddress) -> Self {
        if let Some(header) = Header::parse(&bytes, address.get(), self.size)
            && let Some(table) = header.table
            && (self.kind, self.address) == (Kind::EhFrame, header.eh_frame_address)
        {
            self.lookup = Lookup::Header { bytes, table, address: address.get() };
        }
        self
    }

    /// Reads the section through and builds an index of 8 bytes a function, unless a header gave one.
    #[cfg(feature = "alloc")]
    #[must_use]
    pub fn indexed(mut self) -> Self {
        if let Lookup::Scan = self.lookup {
            let (pairs, code_base) = crate::index::build(self.section());
            self.lookup = Lookup::Built { pairs: pairs.into_flattened(), code_base };
        }
        self
    }

    /// The code described by the entry that covers `address`. That is usually one function, or the
    /// cold part of one.
    pub fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        let (_, code) = self.fde_at(address.get())?;
        Some(FileAddress::new(code.start)..FileAddress::new(code.end))
    }

    /// Where the first entry after `address` starts.
    pub fn next_entry_start(&self, address: FileAddress) -> Option<FileAddress> {
        let is_after = |start: &u64| *start > address.get();
        let start = match self.index() {
            Some(index) => index.start_after(address.get()).filter(is_after),
            None => self.section().fdes().map(|(_, fde)| fde.code.start).filter(is_after).min(),
        };
        start.map(FileAddress::new)
    }

    /// The offset of the entry that covers `address`, and its code.
    pub(crate) fn fde_at(&self, address: u64) -> Option<(usize, Range<u64>)> {
        let section = self.section();
        let covers = |(_, code): &(usize, Range<u64>)| code.contains(&address);
        match self.index() {
            Some(index) => {
                let last = index.search_afresh(address)?;
                let positions = [Some(last), index.duplicate_before(last)].into_iter().flatten();
                let offsets = positions.filter_map(|position| index.fde_offset(position));
                offsets.filter_map(|at| Some((at, section.code_of(at)?))).find(covers)
            }
            None => section.fdes().map(|(offset, fde)| (offset, fde.code)).find(covers),
        }
    }

    #[inline]
    pub(crate) fn section(&self) -> Section<'_> {
        Section { bytes: &self.bytes, address: self.address, kind: self.kind, size: self.size }
    }

    #[inline]
    pub(crate) fn index(&self) -> Option<Index<'_>> {
        let (pairs, code_base, fde_base) = match &self.lookup {
            Lookup::Scan => return None,
            Lookup::Header { bytes, table, address } => {
                (bytes.get(table.clone())?, *address, address.wrapping_sub(self.address))
            }
            #[cfg(feature = "alloc")]
            Lookup::Built { pairs, code_base } => (&pairs[..], *code_base, 0),
        };
        Some(Index { pairs: pairs.as_chunks().0, code_base, fde_base })
    }
}

impl<D> fmt::Debug for CallFrameInfo<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallFrameInfo").field("section", &self.kind.name()).finish_non_exhaustive()
    }
}

/// Where the `.eh_frame_hdr` at `address` says that `.eh_frame` is.
///
/// In a file without section headers, or a module in memory, nothing else says.
pub fn eh_frame_address(
    header: &[u8],
    address: FileAddress,
    size: AddressSize,
) -> Option<FileAddress> {
    Some(FileAddress::new(Header::parse(header, address.get(), size)?.eh_frame_address))
}
