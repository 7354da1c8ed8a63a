//! The unwinder that is the table alone.

use core::ops::Range;

use unwind_core::{
    Answer, Arch, Architecture, CacheKey, Cause, FileAddress, LoadBias, Step, Unwinder,
};

use crate::table::{Entry, Table};
use crate::{arm64, x86_64};

/// The mode of an entry that says nothing of its function.
const NO_INFORMATION: u32 = 0;

/// One module's `__unwind_info`, believed at every address; made by
/// [`CompactUnwind::bare`](crate::CompactUnwind::bare).
///
/// In a prologue, an epilogue or a stub it gives a caller that is false and may be plausible. Use
/// it for stacks of return addresses only, for comparison, or to wrap several modules' tables in one
/// [`unwind_code::Exact`].
#[derive(Clone, Copy, Debug)]
pub struct BareCompactUnwind<'a> {
    bytes: &'a [u8],
    text_address: FileAddress,
    pub(crate) bias: LoadBias,
}

impl<'a> BareCompactUnwind<'a> {
    pub(crate) const fn new(bytes: &'a [u8], text_address: FileAddress) -> Self {
        Self { bytes, text_address, bias: LoadBias::new(0) }
    }

    /// Whether the table itself says how to unwind at this address of the process. Where it does
    /// not, ask `__eh_frame`.
    pub fn describes(&self, architecture: Architecture, address: u64) -> bool {
        matches!(self.described_entry(architecture, address), Ok(Some(_)))
    }

    /// The addresses in the process of the entry that [describes](Self::describes) `address`.
    ///
    /// The linker merges the entries of neighbours that unwind alike, so it may be several functions.
    pub fn entry_at(&self, architecture: Architecture, address: u64) -> Option<Range<u64>> {
        let code = self.described_entry(architecture, address).ok()??.code;
        Some(self.address_of(code.start)..self.address_of(code.end))
    }

    /// Whether the frame is in the stretch of code that the table is for, with an entry or without.
    pub(crate) fn is_in_its_code<A: Arch>(&self, step: &Step<'_, A>) -> bool {
        let first = Table::read(self.bytes).ok().and_then(|table| table.first_function());
        let start = self.address_of(first.unwrap_or(0));
        let is_near = step.frame_code().is_some_and(|code| code.range().contains(&start));
        dwarf_mode(A::ID).is_some() && (is_near || self.describes(A::ID, step.lookup_address()))
    }

    fn address_of(&self, offset: u32) -> u64 {
        self.bias.to_process(self.text_address).wrapping_add(offset.into())
    }

    fn described_entry(
        &self,
        architecture: Architecture,
        address: u64,
    ) -> Result<Option<Entry>, Cause> {
        let offset = u32::try_from(address.wrapping_sub(self.address_of(0)));
        let (Ok(offset), Some(dwarf)) = (offset, dwarf_mode(architecture)) else { return Ok(None) };
        if self.bytes.is_empty() {
            return Ok(None);
        }
        let entry = Table::read(self.bytes)?.entry_at(offset)?;
        Ok(entry.filter(|entry| ![NO_INFORMATION, dwarf].contains(&entry.mode())))
    }

    fn answer<A: Arch>(&self, step: &mut Step<'_, A>) -> Result<Answer, Cause> {
        let Some(entry) = self.described_entry(A::ID, step.lookup_address())? else {
            return Ok(Answer::NotMine);
        };
        let Entry { code, encoding } = &entry;
        step.note(format_args!("__unwind_info: the entry for {code:#x?} holds {encoding:#010x}"));
        let body = match A::ID {
            Architecture::X86_64 => x86_64::body(&entry, self.address_of(code.start), step)?,
            _ => arm64::body::<A>(&entry, step.kind())?,
        };
        Ok(body.map_or(Answer::NotMine, |body| body.answer(step)))
    }
}

/// The mode of an entry that leaves its function to `__eh_frame`, if the architecture is supported.
fn dwarf_mode(architecture: Architecture) -> Option<u32> {
    match architecture {
        Architecture::X86_64 => Some(x86_64::DWARF),
        Architecture::Aarch64 => Some(arm64::DWARF),
        _ => None,
    }
}

impl<A: Arch> Unwinder<A> for BareCompactUnwind<'_> {
    type Scratch = ();

    // Kept apart, so that a chain pays for its stack only in Apple's code.
    #[inline(never)]
    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        self.answer(step).into()
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>().with_slice(self.bytes).with(self.address_of(0))
    }
}
