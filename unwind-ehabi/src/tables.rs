//! Finding an address's entry, and the opcodes in it.

use core::ops::Range;

use unwind_core::{Arch, CacheKey, Cause, FileAddress, LoadBias, Step};

use crate::opcodes::Opcodes;

const CANTUNWIND: u32 = 1;
const COMPACT: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    address: u32,
    bytes: &'a [u8],
}

impl core::fmt::Debug for Section<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{} bytes at {:#x}", self.bytes.len(), self.address)
    }
}

impl<'a> Section<'a> {
    pub(crate) const fn new(address: FileAddress, bytes: &'a [u8]) -> Self {
        Self { address: address.get() as u32, bytes }
    }

    fn bytes_from(&self, address: u32) -> &'a [u8] {
        self.bytes.get(address.wrapping_sub(self.address) as usize..).unwrap_or(&[])
    }

    fn word(&self, address: u32) -> Result<u32, Cause> {
        self.bytes_from(address)
            .first_chunk()
            .copied()
            .map(u32::from_le_bytes)
            .ok_or(Cause::BadTables)
    }

    /// Where the word at `address` points: its low 31 bits are a signed distance from itself.
    fn prel31(&self, address: u32) -> Result<u32, Cause> {
        Ok(address.wrapping_add_signed((self.word(address)? << 1) as i32 >> 1))
    }

    /// The opcodes that start `skip` bytes into the word at `address`, and fill `more` words after it.
    fn opcodes(&self, address: u32, skip: usize, more: u32) -> Result<Opcodes<'a>, Cause> {
        let words =
            self.bytes_from(address).get(..4 * (1 + more as usize)).ok_or(Cause::BadTables)?;
        Ok(Opcodes::new(words, skip))
    }

    fn compact_opcodes(&self, address: u32) -> Result<Opcodes<'a>, Cause> {
        let word = self.word(address)?;
        match word >> 24 {
            0x80 => self.opcodes(address, 1, 0),
            0x81 | 0x82 => self.opcodes(address, 2, word >> 16 & 0xff),
            _ => Err(Cause::BadTables),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tables<'a> {
    pub(crate) exidx: Section<'a>,
    pub(crate) extab: Section<'a>,
    pub(crate) bias: LoadBias,
}

impl<'a> Tables<'a> {
    pub(crate) fn add_to(&self, key: CacheKey) -> CacheKey {
        let addresses = u64::from(self.exidx.address) << 32 | u64::from(self.extab.address);
        key.with_slice(self.exidx.bytes)
            .with_slice(self.extab.bytes)
            .with(addresses)
            .with(self.bias.get())
    }

    /// The opcodes for a frame, or `None` if no entry covers it or its entry is CANTUNWIND.
    pub(crate) fn opcodes_for<A: Arch>(
        &self,
        step: &Step<'_, A>,
    ) -> Result<Option<Opcodes<'a>>, Cause> {
        let Some((entry, function)) = self.entry_for(step) else { return Ok(None) };
        let second = entry.wrapping_add(4);
        let word = self.exidx.word(second)?;
        if word == CANTUNWIND {
            step.note(format_args!(
                ".ARM.exidx entry at {entry:#x}, for {function:#x}: CANTUNWIND"
            ));
            return Ok(None);
        }
        let opcodes = if self.exidx.word(entry)? & COMPACT != 0 {
            Err(Cause::BadTables)
        } else if word & COMPACT != 0 {
            // An entry that lies in the index itself cannot go on in further words.
            Section {
                address: second,
                bytes: self.exidx.bytes_from(second).get(..4).unwrap_or(&[]),
            }
            .compact_opcodes(second)
        } else {
            self.extab_opcodes(self.exidx.prel31(second)?)
        }?;
        step.note(format_args!(".ARM.exidx entry at {entry:#x}, for {function:#x}: {opcodes}"));
        Ok(Some(opcodes))
    }

    fn extab_opcodes(&self, address: u32) -> Result<Opcodes<'a>, Cause> {
        if self.extab.word(address)? & COMPACT != 0 {
            return self.extab.compact_opcodes(address);
        }
        // This is the generic model, in which the ABI leaves the layout to the personality routine.
        // The routines of GCC and LLVM use the same one.
        let next = address.wrapping_add(4);
        self.extab.opcodes(next, 1, self.extab.word(next)? >> 24)
    }

    /// The last entry at or below the frame's address, and the start of its code.
    fn entry_for<A: Arch>(&self, step: &Step<'_, A>) -> Option<(u32, u32)> {
        let index = self.search(self.bias.to_file(step.lookup_address()).get() as u32)?;
        // Entries have no length, so the last would otherwise claim every module above this one.
        if index + 1 == self.entry_count() {
            let start = self.bias.to_process(FileAddress::new(self.code_start(index).into()))
                & u64::from(u32::MAX);
            step.code()
                .code_at(start)
                .filter(|code| code.range().contains(&step.lookup_address()))?;
        }
        Some((self.entry_address(index), self.code_start(index)))
    }

    /// The code of the entry that covers `address`, unless that entry is CANTUNWIND.
    pub(crate) fn code_of_entry(&self, address: u32) -> Option<Range<u32>> {
        let index = self.search(address)?;
        let opcodes = self.exidx.word(self.entry_address(index).wrapping_add(4)).ok()?;
        (opcodes != CANTUNWIND).then(|| self.code_start(index)..self.code_start(index + 1))
    }

    /// The index of the last entry whose code starts at or below `address`.
    fn search(&self, address: u32) -> Option<usize> {
        let (mut low, mut high) = (0, self.entry_count());
        while low < high {
            let middle = low + (high - low) / 2;
            if self.code_start(middle) <= address { low = middle + 1 } else { high = middle }
        }
        low.checked_sub(1)
    }

    fn entry_count(&self) -> usize {
        self.exidx.bytes.len() / 8
    }

    fn entry_address(&self, index: usize) -> u32 {
        self.exidx.address.wrapping_add((8 * index) as u32)
    }

    /// Past the last entry, this is the highest address.
    fn code_start(&self, index: usize) -> u32 {
        self.exidx.prel31(self.entry_address(index)).map_or(u32::MAX, |start| start & !1)
    }
}
