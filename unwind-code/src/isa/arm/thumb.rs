//! Thumb and Thumb-2 instructions as effects. A wide one is held with its first halfword on top.

use super::builder::{Addressing, Builder, IP, LR, PC, SP, reg};
use crate::isa::Reader;
use crate::isa::effect::{Effect, Flow, InlineTable, Instruction, Reg, bit, bits, signed};

pub(crate) fn is_wide(first_halfword: u16) -> bool {
    first_halfword >= 0xe800
}

pub(crate) fn decode(reader: &Reader<'_>, address: u64) -> Option<Instruction> {
    let first = reader.halfword(address).filter(|_| address.is_multiple_of(2))?;
    let pc = address.wrapping_add(4);
    let mut b = Builder { reader, literal_base: pc & !3, is_a32: false, out: Instruction::new(2) };
    if is_wide(first) {
        b.out.length = 4;
        wide(
            &mut b,
            pc,
            u32::from(first) << 16 | u32::from(reader.halfword(address.wrapping_add(2))?),
        )?;
    } else {
        narrow(&mut b, pc, first.into());
    }
    Some(b.finish())
}

/// Whether the instruction could be a prologue's first to move SP.
pub(crate) fn may_open_frame(first: u16, second: u16) -> bool {
    match first {
        0xb400..=0xb5ff | 0xb080..=0xb0ff | 0xe92d | 0xe96d | 0xed2d | 0xed6d => true,
        0xf84d => second & 0x0f00 == 0x0d00,
        0xf1ad | 0xf5ad | 0xf2ad | 0xf6ad => second & 0x8f00 == 0x0d00,
        _ => false,
    }
}

fn low(word: u32, at: u32) -> Reg {
    bits(word, at + 2, at) as Reg
}

fn narrow(b: &mut Builder<'_>, pc: u64, word: u32) {
    let (first, second, upper) = (low(word, 0), low(word, 3), low(word, 8));
    let (byte, is_load) = (word & 0xff, bit(word, 11));
    let target = |width| pc.wrapping_add_signed(2 * i64::from(signed(word, width)));
    match word >> 8 {
        0x00 if word >> 6 == 0 => b.out.add(first, second, 0),
        0x18..=0x1b => {
            b.out.push(Effect::AddRegister {
                to: first,
                from: second,
                by: low(word, 6),
                subtract: bit(word, 9),
            });
        }
        0x1c | 0x1d => b.out.add(first, second, low(word, 6).into()),
        0x1e | 0x1f => b.out.add(first, second, -i32::from(low(word, 6))),
        0x20..=0x27 => b.out.push(Effect::Constant { to: upper, value: byte as i32 }),
        0x28..=0x2f | 0x45 => {}
        0x30..=0x37 => b.out.add(upper, upper, byte as i32),
        0x38..=0x3f => b.out.add(upper, upper, -(byte as i32)),
        0x42 if bits(word, 7, 6) != 1 => {}
        0x00..=0x17 | 0x40..=0x43 => b.out.clobber(first),
        0x44 | 0x46 | 0x47 => high_registers(b, pc, word),
        0x48..=0x4f => b.words(true, &[upper], Addressing::offset(PC, 4 * byte)),
        0x50..=0x55 => {}
        0x56..=0x5f => b.out.clobber(first),
        0x60..=0x6f => {
            b.words(is_load, &[first], Addressing::offset(second, 4 * bits(word, 10, 6)))
        }
        0x70..=0x8f => b.part(is_load, first, Addressing::offset(second, 0)),
        0x90..=0x9f => b.words(is_load, &[upper], Addressing::offset(SP, 4 * byte)),
        0xa0..=0xa7 => b.out.clobber(upper),
        0xa8..=0xaf => b.out.add(upper, SP, 4 * byte as i32),
        0xb0 => b.out.add(SP, SP, (word & 0x7f) as i32 * if bit(word, 7) { -4 } else { 4 }),
        0xb1 | 0xb3 | 0xb9 | 0xbb => {
            b.out.flow = Flow::Branch(
                pc.wrapping_add((bits(word, 9, 9) << 6 | bits(word, 7, 3) << 1).into()),
            );
        }
        0xb2 | 0xba if word >> 6 != 0x2ea => b.out.clobber(first), // but for `hlt`
        0xb4 | 0xb5 => b.multiple(0xe92d_0000 | byte | (word & 0x100) << 6),
        0xbc | 0xbd => b.multiple(0xe8bd_0000 | byte | (word & 0x100) << 7),
        0xb6 => {}
        0xbf if word & 0xf != 0 => b.out.if_then = byte as u8,
        0xbf => b.out.is_padding = byte == 0,
        0xc0..=0xcf => {
            b.multiple(0xe8a0_0000 | u32::from(is_load) << 20 | u32::from(upper) << 16 | byte)
        }
        0xd0..=0xdd => {
            (b.out.condition, b.out.flow) = (bits(word, 11, 8) as u8, Flow::Jump(target(8)))
        }
        0xdf => b.system_call(),
        0xe0..=0xe7 => b.out.flow = Flow::Jump(target(11)),
        _ => b.out.flow = Flow::Stop,
    }
}

