//! x86 instructions as effects, in 64-bit and in 32-bit code.

mod common;
mod encoding;
mod mode;
#[cfg(feature = "i686")]
pub(super) mod narrow;
mod operation;
mod rare;
mod vector;

use self::encoding::Encoding;
use self::mode::Mode;
use self::operation::Operation;
use crate::isa::Reader;
use crate::isa::effect::{Instruction, RegSet};

const LONGEST_INSTRUCTION: usize = 15;

#[inline]
fn decode_in<M: Mode>(reader: &Reader<'_>, address: u64, out: &mut Instruction) -> bool {
    let bytes = reader.bytes_from(address);
    let encoding = Encoding::read::<M>(bytes);
    let (operation, also_written) = match common::parse::<M>(&encoding) {
        Some(operation) => (operation, 0),
        None => match uncommon::<M>(bytes, out) {
            Ok(parsed) => parsed,
            Err(is_decoded) => return is_decoded && usize::from(out.length) <= bytes.len(),
        },
    };
    operation.translate::<M>(reader, address, also_written, out);
    // Only an instruction that writes to memory can be locked.
    let is_misplaced = encoding.prefixes.is_locked && operation.cannot_be_locked();
    usize::from(out.length) <= bytes.len().min(LONGEST_INSTRUCTION) && !is_misplaced
}

/// The error says whether `out` has been filled in without an operation.
#[inline(never)]
fn uncommon<M: Mode>(bytes: &[u8], out: &mut Instruction) -> Result<(Operation, RegSet), bool> {
    let encoding = Encoding::read::<M>(bytes);
    rare::parse::<M>(&encoding)
        .ok_or_else(|| vector::decode::<M>(&encoding).map(|vector| *out = vector).is_some())
}

#[inline]
pub(super) fn decode(reader: &Reader<'_>, address: u64, out: &mut Instruction) -> bool {
    decode_in::<mode::Long>(reader, address, out)
}

#[cfg(feature = "i686")]
#[inline(never)]
pub(super) fn decode_narrow(reader: &Reader<'_>, address: u64, out: &mut Instruction) -> bool {
    match narrow::decode(reader, address) {
        Some(decoded) => decoded.map(|instruction| *out = instruction).is_some(),
        None => decode_in::<mode::Narrow>(reader, address, out),
    }
}

/// Whether the bytes could start a prologue's first instruction to move SP.
#[inline]
pub(super) fn may_open_frame(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0x50..=0x53 | 0x55..=0x57, ..] // push; -Os aligns the stack by pushing any register
            | [0x41, 0x50..=0x57, ..]
            | [0x48, 0x81 | 0x83, 0xec, ..] // sub $n, %rsp
            | [0x48, 0x83, 0xc4, 0x80, ..] // add $-128, %rsp
            | [0x48 | 0x49, 0x89, 0xe0..=0xe7, 0x48, 0x81 | 0x83, 0xe4, ..] // mov %rsp, r; and $n, %rsp
            | [0x48 | 0x4c, 0x8d, _, 0x24, 8, 0x48, 0x81 | 0x83, 0xe4, ..] // lea 8(%rsp), r; and
    )
}
