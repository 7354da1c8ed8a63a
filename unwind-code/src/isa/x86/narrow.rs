//! The instructions and idioms that only 32-bit code has. All others are encoded as in 64-bit code.

use super::mode::{Mode, Narrow};
use crate::isa::Reader;
use crate::isa::effect::{Effect, Flow, Instruction, NOWHERE};

const SP: u8 = Narrow::SP;

/// `None` for any other instruction. The inner `None` is for one that no compiler emits.
#[inline]
pub(super) fn decode(reader: &Reader<'_>, address: u64) -> Option<Option<Instruction>> {
    let all = reader.bytes_from(address);
    let is_prefix =
        |byte: &&u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x66 | 0xf0 | 0xf2 | 0xf3);
    let prefixes = all.iter().take(4).take_while(is_prefix).count();
    let mut out = Instruction::new(prefixes as u8 + 1);
    let push = |out: &mut Instruction| {
        out.transfer(false, NOWHERE, SP, -4);
        out.add(SP, SP, -4);
    };
    match *all.get(prefixes..)? {
        // `inc` and `dec`
        [code @ 0x40..=0x4f, ..] => out.clobber(Narrow::register(code)),
        // Moves between eax and an absolute address.
        [code @ 0xa0..=0xa3, _, _, _, _, ..] => {
            out.length += 4;
            out.clobber(if code < 0xa2 { Narrow::AX } else { NOWHERE });
        }
        // Segment registers are pushed and popped.
        [0x06 | 0x0e | 0x16 | 0x1e, ..] => push(&mut out),
        [0x07 | 0x17 | 0x1f, ..] => out.add(SP, SP, 4),
        // `pusha` and `popa`
        [0x60, ..] => {
            out.transfer(false, Narrow::BP, SP, -24);
            out.add(SP, SP, -32);
        }
        [0x61, ..] => {
            out.push(Effect::Clobber(0xff & !(1 << SP)));
            out.transfer(true, Narrow::BP, SP, 8);
            out.add(SP, SP, 32);
        }
        [0xcd, 0x80, ..] => {
            (out.length, out.flow) = (out.length + 1, Flow::Syscall);
            out.add(Narrow::PC, Narrow::AX, 0);
            out.clobber(Narrow::AX);
        }
        // Code reads its own address by a call, even in a prologue. clang calls the next instruction.
        [0xe8, 0, 0, 0, 0, ..] => {
            out.length += 4;
            push(&mut out);
        }
        // GCC calls `mov (%esp), %reg; ret`.
        [0xe8, a, b, c, d, ..] => {
            out.length += 4;
            let end = address.wrapping_add(out.length.into());
            match *reader
                .bytes_from(end.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()))
            {
                [0x8b, modrm, 0x24, 0xc3, ..] if modrm & 0xc7 == 4 => out.clobber(modrm >> 3),
                _ => return None,
            }
        }
        // Addresses of 16 bits, and `bound`, `les` and `lds`, which are not the prefixes of vectors.
        [0x67 | 0x63, ..] | [0x62 | 0xc4 | 0xc5, ..0xc0, ..] => return Some(None),
        _ => return None,
    }
    Some(Some(out))
}

/// Whether the bytes could start a prologue's first instruction to move SP.
#[inline]
pub(crate) fn may_open_frame(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0x50..=0x53 | 0x55..=0x57, ..] // push
            | [0x81 | 0x83, 0xec, ..] // sub $n, %esp
            | [0x83, 0xc4, 0x80, ..] // add $-128, %esp
            | [0x8d, _, 0x24, 4, 0x81 | 0x83, 0xe4, ..] // lea 4(%esp), r; and $n, %esp
    )
}