fn high_registers(b: &mut Builder<'_>, pc: u64, word: u32) {
    let (to, from) = (low(word, 0) | u8::from(bit(word, 7)) << 3, reg(word, 3));
    match word >> 8 {
        0x44 if (to, from) == (PC, IP) => b.jump_to(IP),
        0x44 if from == SP => b.out.push(Effect::AddRegister { to, from, by: to, subtract: false }),
        0x44 => b.out.push(Effect::AddRegister { to, from: to, by: from, subtract: false }),
        0x46 if to == from => b.out.is_padding = true,
        0x46 => b.out.add(to, from, 0),
        _ if bit(word, 7) => b.out.flow = Flow::Call(None),
        _ if from == PC => b.out.flow = Flow::JumpToA32(pc & !3),
        _ => b.jump_to(from),
    }
}

fn wide(b: &mut Builder<'_>, pc: u64, word: u32) -> Option<()> {
    let (to, second) = (reg(word, 8), reg(word, 12));
    match word >> 24 {
        0xe8 | 0xe9 if bit(word, 22) => dual_or_exclusive(b, word),
        0xe8 | 0xe9 if bit(word, 24) == bit(word, 23) => return None,
        0xe8 | 0xe9 => b.multiple(word),
        0xea | 0xeb => data_processing(b, word, None),
        0xec..=0xee | 0xfc..=0xfe => b.coprocessor(word),
        0xef | 0xff => {}
        0xf0..=0xf7 if bit(word, 15) => branch(b, pc, word),
        0xf0..=0xf7 => {
            let field = bits(word, 26, 26) << 11 | bits(word, 14, 12) << 8 | word & 0xff;
            match bit(word, 25) {
                true => plain_immediate(b, word, field),
                false => data_processing(b, word, Some(expand(field))),
            }
        }
        0xf9 if !bit(word, 20) => b.structures(word),
        0xf8 | 0xf9 => transfer(b, word)?,
        // Long multiplies write two registers; divisions have ones in place of the second.
        0xfb if bit(word, 23) && second != PC => {
            b.out.clobber(to);
            b.out.clobber(second);
        }
        _ => b.out.clobber(to),
    }
    Some(())
}

/// The value of a modified immediate.
fn expand(field: u32) -> i32 {
    let byte = field & 0xff;
    let value = match field >> 8 {
        0 => byte,
        1 => byte * 0x0001_0001,
        2 => byte * 0x0100_0100,
        3 => byte * 0x0101_0101,
        _ => (byte | 0x80).rotate_right(field >> 7),
    };
    value as i32
}

fn data_processing(b: &mut Builder<'_>, word: u32, immediate: Option<i32>) {
    const ORR: u32 = 2;
    const ORN: u32 = 3;
    const ADD: u32 = 8;
    const SUB: u32 = 13;
    let (to, from, by) = (reg(word, 8), reg(word, 16), reg(word, 0));
    let is_plain_register = word & 0x70f0 == 0;
    match (bits(word, 24, 21), immediate) {
        (0 | 4 | ADD | SUB, _) if to == PC && bit(word, 20) => {} // a comparison
        _ if to == PC => b.out.flow = Flow::Stop,
        (ADD, Some(amount)) => b.out.add(to, from, amount),
        (SUB, Some(amount)) => b.out.add(to, from, amount.wrapping_neg()),
        (ORR, Some(value)) if from == PC => b.out.push(Effect::Constant { to, value }),
        (ORN, Some(value)) if from == PC => b.out.push(Effect::Constant { to, value: !value }),
        (ORR, None) if from == PC && is_plain_register => b.out.add(to, by, 0),
        (operation @ (ADD | SUB), None) if is_plain_register => {
            b.out.push(Effect::AddRegister { to, from, by, subtract: operation == SUB });
        }
        _ => b.out.clobber(to),
    }
}

