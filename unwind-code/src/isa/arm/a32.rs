//! A32 instructions as effects.

use super::builder::{Addressing, Builder, IP, LR, PC, SP, reg};
use crate::isa::Reader;
use crate::isa::effect::{Effect, Flow, InlineTable, Instruction, bit, bits, signed};

pub(crate) fn decode(reader: &Reader<'_>, address: u64) -> Option<Instruction> {
    let word = reader.word(address).filter(|_| address.is_multiple_of(4))?;
    let mut b = Builder {
        reader,
        literal_base: address.wrapping_add(8),
        is_a32: true,
        out: Instruction::new(4),
    };
    if word >> 28 == 0xf {
        match bits(word, 27, 24) {
            4 if !bit(word, 20) => b.structures(word),
            8 | 9 | 0xf => return None,
            0xa | 0xb => b.out.flow = Flow::Call(None),
            0xc..=0xe => b.coprocessor(word),
            _ => {}
        }
        return Some(b.finish());
    }
    b.out.condition = (word >> 28) as u8;
    let is_compare_without_flags = word & 0x0190_0000 == 0x0100_0000;
    match bits(word, 27, 25) {
        0 if word & 0x90 == 0x90 => multiply_or_extra_transfer(&mut b, word),
        0 if is_compare_without_flags => miscellaneous(&mut b, word),
        1 if is_compare_without_flags => wide_immediate(&mut b, word),
        0 | 1 => data_processing(&mut b, word),
        3 if bit(word, 4) => media(&mut b, word),
        2 | 3 => transfer(&mut b, word),
        4 => b.multiple(word),
        5 if bit(word, 24) => b.out.flow = Flow::Call(None),
        5 => {
            b.out.flow =
                Flow::Jump(b.literal_base.wrapping_add_signed(4 * i64::from(signed(word, 24))))
        }
        7 if bit(word, 24) => b.system_call(),
        _ => b.coprocessor(word),
    }
    let mut out = b.finish();
    // Before ARMv5, a call through a pointer is `mov lr, pc` and a jump.
    let sets_lr = |word| word & 0x0fff_ffff == 0x01a0_e00f;
    if out.flow != Flow::Next && reader.word(address.wrapping_sub(4)).is_some_and(sets_lr) {
        out.flow = Flow::Call(None);
    }
    Some(out)
}

/// Whether the instruction could be a prologue's first to move SP.
pub(crate) fn may_open_frame(word: u32) -> bool {
    // push, str to [sp, #-n]!, strd, vpush, sub sp
    word >> 16 == 0xe92d
        || word >> 16 == 0xe52d
        || word & 0xffff_00f0 == 0xe16d_00f0
        || word & 0xffbf_0e00 == 0xed2d_0a00
        || word >> 12 == 0xe24dd
        || word == 0xe1a0_c00d // mov ip, sp, under APCS
}

fn data_processing(b: &mut Builder<'_>, word: u32) {
    const SUB: u32 = 2;
    const ADD: u32 = 4;
    const MOV: u32 = 13;
    const MVN: u32 = 15;
    let (to, from, by) = (reg(word, 12), reg(word, 16), reg(word, 0));
    let immediate = bit(word, 25).then(|| (word & 0xff).rotate_right(2 * bits(word, 11, 8)) as i32);
    let is_plain_register = bits(word, 11, 4) == 0;
    match (bits(word, 24, 21), immediate) {
        (8..=11, _) => {}
        (ADD, None) if to == PC && (from, by) == (PC, IP) && is_plain_register => b.jump_to(IP),
        (ADD, None) if to == PC && (from, by) == (IP, PC) => b.jump_to(IP),
        (ADD, None) if to == PC && from == PC => b.out.flow = Flow::Table(InlineTable::Branches),
        (ADD, Some(amount)) => b.out.add(to, from, amount),
        (SUB, Some(amount)) => b.out.add(to, from, amount.wrapping_neg()),
        (MOV, Some(value)) => b.out.push(Effect::Constant { to, value }),
        (MVN, Some(value)) => b.out.push(Effect::Constant { to, value: !value }),
        (MOV, None) if is_plain_register && to == by => b.out.is_padding = true,
        (MOV, None) if is_plain_register => b.out.add(to, by, 0),
        (operation @ (ADD | SUB), None) if is_plain_register => {
            b.out.push(Effect::AddRegister { to, from, by, subtract: operation == SUB });
        }
        _ => b.out.clobber(to),
    }
}

