//! AArch64 instructions as effects.

use super::Reader;
use super::effect::{Effect, Flow, Instruction, NOWHERE, Reg, bit, bits, signed};

const LR: Reg = 30;
const SP: Reg = 31;
const PC: Reg = 32;

/// The register in a field where 31 is SP.
fn or_sp(word: u32, low: u32) -> Reg {
    bits(word, low + 4, low) as Reg
}

/// The register in a field where 31 is zero.
fn or_zero(word: u32, low: u32) -> Reg {
    if or_sp(word, low) == SP { NOWHERE } else { or_sp(word, low) }
}

pub(super) fn decode(reader: &Reader<'_>, address: u64) -> Option<Instruction> {
    let word = reader.word(address).filter(|_| address.is_multiple_of(4))?;
    let mut out = Instruction::new(4);
    match bits(word, 28, 25) {
        0b0000 if !bit(word, 31) => (out.flow, out.is_padding) = (Flow::Stop, word == 0),
        0b0001 | 0b0011 => return None,
        0b0000 | 0b0010 => scalable_vector(word, &mut out),
        0b1000 | 0b1001 => immediate(word, &mut out),
        0b1010 | 0b1011 => branch(reader, address, word, &mut out),
        0b0101 | 0b1101 => register(word, &mut out),
        0b0111 | 0b1111 => floating_point(word, &mut out),
        _ => load_store(word, &mut out),
    }
    Some(out)
}

/// Whether the instruction could be a prologue's first to move SP.
pub(super) fn may_open_frame(word: u32) -> bool {
    word & 0x3be0_03e0 == 0x29a0_03e0 // stp ..., [sp, #-n]!
        || word & 0x3b70_0fe0 == 0x3810_0fe0 // str ..., [sp, #-n]!
        || word & 0xff80_03ff == 0xd100_03ff // sub sp, sp, #n
        || word & 0xffe0_001f == 0xd280_000c // mov x12, #n, for a large frame
}

fn immediate(word: u32, out: &mut Instruction) {
    let is_wide = bit(word, 31);
    let to = or_zero(word, 0);
    match bits(word, 25, 23) {
        0b010 => {
            let to = if bit(word, 29) { to } else { or_sp(word, 0) };
            let amount = (bits(word, 21, 10) << (12 * bits(word, 22, 22))) as i32;
            match is_wide {
                true => out.add(to, or_sp(word, 5), if bit(word, 30) { -amount } else { amount }),
                false => out.clobber(to),
            }
        }
        0b011 if !bit(word, 22) => out.clobber(or_sp(word, 0)),
        0b100 if bits(word, 30, 29) != 3 => out.clobber(or_sp(word, 0)),
        0b101 => {
            let value = bits(word, 20, 5);
            match (bits(word, 30, 29), bits(word, 22, 21)) {
                (0, 0) if is_wide => out.push(Effect::Constant { to, value: !(value as i32) }),
                (2, 0) => out.push(Effect::Constant { to, value: value as i32 }),
                (2, 1) if value < 0x8000 => {
                    out.push(Effect::Constant { to, value: (value << 16) as i32 })
                }
                (3, 1) => out.push(Effect::SetHigh { to, value: value as u16 }),
                _ => out.clobber(to),
            }
        }
        _ => out.clobber(to),
    }
}