fn plain_immediate(b: &mut Builder<'_>, word: u32, field: u32) {
    let (to, from) = (reg(word, 8), reg(word, 16));
    let value = u32::from(from) << 12 | field;
    match bits(word, 24, 20) {
        0b00000 => b.out.add(to, from, field as i32),
        0b01010 => b.out.add(to, from, -(field as i32)),
        0b00100 => b.out.push(Effect::Constant { to, value: value as i32 }),
        0b01100 => b.out.push(Effect::SetHigh { to, value: value as u16 }),
        _ => b.out.clobber(to),
    }
}

fn branch(b: &mut Builder<'_>, pc: u64, word: u32) {
    let (sign, j1, j2) = (bits(word, 26, 26), bits(word, 13, 13), bits(word, 11, 11));
    let target = |top: u32, width| {
        pc.wrapping_add_signed(2 * i64::from(signed(top << 11 | word & 0x7ff, width)))
    };
    if bit(word, 14) {
        b.out.flow = Flow::Call(None);
    } else if bit(word, 12) {
        let top = sign << 12 | (j1 ^ sign ^ 1) << 11 | (j2 ^ sign ^ 1) << 10 | bits(word, 25, 16);
        b.out.flow = Flow::Jump(target(top, 24));
    } else if bits(word, 25, 23) != 7 {
        b.out.condition = bits(word, 25, 22) as u8;
        b.out.flow = Flow::Jump(target(sign << 8 | j2 << 7 | j1 << 6 | bits(word, 21, 16), 20));
    } else {
        match bits(word, 26, 20) {
            0x3c => b.jump_to(reg(word, 16)),
            0x3d => b.jump_to(LR),
            0x3e | 0x3f => b.out.clobber(reg(word, 8)),
            0x40.. => b.out.flow = Flow::Stop,
            _ => b.out.is_padding = word == 0xf3af_8000,
        }
    }
}

fn dual_or_exclusive(b: &mut Builder<'_>, word: u32) {
    let (base, first, second) = (reg(word, 16), reg(word, 12), reg(word, 8));
    let is_load = bit(word, 20);
    if bit(word, 24) || bit(word, 21) {
        let at =
            Addressing::new(base, 4 * (word & 0xff), bit(word, 24), bit(word, 23), bit(word, 21));
        return b.words(is_load, &[first, second], at);
    }
    match (bit(word, 23), is_load, bits(word, 7, 4)) {
        (false, true, _) => b.out.clobber(first),
        (false, false, _) => b.out.clobber(second),
        (true, true, 0 | 1) if base != PC => b.out.clobber(PC),
        (true, true, 0) => b.out.flow = Flow::Table(InlineTable::Bytes),
        (true, true, 1) => b.out.flow = Flow::Table(InlineTable::Halfwords),
        (true, true, kind) => {
            b.out.clobber(first);
            if kind & 7 == 7 {
                b.out.clobber(second);
            }
        }
        (true, false, 8..=10) => {}
        (true, false, _) => b.out.clobber(reg(word, 0)),
    }
}

fn transfer(b: &mut Builder<'_>, word: u32) -> Option<()> {
    let (base, register, is_load) = (reg(word, 16), reg(word, 12), bit(word, 20));
    let is_word = bits(word, 22, 21) == 2;
    let at = if bits(word, 22, 21) == 3 {
        return None;
    } else if base == PC || bit(word, 23) {
        Addressing::new(base, word & 0xfff, true, bit(word, 23), false)
    } else if bit(word, 11) {
        Addressing::new(base, word & 0xff, bit(word, 10), bit(word, 9), bit(word, 8))
    } else {
        b.out.is_lookup = is_load && bits(word, 5, 4) != 0;
        if is_load && (is_word || register != PC) {
            b.out.clobber(register);
        }
        return Some(());
    };
    if is_word {
        b.words(is_load, &[register], at)
    } else {
        b.part(is_load, register, at)
    }
    Some(())
}
