//! Names for PLT stubs, which have no symbols.
//!
//! Linkers differ in the stubs' size and order, so each stub is decoded: it jumps through a slot
//! in the GOT, and the slot's relocation names the target.

use foldhash::HashMap;
use object::read::elf::{ElfFile, FileHeader, Rel, Rela, SectionHeader, Sym};
use object::{Architecture, File, Object, ObjectSection, SectionIndex, SymbolIndex};

use super::symbols::Symbols;

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

/// Code in a PLT that belongs to no one function.
pub(super) const SHARED_CODE: &str = "[plt]";

pub(super) struct Plt<'a> {
    architecture: Architecture,
    sections: Vec<Section<'a>>,
    /// What ebx holds in the stubs of position-independent i686 code.
    got: u64,
    targets: HashMap<u64, Target<'a>>,
}

struct Section<'a> {
    address: u64,
    code: &'a [u8],
}

#[derive(Clone, Copy)]
enum Target<'a> {
    Named(&'a [u8]),
    /// An indirect function, by the address of its resolver.
    Resolver(u64),
}

impl<'a> Plt<'a> {
    pub(super) fn new(file: &File<'a>) -> Self {
        let sections = SECTIONS.iter().filter_map(|name| {
            let section = file.section_by_name(name)?;
            Some(Section { address: section.address(), code: section.data().ok()? })
        });
        let targets = match file {
            File::Elf32(elf) => targets(elf),
            File::Elf64(elf) => targets(elf),
            _ => HashMap::default(),
        };
        let got = file.section_by_name(".got.plt").or_else(|| file.section_by_name(".got"));
        let got = got.map_or(0, |section| section.address());
        Self { architecture: file.architecture(), sections: sections.collect(), got, targets }
    }

    /// The name and the start of the stub at `address`.
    pub(super) fn find(&self, address: u64, symbols: &Symbols<'a>) -> Option<(String, u64)> {
        let (section, offset) = self.sections.iter().find_map(|section| {
            let offset = usize::try_from(address.checked_sub(section.address)?).ok()?;
            (offset < section.code.len()).then_some((section, offset))
        })?;
        let is_slot = |slot| self.targets.contains_key(&slot);
        let stub = match self.architecture {
            Architecture::X86_64 => section.x86_stub(offset, is_slot, |at| section.x86_64_slot(at)),
            Architecture::I386 => {
                section.x86_stub(offset, is_slot, |at| section.i686_slot(at, self.got))
            }
            Architecture::Riscv32 | Architecture::Riscv64 => {
                section.nearest_stub(offset, Section::riscv_slot)
            }
            Architecture::Aarch64 => section.nearest_stub(offset, Section::aarch64_slot),
            Architecture::Arm => section.nearest_stub(offset, Section::arm_slot),
            _ => None,
        };
        let named = stub.and_then(|(start, slot)| {
            let name = match *self.targets.get(&slot)? {
                Target::Named(name) => name,
                Target::Resolver(address) => symbols.find(address)?.name,
            };
            Some((format!("{}@plt", String::from_utf8_lossy(name)), section.at(start)))
        });
        Some(named.unwrap_or_else(|| (SHARED_CODE.into(), section.address)))
    }
}

