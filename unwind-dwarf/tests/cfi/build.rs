//! Assembles sections.

use unwind_core::{Arch, Architecture, FileAddress};
use unwind_dwarf::{AddressSize, CallFrameInfo};

pub(crate) const EH_FRAME: u64 = 0x9000;
pub(crate) const HEADER: u64 = 0x8000;
/// Where the function of [`one_function`] starts.
pub(crate) const FUNCTION: u64 = 0x1000;

pub(crate) type Info = CallFrameInfo<Vec<u8>>;

/// Call frame instructions. Slots are counted in words below the CFA.
pub(crate) mod op {
    pub(crate) fn uleb(mut value: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        while value >= 0x80 {
            bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        bytes.push(value as u8);
        bytes
    }
    pub(crate) fn advance(units: u8) -> Vec<u8> {
        if units < 0x40 { vec![0x40 | units] } else { vec![0x02, units] }
    }
    pub(crate) fn def_cfa(register: u8, offset: u64) -> Vec<u8> {
        [vec![0x0c, register], uleb(offset)].concat()
    }
    pub(crate) fn cfa_offset(offset: u64) -> Vec<u8> {
        [vec![0x0e], uleb(offset)].concat()
    }
    pub(crate) fn cfa_register(register: u8) -> Vec<u8> {
        vec![0x0d, register]
    }
    pub(crate) fn cfa_expression(code: &[u8]) -> Vec<u8> {
        [&[0x0f], &uleb(code.len() as u64)[..], code].concat()
    }
    pub(crate) fn saved(register: u8, slot: u8) -> Vec<u8> {
        vec![0x80 | register, slot]
    }
    pub(crate) fn saved_at(register: u8, code: &[u8]) -> Vec<u8> {
        [&[0x10, register, code.len() as u8], code].concat()
    }
    pub(crate) fn held_in(register: u8, holder: u8) -> Vec<u8> {
        vec![0x09, register, holder]
    }
    pub(crate) fn undefined(register: u8) -> Vec<u8> {
        vec![0x07, register]
    }
    pub(crate) fn restore(register: u8) -> Vec<u8> {
        vec![0xc0 | register]
    }
    pub(crate) fn remember() -> Vec<u8> {
        vec![0x0a]
    }
    pub(crate) fn recall() -> Vec<u8> {
        vec![0x0b]
    }
}

/// A CIE. The defaults are what GCC writes for the architecture.
#[derive(Clone)]
pub(crate) struct Cie {
    pub(crate) letters: &'static str,
    pub(crate) data: Vec<u8>,
    pub(crate) return_column: u8,
    pub(crate) instructions: Vec<u8>,
    factors: [u8; 2],
}

impl Cie {
    pub(crate) fn of<A: Arch>() -> Self {
        let (factors, return_column, instructions) = match A::ID {
            Architecture::X86_64 => ([1, 0x78], 16, [op::def_cfa(7, 8), op::saved(16, 1)].concat()),
            Architecture::Aarch64 => ([4, 0x78], 30, op::def_cfa(31, 0)),
            _ => ([2, 0x7c], 14, op::def_cfa(13, 0)),
        };
        Self { letters: "zR", data: vec![0x1b], return_column, instructions, factors }
    }

    pub(crate) fn with_letters(self, letters: &'static str) -> Self {
        Self { letters, ..self }
    }

    /// Its fields from the alignment factors on, with no augmentation.
    pub(crate) fn plain_fields(&self) -> Vec<u8> {
        [&self.factors[..], &[self.return_column], &self.instructions].concat()
    }
}

#[derive(Default)]
pub(crate) struct EhFrame {
    pub(crate) bytes: Vec<u8>,
    cie: usize,
    functions: Vec<(u64, usize)>,
}

impl EhFrame {
    pub(crate) fn cie(mut self, cie: &Cie) -> Self {
        self.cie = self.bytes.len();
        let fields = [0, cie.factors[0], cie.factors[1], cie.return_column, cie.data.len() as u8];
        let head = [0, 0, 0, 0, 1];
        self.bytes.extend(entry(&[
            &head,
            cie.letters.as_bytes(),
            &fields,
            &cie.data,
            &cie.instructions,
        ]));
        self
    }

    pub(crate) fn fde(mut self, start: u64, length: u32, program: &[Vec<u8>]) -> Self {
        let offset = self.bytes.len();
        self.functions.push((start, offset));
        let distance = start.wrapping_sub(EH_FRAME + offset as u64 + 8);
        let fields =
            [(offset + 4 - self.cie) as u32, distance as u32, length].map(u32::to_le_bytes);
        self.bytes.extend(entry(&[&fields.concat(), &[0], &program.concat()]));
        self
    }

    pub(crate) fn header(&self) -> Vec<u8> {
        let mut functions = self.functions.clone();
        functions.sort_by_key(|&(start, _)| start);
        let pairs = functions.iter().flat_map(|&(start, offset)| [start, EH_FRAME + offset as u64]);
        let words = [0x3b03_1b01, EH_FRAME - HEADER - 4, functions.len() as u64];
        let words = words.into_iter().chain(pairs.map(|address| address.wrapping_sub(HEADER)));
        words.flat_map(|word| (word as u32).to_le_bytes()).collect()
    }

    pub(crate) fn bare<A: Arch>(&self) -> Info {
        CallFrameInfo::eh_frame(self.bytes.clone(), FileAddress::new(EH_FRAME), size::<A>())
    }

    pub(crate) fn with_header<A: Arch>(&self) -> Info {
        self.bare::<A>().with_header(self.header(), FileAddress::new(HEADER))
    }
}

pub(crate) fn size<A: Arch>() -> AddressSize {
    if A::WORD == 8 { AddressSize::Bits64 } else { AddressSize::Bits32 }
}

/// The parts, after their length.
pub(crate) fn entry(parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32).to_le_bytes()[..], &body].concat()
}

/// Tables for 0x100 bytes at [`FUNCTION`].
pub(crate) fn one_function<A: Arch>(program: &[Vec<u8>]) -> Info {
    one_function_of::<A>(&Cie::of::<A>(), program)
}

pub(crate) fn one_function_of<A: Arch>(cie: &Cie, program: &[Vec<u8>]) -> Info {
    EhFrame::default().cie(cie).fde(FUNCTION, 0x100, program).with_header::<A>()
}
