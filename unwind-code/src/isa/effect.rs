//! The few things that an instruction can do to a frame.

use arrayvec::ArrayVec;

/// A register by its DWARF number. The PC's number holds the target of an indirect jump.
pub(crate) type Reg = u8;
/// A set of the registers numbered below 32.
pub(crate) type RegSet = u32;

/// Reads as unknown and ignores writes, as AArch64's zero register may.
pub(crate) const NOWHERE: Reg = 63;
/// ARM's condition code for an instruction that always runs.
pub(crate) const ALWAYS: u8 = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// `to = from + amount`
    Add {
        to: Reg,
        from: Reg,
        amount: i32,
    },
    /// `to = from + by`, or `from - by`
    AddRegister {
        to: Reg,
        from: Reg,
        by: Reg,
        subtract: bool,
    },
    /// `to = value`
    Constant {
        to: Reg,
        value: i32,
    },
    /// Replaces bits 16 to 31 of a constant.
    SetHigh {
        to: Reg,
        value: u16,
    },
    /// `to = *(base + offset)`, for a whole word
    Load {
        to: Reg,
        base: Reg,
        offset: i32,
    },
    /// `*(base + offset) = from`, for a whole word
    Store {
        from: Reg,
        base: Reg,
        offset: i32,
    },
    /// Loads each register, the lowest first, from the words at `base + offset`.
    LoadMany {
        set: u16,
        base: Reg,
        offset: i32,
    },
    StoreMany {
        set: u16,
        base: Reg,
        offset: i32,
    },
    /// Stores the registers in the words below SP, the lowest register in the highest word.
    StoreBelowSp(RegSet),
    /// The registers get values that are not tracked.
    Clobber(RegSet),
}

/// A table of jump targets that lies in ARM code, just after its jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InlineTable {
    /// Distances from the table in halfwords, for `tbb`.
    Bytes,
    /// The same, for `tbh`.
    Halfwords,
    /// Addresses, or distances from the table in bytes.
    Words,
    /// Instructions, usually branches.
    Branches,
}

/// Where execution goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// With its target, if it is direct. Those of ARM and AArch64 are not worked out.
    Call(Option<u64>),
    Jump(u64),
    /// To this address or to the next instruction.
    Branch(u64),
    /// Thumb's `bx pc`: on to the A32 code at this address.
    JumpToA32(u64),
    /// To the address in the PC's register, by an instruction that is made for returning.
    Return,
    /// To the address in the PC's register: a tail call, a `switch` or a computed `goto`.
    Indirect,
    /// The same, in a form that only linkers' stubs and tail calls have.
    Stub,
    Table(InlineTable),
    /// A system call, whose number is in the PC's register.
    Syscall,
    /// A trap.
    Stop,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Instruction {
    pub(crate) length: u8,
    pub(crate) condition: u8,
    pub(crate) effects: ArrayVec<Effect, 4>,
    pub(crate) flow: Flow,
    /// It loads through an index register, as a jump through a table does first.
    pub(crate) is_lookup: bool,
    /// It does nothing, and may fill the space between functions.
    pub(crate) is_padding: bool,
    /// Thumb's IT state, if this is an `it`.
    pub(crate) if_then: u8,
    /// If it closes a loop of stack probes, how many bytes before it that starts. Its effects are
    /// those of leaving the loop.
    pub(crate) repeats_from: u8,
}

impl Instruction {
    #[inline]
    pub(crate) fn new(length: u8) -> Self {
        Self {
            length,
            condition: ALWAYS,
            effects: ArrayVec::new(),
            flow: Flow::Next,
            is_lookup: false,
            is_padding: false,
            if_then: 0,
            repeats_from: 0,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, effect: Effect) {
        // No translation makes more effects than fit.
        let _ = self.effects.try_push(effect);
    }

    #[inline]
    pub(crate) fn clobber(&mut self, register: Reg) {
        let Some(bit) = RegSet::checked_shl(1, register.into()) else { return };
        match self.effects.last_mut() {
            Some(Effect::Clobber(set)) => *set |= bit,
            _ => self.push(Effect::Clobber(bit)),
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, to: Reg, from: Reg, amount: i32) {
        self.push(Effect::Add { to, from, amount });
    }

    #[inline]
    pub(crate) fn transfer(&mut self, is_load: bool, register: Reg, base: Reg, offset: i32) {
        self.push(match is_load {
            true => Effect::Load { to: register, base, offset },
            false => Effect::Store { from: register, base, offset },
        });
    }

    /// The registers that it stores whole, as a bit for each.
    pub(crate) fn stored(&self) -> u64 {
        self.effects.iter().fold(0, |all, effect| match *effect {
            Effect::Store { from, .. } => all | 1 << (from & 63),
            Effect::StoreMany { set, .. } => all | u64::from(set),
            Effect::StoreBelowSp(set) => all | u64::from(set),
            _ => all,
        })
    }

    /// The registers that it writes, as a bit for each.
    pub(crate) fn written(&self) -> u64 {
        let bits = self.effects.iter().map(|effect| match *effect {
            Effect::Add { to, .. }
            | Effect::AddRegister { to, .. }
            | Effect::Constant { to, .. }
            | Effect::SetHigh { to, .. }
            | Effect::Load { to, .. } => 1 << (to & 63),
            Effect::LoadMany { set, .. } => u64::from(set),
            Effect::Clobber(set) => u64::from(set),
            Effect::Store { .. } | Effect::StoreMany { .. } | Effect::StoreBelowSp(_) => 0,
        });
        bits.fold(0, |all, bits| all | bits) & !(1 << NOWHERE)
    }
}

/// Bits `high` down to `low` of an instruction.
#[inline(always)]
pub(crate) const fn bits(word: u32, high: u32, low: u32) -> u32 {
    word >> low & ((2 << (high - low)) - 1)
}

#[inline(always)]
pub(crate) const fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 == 1
}

/// The value of the low `width` bits, as a signed number.
#[inline(always)]
pub(crate) const fn signed(value: u32, width: u32) -> i32 {
    (value << (32 - width)) as i32 >> (32 - width)
}