impl Section<'_> {
    fn at(&self, offset: usize) -> u64 {
        self.address.wrapping_add(offset as u64)
    }

    fn word(&self, offset: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.code.get(offset..)?.first_chunk()?))
    }

    /// A stub is 8 or 16 bytes long, with a jump through its slot somewhere in it.
    fn x86_stub(
        &self,
        offset: usize,
        is_slot: impl Fn(u64) -> bool,
        slot_at: impl Fn(usize) -> Option<u64>,
    ) -> Option<(usize, u64)> {
        let size = if slot_at(0).is_some() && slot_at(8).is_some() { 8 } else { 16 };
        let start = offset / size * size;
        Some((start, (start..start + size).filter_map(slot_at).find(|&slot| is_slot(slot))?))
    }

    /// `jmp *slot(%rip)`
    fn x86_64_slot(&self, at: usize) -> Option<u64> {
        self.code.get(at..)?.starts_with(&[0xff, 0x25]).then_some(())?;
        Some(self.at(at + 6).wrapping_add_signed((self.word(at + 2)? as i32).into()))
    }

    /// `jmp *slot`, or `jmp *offset(%ebx)`
    fn i686_slot(&self, at: usize, got: u64) -> Option<u64> {
        let base = match self.code.get(at..)? {
            [0xff, 0x25, ..] => 0,
            [0xff, 0xa3, ..] => got as u32,
            _ => return None,
        };
        Some(base.wrapping_add(self.word(at + 2)?).into())
    }

    /// `auipc t3, upper; ld t3, lower(t3)`, or `lw`
    fn riscv_slot(&self, start: usize) -> Option<u64> {
        let (auipc, load) = (self.word(start)?, self.word(start + 4)?);
        let distance = i64::from((auipc & !0xfff) as i32) + i64::from(load as i32 >> 20);
        (auipc & 0xfff == 0xe17 && load & 0xf_efff == 0xe_2e03)
            .then(|| self.at(start).wrapping_add_signed(distance))
    }

    /// The last stub that starts at or before `offset`.
    fn nearest_stub(
        &self,
        offset: usize,
        slot: fn(&Self, usize) -> Option<u64>,
    ) -> Option<(usize, u64)> {
        const MAX_STUB_WORDS: usize = 6;
        let mut starts = (0..=offset & !3).rev().step_by(4).take(MAX_STUB_WORDS);
        starts.find_map(|start| Some((start, slot(self, start)?)))
    }

    /// `[bti c]; adrp x16, page; ldr x17, [x16, #offset]`
    fn aarch64_slot(&self, start: usize) -> Option<u64> {
        const BTI_C: u32 = 0xd503_245f;
        let at = if self.word(start)? == BTI_C { start + 4 } else { start };
        let (adrp, ldr) = (self.word(at)?, self.word(at + 4)?);
        if adrp & 0x9f00_001f != 0x9000_0010 || ldr & 0xffc0_03ff != 0xf940_0211 {
            return None;
        }
        let pages = (adrp >> 5 & 0x7_ffff) << 2 | adrp >> 29 & 3;
        let distance = i64::from((pages << 11) as i32 >> 11) << 12;
        let page = (self.at(at) & !0xfff).wrapping_add_signed(distance);
        Some(page + u64::from(ldr >> 10 & 0xfff) * 8)
    }

    /// `[bx pc]; add ip, pc, #a; add ip, ip, #b; [add ip, ip, #c]; ldr pc, [ip, #d]!`
    fn arm_slot(&self, start: usize) -> Option<u64> {
        const THUMB_BX_PC: u32 = 0x4778;
        let start = if self.word(start)? & 0xffff == THUMB_BX_PC { start + 4 } else { start };
        let mut slot = self.at(start + 8) as u32;
        for index in 0..4 {
            let word = self.word(start + 4 * index)?;
            match (index, word >> 12) {
                (0, 0xe28fc) | (1.., 0xe28cc) => {
                    slot = slot.wrapping_add((word & 0xff).rotate_right((word >> 8 & 0xf) * 2));
                }
                (1.., 0xe5bcf) => return Some(slot.wrapping_add(word & 0xfff).into()),
                _ => break,
            }
        }
        None
    }
}

/// What each slot of the GOT will point to.
fn targets<'a, H: FileHeader>(elf: &ElfFile<'a, H>) -> HashMap<u64, Target<'a>> {
    let (endian, data, sections) = (elf.endian(), elf.data(), elf.elf_section_table());
    let got = [".got", ".got.plt"].map(|name| elf.section_by_name(name));
    let in_got =
        |slot: u64| got.iter().flatten().any(|s| slot.wrapping_sub(s.address()) < s.size());
    let mut targets = HashMap::default();
    let mut add =
        |slot: u64, symbol: Option<SymbolIndex>, table: SectionIndex, addend: Option<i64>| {
            if !in_got(slot) {
                return None;
            }
            let target = match symbol {
                Some(index) if table == elf.elf_dynamic_symbol_table().section() => {
                    let table = elf.elf_dynamic_symbol_table();
                    Target::Named(table.symbol(index).ok()?.name(endian, table.strings()).ok()?)
                }
                Some(_) => return None,
                None => Target::Resolver(addend? as u64),
            };
            targets.insert(slot, target)
        };
    for section in sections.iter() {
        if let Ok(Some((entries, table))) = section.rela(endian, data) {
            for entry in entries {
                let addend = Some(entry.r_addend(endian).into());
                add(entry.r_offset(endian).into(), entry.symbol(endian, false), table, addend);
            }
        } else if let Ok(Some((entries, table))) = section.rel(endian, data) {
            for entry in entries {
                add(entry.r_offset(endian).into(), entry.symbol(endian), table, None);
            }
        }
    }
    targets
}
