//! Full `.xdata` records: a header, where the epilogues are, and the codes.
//!
//! A prologue's codes are listed from its last instruction to its first, and an epilogue's from its
//! first to its last. So in both, those that are still to be undone are the tail of the list.

use unwind_core::Cause;

use super::code::{Code, Codes};
use crate::tables::Reader;

pub(super) struct Record<'a> {
    /// In instructions, as every position here is.
    pub(super) length: u32,
    epilogues: Epilogues<'a>,
    codes: &'a [u8],
}

#[derive(Clone, Copy)]
enum Epilogues<'a> {
    /// There is one, which ends the function. Its codes start at this byte.
    AtEnd(u32),
    /// A word for each, in the order of their positions.
    Listed(&'a [[u8; 4]]),
}

struct Epilogue<'a> {
    start: u32,
    /// It includes the return or the jump, for which the code `end` stands.
    length: u32,
    codes: Codes<'a>,
}

impl<'a> Record<'a> {
    pub(super) fn read(mut reader: Reader<'a>) -> Result<Self, Cause> {
        let header = reader.u32()?;
        let (length, version) = (header & 0x3_ffff, header >> 18 & 3);
        if version != 0 {
            return Err(Cause::BadTables);
        }
        let (epilogue_field, code_words) = match (header >> 22 & 0x1f, header >> 27) {
            (0, 0) => reader.u32().map(|extension| (extension & 0xffff, extension >> 16 & 0xff))?,
            small => small,
        };
        let epilogues = match header >> 21 & 1 {
            1 => Epilogues::AtEnd(epilogue_field),
            _ => Epilogues::Listed(reader.bytes(4 * epilogue_field as usize)?.as_chunks().0),
        };
        Ok(Self { length, epilogues, codes: reader.bytes(4 * code_words as usize)? })
    }

    /// What is to be undone at the instruction with this `index`. That may be a call in progress.
    ///
    /// MSVC calls a helper in the prologue that lowers SP for a stack cookie, and one in the
    /// epilogue that raises it again. Each call has the code of an allocation. The first counts as
    /// not yet made, and the second as done, so that the caller's SP is never below the helper's.
    pub(super) fn codes_to_undo(
        &self,
        index: u32,
        is_in_call: bool,
    ) -> Result<impl Iterator<Item = Result<Code, Cause>> + Clone + use<'a>, Cause> {
        let mut codes = self.codes_from(0)?;
        let mut is_epilogue = false;
        if let Some(pending @ 1..) = codes.instruction_count()?.checked_sub(index) {
            codes.skip_instructions(pending);
        } else if self.pushes_cookie()? {
            // Its caller's SP stays the one at the call.
        } else if let Some(epilogue) = self.epilogue_around(index)? {
            (codes, is_epilogue) = (epilogue.codes, true);
            codes.skip_instructions(index - epilogue.start);
            if is_in_call && matches!(codes.clone().next(), Some(Ok(Code::Allocate(_)))) {
                codes.skip_instructions(1);
            }
        } else if let Some(epilogue) = self.epilogue_that_pops_cookie()? {
            (codes, is_epilogue) = (epilogue.codes, true);
        }
        // In an epilogue, this code says just what the caller is taken to do in any case.
        Ok(codes.filter(move |code| !is_epilogue || *code != Ok(Code::CallIsOver)))
    }

    /// The helper that pushes the cookie only allocates, and its one epilogue frees nothing.
    fn pushes_cookie(&self) -> Result<bool, Cause> {
        let has_several = matches!(self.epilogues, Epilogues::Listed([_, _, ..]));
        if has_several || !self.codes_from(0)?.eq([Ok(Code::Allocate(16))]) {
            return Ok(false);
        }
        let only = self.last_epilogue_from(u32::MAX)?;
        Ok(only.is_some_and(|mut it| it.start + 1 == self.length && it.codes.next().is_none()))
    }

    /// The helper that pops the cookie has no prologue, and an epilogue that says that its call is
    /// over. Until then, it is about to free what that epilogue frees.
    fn epilogue_that_pops_cookie(&self) -> Result<Option<Epilogue<'a>>, Cause> {
        if self.codes_from(0)?.next().is_some() {
            return Ok(None);
        }
        let ends_call =
            |last: &Epilogue<'_>| last.codes.clone().any(|code| code == Ok(Code::CallIsOver));
        Ok(self.last_epilogue_from(u32::MAX)?.filter(ends_call))
    }

    fn epilogue_around(&self, index: u32) -> Result<Option<Epilogue<'a>>, Cause> {
        Ok(self.last_epilogue_from(index)?.filter(|last| index - last.start < last.length))
    }

    /// The last epilogue that starts at or before `index`.
    fn last_epilogue_from(&self, index: u32) -> Result<Option<Epilogue<'a>>, Cause> {
        let start_of = |scope: &[u8; 4]| u32::from_le_bytes(*scope) & 0x3_ffff;
        let (start, first_code) = match self.epilogues {
            Epilogues::AtEnd(first_code) => (None, first_code),
            Epilogues::Listed(scopes) => {
                let after = scopes.partition_point(|scope| start_of(scope) <= index);
                let Some(scope) = scopes.get(after.wrapping_sub(1)) else { return Ok(None) };
                (Some(start_of(scope)), u32::from_le_bytes(*scope) >> 22)
            }
        };
        let codes = self.codes_from(first_code)?;
        let length = codes.instruction_count()? + 1;
        let start = start.unwrap_or(self.length.saturating_sub(length));
        Ok((start <= index).then_some(Epilogue { start, length, codes }))
    }

    fn codes_from(&self, byte: u32) -> Result<Codes<'a>, Cause> {
        Ok(Codes(Reader(self.codes.get(byte as usize..).ok_or(Cause::BadTables)?)))
    }
}
