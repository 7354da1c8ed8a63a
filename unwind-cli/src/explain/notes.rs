//! Turns the unwinders' notes into lines.

use std::cell::RefCell;

use unwind_core::{Arch, CodeMap, Frame, Note};
use unwind_process::AddressSpace;
use unwind_profile::Symbolizer;

use super::disassemble::Disassembler;
use crate::read::{Place, Site};
use crate::text::{file_name, printable};

/// One thing that a walk has told.
pub(super) enum Entry {
    Line(String),
    Frame(Frame),
    /// The answer that the lines before describe has failed the walk's checks.
    Rejection,
}

pub(super) struct Notes<'a, A: Arch> {
    space: &'a AddressSpace<A>,
    disassembler: Disassembler,
    entries: RefCell<Vec<Entry>>,
}

impl<'a, A: Arch> Notes<'a, A> {
    pub(super) fn new(space: &'a AddressSpace<A>) -> Self {
        Self { space, disassembler: Disassembler::new(A::ID), entries: RefCell::default() }
    }

    pub(super) fn add(&self, note: Note<'_>) {
        let entry = match note {
            Note::Text(text) => Entry::Line(printable(&text.to_string()).into_owned()),
            Note::Instruction(address) => Entry::Line(self.instruction(address, false)),
            Note::ThumbInstruction(address) => Entry::Line(self.instruction(address, true)),
            Note::Frame(frame) => Entry::Frame(frame),
            Note::Rejected(_) => Entry::Rejection,
            _ => return,
        };
        self.entries.borrow_mut().push(entry);
    }

    pub(super) fn into_entries(self) -> Vec<Entry> {
        self.entries.into_inner()
    }

    /// Under its address in the file, where `objdump` shows it.
    fn instruction(&self, address: u64, thumb: bool) -> String {
        let shown = self
            .space
            .mapping_at(address)
            .map_or(address, |mapping| mapping.file_address(address).get());
        let bytes = self.space.code_at(address).map_or(&[][..], |code| code.bytes_from(address));
        let text = self.disassembler.text(bytes, shown, thumb);
        format!("  {shown:8x}:  {}", text.as_deref().unwrap_or("(cannot be decoded)"))
    }
}

/// As `main+0x1c (program 0x113c)`.
pub(super) fn describe(site: &Site, symbolizer: &mut Symbolizer) -> String {
    let names = site.names(symbolizer);
    let mut text = names.functions.last().map(|function| function.name.clone()).unwrap_or_default();
    text.extend(names.offset.map(|offset| format!("+{offset:#x}")));
    match &site.place {
        Place::Module(module) => {
            let missing = if module.bytes().is_none() { ", missing or changed" } else { "" };
            text += &format!(" ({} {:#x}{missing})", file_name(module.path()), site.address);
        }
        _ => text.extend(site.origin().map(|origin| format!(" ({origin})"))),
    }
    printable(&text).into_owned()
}