fn branch(reader: &Reader<'_>, address: u64, word: u32, out: &mut Instruction) {
    let target = |field, width| address.wrapping_add_signed(4 * i64::from(signed(field, width)));
    let before = |count: u64| reader.word(address.wrapping_sub(4 * count)).unwrap_or(0);
    match word >> 24 {
        0x14..=0x17 => out.flow = Flow::Jump(target(word, 26)),
        0x94..=0x97 => out.flow = Flow::Call(None),
        // `cmp sp, xn; b.ne` closes a loop of stack probes, which ends with SP at xn.
        0x54 if word & 0x80_001f == 0x80_0001 && before(1) & 0xffe0_ffff == 0xeb20_63ff => {
            out.add(SP, or_zero(before(1), 16), 0);
            out.repeats_from =
                u8::try_from(address.wrapping_sub(target(word >> 5, 19))).unwrap_or(0);
        }
        0x34 | 0x35 | 0xb4 | 0xb5 | 0x54 => out.flow = Flow::Branch(target(word >> 5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => out.flow = Flow::Branch(target(word >> 5, 14)),
        0xd4 if word & 0xe0_001f == 1 => {
            out.add(PC, 8, 0);
            out.clobber(0);
            out.flow = Flow::Syscall;
        }
        0xd5 if bit(word, 21) => out.clobber(or_zero(word, 0)),
        0xd5 => out.is_padding = word == 0xd503_201f,
        0xd6 | 0xd7 => match (bits(word, 23, 21), or_zero(word, 5)) {
            (1, _) => out.flow = Flow::Call(None),
            (2, from) => {
                out.add(PC, if bit(word, 11) { LR } else { from }, 0);
                out.flow = Flow::Return;
            }
            (0, from) => {
                // The first PLT entry goes to the loader with x16 and x30 pushed.
                if from == 17 && before(4) == 0xa9bf_7bf0 {
                    out.transfer(true, LR, SP, 8);
                    out.add(SP, SP, 16);
                }
                out.add(PC, from, 0);
                out.flow = if matches!(from, 16 | 17) { Flow::Stub } else { Flow::Indirect };
            }
            _ => out.flow = Flow::Stop,
        },
        _ => out.flow = Flow::Stop,
    }
}

fn register(word: u32, out: &mut Instruction) {
    let (to, by) = (or_zero(word, 0), or_zero(word, 16));
    let subtract = bit(word, 30);
    if word & 0xffe0_ffe0 == 0xaa00_03e0 {
        out.add(to, by, 0);
    } else if word & 0x3fe0_0000 == 0x0b20_0000 {
        match bit(word, 31) && bits(word, 15, 10) == 0b011_000 {
            true => out.push(Effect::AddRegister {
                to: or_sp(word, 0),
                from: or_sp(word, 5),
                by,
                subtract,
            }),
            false => out.clobber(or_sp(word, 0)),
        }
    } else if word & 0xbfe0_fc00 == 0x8b00_0000 {
        out.push(Effect::AddRegister { to, from: or_zero(word, 5), by, subtract });
    } else if word & 0xffff_0000 == 0xdac1_0000 {
        // Signing a pointer, or checking it, leaves the address.
    } else if word & 0xffe0_f800 == 0x9ac0_1000 && !bit(word, 10) {
        out.clobber(or_sp(word, 0)); // irg
    } else {
        let sets_only_flags = match bits(word, 28, 21) {
            0b1101_0010 => true,
            0b1101_0000 => bits(word, 15, 10) != 0,
            _ => false,
        };
        if !sets_only_flags {
            out.clobber(to);
        }
    }
}

fn floating_point(word: u32, out: &mut Instruction) {
    let to_integer =
        word & 0x5f20_fc00 == 0x1e20_0000 && matches!(bits(word, 18, 16), 0 | 1 | 4..=6);
    let to_fixed_point = word & 0x5f3e_0000 == 0x1e18_0000;
    let from_lane = word & 0xbfe0_ec00 == 0x0e00_2c00;
    if to_integer || to_fixed_point || from_lane {
        out.clobber(or_zero(word, 0));
    }
}

fn scalable_vector(word: u32, out: &mut Instruction) {
    if word & 0xffa0_f000 == 0x0420_5000 {
        out.clobber(or_sp(word, 0)); // addvl, addpl
    } else if word & 0xffff_f000 == 0x04bf_5000 // rdvl
        || word & 0xff20_e000 == 0x0420_e000 // cntb, incb and their kin
        || word & 0xff38_c000 == 0x2520_8000 // cntp
        || word & 0xff38_f800 == 0x2528_8800 // incp and its kin
        || word & 0xff2e_e000 == 0x0520_a000
    {
        out.clobber(or_zero(word, 0));
    }
}

fn load_store(word: u32, out: &mut Instruction) {
    let (first, base) = (or_zero(word, 0), or_sp(word, 5));
    let is_vector = bit(word, 26);
    match bits(word, 29, 28) {
        0b00 if is_vector => structures(word, out),
        0b00 => exclusive(word, out),
        0b01 if is_vector => {}
        0b01 if !bit(word, 24) => out.clobber(if word >> 30 == 3 { NOWHERE } else { first }),
        // Memory tags.
        0b01 if bit(word, 21) => match bits(word, 11, 10) {
            1 | 3 => out.add(base, base, 16 * signed(word >> 12, 9)),
            0 if bit(word, 22) => out.clobber(first),
            _ => {}
        },
        0b01 if bits(word, 23, 22) != 0 => out.clobber(first),
        0b01 => {}
        0b10 => pair(word, out),
        _ => single(word, out),
    }
}

fn structures(word: u32, out: &mut Instruction) {
    let base = or_sp(word, 5);
    let vectors = match bits(word, 15, 12) {
        0 | 2 => 4,
        4 | 6 => 3,
        7 => 1,
        _ => 2,
    };
    match (bit(word, 23), bit(word, 24), or_zero(word, 16)) {
        (false, ..) => {}
        (true, false, NOWHERE) => out.add(base, base, vectors * if bit(word, 30) { 16 } else { 8 }),
        _ => out.clobber(base),
    }
}

fn exclusive(word: u32, out: &mut Instruction) {
    let (is_ordered, is_load, is_pair) = (bit(word, 23), bit(word, 22), bit(word, 21));
    let status = or_zero(word, 16);
    if is_pair && (is_ordered || !bit(word, 31)) {
        out.clobber(status); // cas
        if !is_ordered && status < LR {
            out.clobber(status + 1); // casp
        }
    } else if is_load {
        out.clobber(or_zero(word, 0));
        out.clobber(if is_pair { or_zero(word, 10) } else { NOWHERE });
    } else if !is_ordered {
        out.clobber(status);
    }
}

fn pair(word: u32, out: &mut Instruction) {
    let (mut registers, base) = ([(or_zero(word, 0), 0), (or_zero(word, 10), 8)], or_sp(word, 5));
    let (size, is_vector, is_load) = (word >> 30, bit(word, 26), bit(word, 22));
    let scale = match (is_vector, size, is_load) {
        (true, ..) => 4 << size,
        (false, 1, false) => 16, // stgp
        (false, ..) => 4 << (size >> 1),
    };
    let amount = signed(word >> 15, 7) * scale;
    let offset = if bits(word, 24, 23) == 1 { 0 } else { amount };
    if registers[0].0 == base {
        registers.reverse();
    }
    for (register, within) in registers {
        match (is_vector, size) {
            (false, 2) => out.transfer(is_load, register, base, offset + within),
            (false, _) if is_load => out.clobber(register),
            _ => {}
        }
    }
    if bit(word, 23) {
        out.add(base, base, amount);
    }
}

fn single(word: u32, out: &mut Instruction) {
    let (register, base) = (or_zero(word, 0), or_sp(word, 5));
    let (size, operation, is_vector) = (word >> 30, bits(word, 23, 22), bit(word, 26));
    let is_load = !is_vector && operation != 0 && (size, operation) != (3, 2);
    let amount = signed(word >> 12, 9);
    let (offset, writes_back) = match (bit(word, 24), bit(word, 21), bits(word, 11, 10)) {
        (true, ..) => ((bits(word, 21, 10) << size) as i32, false),
        (false, false, mode) => (if mode == 1 { 0 } else { amount }, mode & 1 == 1),
        (false, true, 2) => {
            out.is_lookup = is_load;
            return out.clobber(if is_load { register } else { NOWHERE });
        }
        // Atomics, and loads that check a signature.
        (false, true, mode) => {
            out.clobber(register);
            return out.clobber(if mode == 3 { base } else { NOWHERE });
        }
    };
    if !is_vector && size == 3 && operation < 2 {
        out.transfer(is_load, register, base, offset);
    } else if is_load {
        out.clobber(register);
    }
    if writes_back {
        out.add(base, base, amount);
    }
}
