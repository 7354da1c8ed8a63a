//! `UNWIND_INFO` records, and the chains that they form.
//!
//! ```text
//! version and flags | prologue's size | count of slots | frame register and offset
//! slots of two bytes, padded to an even count
//! the parent's entry, if the record is chained
//! ```

use unwind_core::{Cause, Register};

use crate::tables::{Function, Reader, Tables};

/// For exceptions, or for cleaning up while they unwind.
const HAS_HANDLER: u8 = 3 << 3;
const IS_CHAINED: u8 = 4 << 3;
/// An entry whose unwind data has this bit points at another entry, and not at a record.
const IS_INDIRECT: u32 = 1;
/// Windows has the same limit.
const MAX_CHAIN: u8 = 32;
/// The operation of version 2's leading slots, which say where the epilogues are.
const EPILOGUE: u8 = 6;

/// The register that instructions and unwind codes call by the low four bits of `number`.
pub(super) fn register(number: u8) -> Register {
    // DWARF has another order for rax, rcx, rdx, rbx, rsp, rbp, rsi and rdi.
    const DWARF: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    Register::new(DWARF[usize::from(number & 15)])
}

/// What one instruction of a prologue does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    /// It pushes the register with this number.
    Push(u8),
    Allocate(u32),
    SetFramePointer,
    /// It stores a register this far above the base of the frame.
    Save(Register, u32),
    SaveVector,
    /// The processor has pushed SS, RSP, the flags, CS and RIP, and perhaps an error code.
    MachineFrame {
        has_error_code: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Code {
    /// How far into the function the instruction ends.
    pub(super) end: u8,
    pub(super) operation: Operation,
}

pub(super) struct Record<'a> {
    pub(super) function: Function,
    pub(super) prologue_size: u8,
    /// The frame pointer, and how far above the base of the frame it points.
    pub(super) frame_pointer: Option<(Register, u16)>,
    pub(super) has_only_a_handler: bool,
    /// Empty in version 1.
    pub(super) epilogue_slots: &'a [[u8; 2]],
    prologue_slots: &'a [u8],
}

impl<'a> Record<'a> {
    /// Also gives the parent's entry.
    fn read(mut reader: Reader<'a>, function: Function) -> Result<(Self, Option<Function>), Cause> {
        let [version_and_flags, prologue_size, count, frame] = reader.array()?;
        let (slots, _) = reader.bytes(2 * usize::from(count))?.as_chunks::<2>();
        let epilogues = match version_and_flags & 7 {
            1 => 0,
            2 => slots.iter().take_while(|[_, operation]| operation & 15 == EPILOGUE).count(),
            _ => return Err(Cause::BadTables),
        };
        let (epilogue_slots, rest) = slots.split_at_checked(epilogues).ok_or(Cause::BadTables)?;
        let mut parent = None;
        if version_and_flags & IS_CHAINED != 0 {
            reader.bytes(2 * usize::from(count % 2))?;
            parent = Some(read_entry(reader)?);
        }
        let frame_pointer = (frame & 15 != 0).then(|| (register(frame), u16::from(frame & 0xf0)));
        let has_only_a_handler =
            version_and_flags & HAS_HANDLER != 0 && count == 0 && parent.is_none();
        let prologue_slots = rest.as_flattened();
        Ok((
            Self {
                function,
                prologue_size,
                frame_pointer,
                has_only_a_handler,
                epilogue_slots,
                prologue_slots,
            },
            parent,
        ))
    }

    /// The prologue's instructions, from the last to the first.
    pub(super) fn codes(&self) -> impl Iterator<Item = Result<Code, Cause>> + use<'a> {
        let mut reader = Reader(self.prologue_slots);
        core::iter::from_fn(move || (!reader.0.is_empty()).then(|| read_code(&mut reader)))
    }
}

fn read_entry(mut reader: Reader<'_>) -> Result<Function, Cause> {
    Ok(Function { code: reader.u32()?..reader.u32()?, unwind_data: reader.u32()? })
}

fn read_code(reader: &mut Reader<'_>) -> Result<Code, Cause> {
    let [end, byte] = reader.array()?;
    let operation = match (byte & 15, byte >> 4) {
        (0, number) => Operation::Push(number),
        (1, 0) => Operation::Allocate(8 * u32::from(reader.u16()?)),
        (1, 1) => Operation::Allocate(reader.u32()?),
        (2, words) => Operation::Allocate(8 * u32::from(words) + 8),
        (3, _) => Operation::SetFramePointer,
        (4, number) => Operation::Save(register(number), 8 * u32::from(reader.u16()?)),
        (5, number) => Operation::Save(register(number), reader.u32()?),
        (8, _) => reader.u16().map(|_| Operation::SaveVector)?,
        (9, _) => reader.u32().map(|_| Operation::SaveVector)?,
        (10, info @ (0 | 1)) => Operation::MachineFrame { has_error_code: info == 1 },
        _ => return Err(Cause::BadTables),
    };
    Ok(Code { end, operation })
}

/// The record of an entry, then that of its parent, and so on. It ends after an error.
pub(super) struct Chain<'a, 'b> {
    tables: &'b Tables<'a>,
    next: Option<Function>,
    links_left: u8,
}

impl<'a, 'b> Chain<'a, 'b> {
    pub(super) fn new(tables: &'b Tables<'a>, function: &Function) -> Self {
        Self { tables, next: Some(function.clone()), links_left: MAX_CHAIN }
    }

    fn follow(&mut self, mut function: Function) -> Result<Record<'a>, Cause> {
        loop {
            self.links_left = self.links_left.checked_sub(1).ok_or(Cause::BadTables)?;
            let reader = self.tables.reader_at(function.unwind_data & !IS_INDIRECT)?;
            if function.unwind_data & IS_INDIRECT == 0 {
                let (record, parent) = Record::read(reader, function)?;
                self.next = parent;
                return Ok(record);
            }
            function = read_entry(reader)?;
        }
    }
}

impl<'a> Iterator for Chain<'a, '_> {
    type Item = Result<Record<'a>, Cause>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next.take().map(|function| self.follow(function))
    }
}