fn wide_immediate(b: &mut Builder<'_>, word: u32) {
    let (to, value) = (reg(word, 12), bits(word, 19, 16) << 12 | bits(word, 11, 0));
    match bits(word, 22, 21) {
        0 => b.out.push(Effect::Constant { to, value: value as i32 }),
        2 => b.out.push(Effect::SetHigh { to, value: value as u16 }),
        _ => b.out.is_padding = word == 0xe320_f000,
    }
}

fn miscellaneous(b: &mut Builder<'_>, word: u32) {
    match (bits(word, 7, 4), bits(word, 22, 21)) {
        (0, 1 | 3) => {} // msr
        (1 | 2, 1) => b.jump_to(reg(word, 0)),
        (3, 1) => b.out.flow = Flow::Call(None),
        (6 | 7, _) => b.out.flow = Flow::Stop,
        (8.., operation) => {
            b.out.clobber(reg(word, 16));
            if operation == 2 {
                b.out.clobber(reg(word, 12));
            }
        }
        _ => b.out.clobber(reg(word, 12)),
    }
}

fn multiply_or_extra_transfer(b: &mut Builder<'_>, word: u32) {
    let (base, register) = (reg(word, 16), reg(word, 12));
    let (is_before, is_load, kind) = (bit(word, 24), bit(word, 20), bits(word, 6, 5));
    if kind == 0 && !is_before {
        b.out.clobber(base);
        if bit(word, 23) || bits(word, 23, 21) == 2 {
            b.out.clobber(register);
        }
    } else if kind == 0 {
        // Swaps, and exclusive and ordered accesses.
        if is_load || !bit(word, 23) || bit(word, 9) {
            b.out.clobber(register);
        }
        if bits(word, 23, 20) == 0b1011 {
            b.out.clobber(register | 1);
        }
    } else if bit(word, 22) {
        let distance = bits(word, 11, 8) << 4 | bits(word, 3, 0);
        let at = Addressing::new(base, distance, is_before, bit(word, 23), bit(word, 21));
        match is_load || kind == 1 {
            true => b.part(is_load, register, at),
            false => b.words(kind == 2, &[register, (register + 1) & 15], at),
        }
    } else {
        if is_load || kind == 2 {
            b.out.clobber(register);
        }
        if !is_load && kind == 2 {
            b.out.clobber((register + 1) & 15);
        }
        if !is_before || bit(word, 21) {
            b.out.clobber(base);
        }
    }
}

fn transfer(b: &mut Builder<'_>, word: u32) {
    let (base, register) = (reg(word, 16), reg(word, 12));
    let (is_before, is_byte, is_load) = (bit(word, 24), bit(word, 22), bit(word, 20));
    if bit(word, 25) {
        b.out.is_lookup = is_load && bits(word, 11, 7) != 0;
        if is_load {
            b.out.clobber(register);
        }
        if !is_before || bit(word, 21) {
            b.out.clobber(base);
        }
    } else if word & 0xffff_f000 == 0xe5be_f000 {
        // `ldr pc, [lr, #n]!`: the first PLT entry goes to the loader with lr pushed.
        b.words(true, &[LR], Addressing::new(SP, 4, false, true, true));
        b.out.clobber(PC);
        b.out.flow = Flow::Stub;
    } else {
        let at = Addressing::new(base, word & 0xfff, is_before, bit(word, 23), bit(word, 21));
        if is_byte { b.part(is_load, register, at) } else { b.words(is_load, &[register], at) }
    }
}

fn media(b: &mut Builder<'_>, word: u32) {
    match bits(word, 24, 20) {
        0b11111 if bits(word, 7, 5) == 7 => b.out.flow = Flow::Stop,
        0b10100 => {
            b.out.clobber(reg(word, 16));
            b.out.clobber(reg(word, 12));
        }
        0b10000..=0b11000 => b.out.clobber(reg(word, 16)),
        _ => b.out.clobber(reg(word, 12)),
    }
}
