//! From an address to its FDE, its row and the answer.

use core::fmt;
use core::ops::Deref;

use unwind_core::{Answer, Arch, CacheKey, Cause, FrameKind, LoadBias, Step, Unwinder};

use crate::answer::FoundRow;
use crate::cie_cache::CieCache;
use crate::entry::Section;
use crate::expression::Evaluator;
use crate::index::{Hints, Index};
use crate::program::{Interpreter, Program};
use crate::{CallFrameInfo, describe, detour, quirks};

/// The unwinder for one loaded module; made by [`CallFrameInfo::loaded_at`].
///
/// An address that no FDE covers is [not its own](Answer::NotMine).
#[derive(Debug)]
pub struct Dwarf<'a, D> {
    info: &'a CallFrameInfo<D>,
    bias: LoadBias,
}

impl<D: Deref<Target = [u8]>> CallFrameInfo<D> {
    /// The unwinder for the module, loaded with this bias.
    #[inline]
    pub fn loaded_at(&self, bias: LoadBias) -> Dwarf<'_, D> {
        Dwarf { info: self, bias }
    }
}

impl<D> Clone for Dwarf<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Dwarf<'_, D> {}

/// The working memory of [`Dwarf`], about 14 KiB. One serves any number of modules.
#[derive(Default)]
pub struct DwarfScratch {
    pub(crate) interpreter: Interpreter,
    pub(crate) cies: CieCache,
    hints: Hints,
    pub(crate) evaluator: Evaluator,
}

impl fmt::Debug for DwarfScratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DwarfScratch").finish_non_exhaustive()
    }
}

impl<A: Arch, D: Deref<Target = [u8]> + Sync> Unwinder<A> for Dwarf<'_, D> {
    type Scratch = DwarfScratch;

    #[inline]
    fn step(&self, step: &mut Step<'_, A>, scratch: &mut DwarfScratch) -> Answer {
        let section = self.info.section();
        let address = section.size.wrap(self.bias.to_file(step.lookup_address()).get());
        let answer = match self.info.index() {
            Some(index) => scratch.search(step, &section, &index, address),
            None => scratch.scan(step, &section, address),
        };
        answer.unwrap_or_else(|| {
            step.note(format_args!("{}: a malformed entry", section.kind.name()));
            Answer::Failed(Cause::BadTables)
        })
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<DwarfScratch>().with_slice(self.info.section().bytes).with(self.bias.get())
    }
}

/// Each of these methods gives `None` if the tables are malformed.
impl DwarfScratch {
    #[inline]
    fn search<A: Arch>(
        &mut self,
        step: &mut Step<'_, A>,
        section: &Section<'_>,
        index: &Index<'_>,
        address: u64,
    ) -> Option<Answer> {
        let Some(position) = index.search(address, &mut self.hints) else {
            return Some(Answer::NotMine);
        };
        let answer = self.try_fde(step, section, index.fde_offset(position)?, address)?;
        if !matches!(answer, Answer::NotMine) {
            return Some(answer);
        }
        match index.duplicate_before(position) {
            Some(duplicate_before) => {
                self.try_fde(step, section, index.fde_offset(duplicate_before)?, address)
            }
            None => Some(answer),
        }
    }

    #[inline(never)]
    fn scan<A: Arch>(
        &mut self,
        step: &mut Step<'_, A>,
        section: &Section<'_>,
        address: u64,
    ) -> Option<Answer> {
        match section.fdes().find(|(_, fde)| fde.code.contains(&address)) {
            Some((offset, _)) => self.try_fde(step, section, offset, address),
            None => Some(Answer::NotMine),
        }
    }

    fn try_fde<A: Arch>(
        &mut self,
        step: &mut Step<'_, A>,
        section: &Section<'_>,
        offset: usize,
        address: u64,
    ) -> Option<Answer> {
        let entry = section.entry(offset)?;
        let slot = self.cies.get(section, entry.cie?, &mut self.interpreter)?;
        let (cie, initial) = (&slot.cie, &slot.initial);
        let fde = section.fde(entry.body, cie)?;
        if !fde.code.contains(&address) {
            return Some(Answer::NotMine);
        }
        let program = Program {
            section,
            cie,
            initial,
            instructions: fde.instructions,
            start: fde.code.start,
        };
        self.interpreter.run(&program, quirks::row_address::<A>(&fde, address))?;
        quirks::repair::<A>(&mut self.interpreter.row);
        let row = &self.interpreter.row;
        if step.is_observed() {
            describe::note(step, section.kind, offset, &fde, cie, row);
        }
        let evaluator = &mut self.evaluator;
        let answer = FoundRow { section, cie, row, evaluator }.answer(step);
        if let Some((next, sp)) = detour::leads_to(step, row, &answer)
            && let in_file = next.wrapping_sub(step.lookup_address()).wrapping_add(address)
            && fde.code.contains(&in_file)
        {
            self.interpreter.run(&program, FrameKind::Return.lookup_address(in_file))?;
            let found = FoundRow { section, cie, row: &self.interpreter.row, evaluator };
            return Some(detour::caller::<A>(found, next, sp).unwrap_or(answer));
        }
        Some(answer)
    }
}
