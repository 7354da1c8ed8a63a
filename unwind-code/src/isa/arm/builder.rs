//! What A32 and Thumb instructions have in common.

use crate::isa::Reader;
use crate::isa::effect::{Effect, Flow, Instruction, Reg, bit, bits};

pub(super) const IP: Reg = 12;
pub(super) const SP: Reg = 13;
pub(super) const LR: Reg = 14;
pub(super) const PC: Reg = 15;

/// The register in the four bits from `low` up.
pub(super) fn reg(word: u32, low: u32) -> Reg {
    bits(word, low + 3, low) as Reg
}

/// A load or store with an immediate offset, by its P, U and W bits.
#[derive(Clone, Copy)]
pub(super) struct Addressing {
    base: Reg,
    amount: i32,
    offset: i32,
    writes_back: bool,
}

impl Addressing {
    pub(super) fn new(
        base: Reg,
        distance: u32,
        is_before: bool,
        is_up: bool,
        writes_back: bool,
    ) -> Self {
        let amount = if is_up { distance as i32 } else { -(distance as i32) };
        Self {
            base,
            amount,
            offset: if is_before { amount } else { 0 },
            writes_back: writes_back || !is_before,
        }
    }

    pub(super) fn offset(base: Reg, distance: u32) -> Self {
        Self::new(base, distance, true, true, false)
    }
}

/// An instruction while it is being translated.
pub(super) struct Builder<'a> {
    pub(super) reader: &'a Reader<'a>,
    /// What the instruction takes the PC to be as the base of a literal.
    pub(super) literal_base: u64,
    pub(super) is_a32: bool,
    pub(super) out: Instruction,
}

impl Builder<'_> {
    /// Moves whole words to or from these registers.
    pub(super) fn words(&mut self, is_load: bool, registers: &[Reg], at: Addressing) {
        let places = registers.iter().copied().zip([at.offset, at.offset + 4]);
        // The base is loaded last, since the other load needs it.
        for is_base in [false, true] {
            for (register, offset) in places.clone().filter(|place| (place.0 == at.base) == is_base)
            {
                match (at.base, is_load) {
                    (PC, true) => self.load_literal(register, offset),
                    _ => self.out.transfer(is_load, register, at.base, offset),
                }
            }
        }
        self.write_back(at);
    }

    fn load_literal(&mut self, to: Reg, offset: i32) {
        let address = self.literal_base.wrapping_add_signed(offset.into());
        match self.reader.word(address) {
            Some(value) => self.out.push(Effect::Constant { to, value: value as i32 }),
            None => self.out.clobber(to),
        }
    }

    /// Moves less than a word.
    pub(super) fn part(&mut self, is_load: bool, register: Reg, at: Addressing) {
        match (is_load, register) {
            (false, _) => {}
            // A preload in Thumb, which never writes back. In A32, it is not an instruction.
            (true, PC) if at.writes_back || self.is_a32 => self.out.flow = Flow::Stop,
            (true, PC) => {}
            (true, _) => self.out.clobber(register),
        }
        self.write_back(at);
    }

    fn write_back(&mut self, at: Addressing) {
        match (at.writes_back, at.base) {
            (false, _) => {}
            (true, PC) => self.out.flow = Flow::Stop,
            (true, base) => self.out.add(base, base, at.amount),
        }
    }

    /// `ldm` and `stm`, in A32's layout, which Thumb-2 shares.
    pub(super) fn multiple(&mut self, word: u32) {
        let (set, base) = (word as u16, reg(word, 16));
        let size = 4 * set.count_ones() as i32;
        let (amount, offset) = match (bit(word, 23), bit(word, 24)) {
            (true, is_before) => (size, 4 * i32::from(is_before)),
            (false, is_before) => (-size, 4 * i32::from(!is_before) - size),
        };
        let is_load = bit(word, 20);
        self.out.push(match is_load {
            true => Effect::LoadMany { set, base, offset },
            false => Effect::StoreMany { set, base, offset },
        });
        if bit(word, 21) && !(is_load && bit(word, base.into())) {
            self.out.add(base, base, amount);
        }
    }

    /// Floating point and the other coprocessors, by the low 28 bits.
    pub(super) fn coprocessor(&mut self, word: u32) {
        let (base, register) = (reg(word, 16), reg(word, 12));
        let is_load = bit(word, 20);
        if word >> 28 == 0xf && matches!(bits(word, 11, 8), 8..=13) {
            // Newer vector instructions have taken this space.
        } else if bit(word, 25) {
            if bit(word, 4) && is_load && register != PC {
                self.out.clobber(register);
            }
        } else if bits(word, 24, 21) == 0b0010 {
            if is_load {
                self.out.clobber(register);
                self.out.clobber(base);
            }
        } else {
            self.write_back(Addressing::new(
                base,
                4 * (word & 0xff),
                true,
                bit(word, 23),
                bit(word, 21),
            ));
        }
    }

    /// NEON's `vld1` to `vst4`, by the low 24 bits.
    pub(super) fn structures(&mut self, word: u32) {
        let base = reg(word, 16);
        let vectors = match bits(word, 11, 8) {
            0..=3 => 4,
            4..=6 => 3,
            7 => 1,
            _ => 2,
        };
        match (reg(word, 0), bit(word, 23)) {
            (PC, _) => {}
            (SP, false) => self.out.add(base, base, 8 * vectors),
            _ => self.out.clobber(base),
        }
    }

    pub(super) fn jump_to(&mut self, register: Reg) {
        self.out.add(PC, register, 0);
        self.out.flow = match register {
            LR => Flow::Return,
            IP => Flow::Stub,
            _ => Flow::Indirect,
        };
    }

    pub(super) fn system_call(&mut self) {
        self.out.add(PC, 7, 0);
        self.out.clobber(0);
        self.out.flow = Flow::Syscall;
    }

    /// Any instruction that writes the PC is a jump.
    pub(super) fn finish(mut self) -> Instruction {
        if self.out.flow == Flow::Next && self.out.written() >> PC & 1 == 1 {
            self.out.flow = match self.out.effects.first() {
                Some(Effect::LoadMany { .. } | Effect::Add { from: LR, .. }) => Flow::Return,
                Some(Effect::Load { base: SP, .. }) if self.out.effects.len() > 1 => Flow::Return,
                Some(Effect::Load { base: IP, .. } | Effect::Constant { .. }) => Flow::Stub,
                _ => Flow::Indirect,
            };
        }
        self.out
    }
}
