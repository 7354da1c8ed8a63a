//! The effects of an instruction that has been taken apart.

use super::mode::Mode;
use crate::isa::Reader;
use crate::isa::effect::{Effect, Flow, Instruction, NOWHERE, Reg, RegSet};

const R11: Reg = 11;

/// An operand, as far as the frame cares.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Whole(Reg),
    /// The low half, whose upper half a write clears.
    Half(Reg),
    Part(Reg),
    Immediate(i32),
    Memory(Reg, i32),
    Global,
    Indexed,
    Other,
}

impl Place {
    #[inline(always)]
    pub(super) fn register(self) -> Option<Reg> {
        match self {
            Self::Whole(register) | Self::Half(register) | Self::Part(register) => Some(register),
            _ => None,
        }
    }

    /// The set of just its register, which is empty if it has none.
    #[inline(always)]
    pub(super) fn as_set(self) -> RegSet {
        self.register().map_or(0, |register| 1 << register)
    }
}

/// What an instruction does, as far as the frame cares.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Move,
    /// `movsxd`
    MoveExtended,
    LoadAddress,
    Add,
    Subtract,
    /// Anything else that writes its first operand.
    Overwrite,
    /// Anything that writes no general register, and is no padding.
    Compare,
    Nothing,
    Push,
    Pop,
    Leave,
    Call,
    Return,
    Jump,
    Branch,
    BranchIfNotZero,
    Loop,
    BeginTransaction,
    SystemCall,
    Stop,
}

#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub(super) kind: Kind,
    pub(super) length: u8,
    pub(super) first: Place,
    pub(super) second: Place,
    /// Its operands have 16 bits.
    pub(super) is_narrow: bool,
}

impl Operation {
    /// Writes the instruction's effects. `also_written` are the registers that are no operands of it.
    #[inline(always)]
    pub(super) fn translate<M: Mode>(
        self,
        reader: &Reader<'_>,
        address: u64,
        also_written: RegSet,
        out: &mut Instruction,
    ) {
        *out = Instruction::new(self.length);
        if !data::<M>(self, out) && !control::<M>(reader, address, self.kind, self.first, out) {
            let written = self.first.as_set() | also_written;
            if written != 0 {
                out.push(Effect::Clobber(written));
            }
        }
    }

    pub(super) fn cannot_be_locked(self) -> bool {
        self.first.register().is_some()
            || !matches!(self.kind, Kind::Add | Kind::Subtract | Kind::Overwrite)
    }
}

#[inline(always)]
fn control<M: Mode>(
    reader: &Reader<'_>,
    address: u64,
    kind: Kind,
    operand: Place,
    out: &mut Instruction,
) -> bool {
    let end = address.wrapping_add(out.length.into());
    let target = |distance: i32| end.wrapping_add_signed(distance.into());
    let before = |count: u64| reader.bytes_from(address.wrapping_sub(count));
    out.flow = match (kind, operand) {
        (Kind::Call, Place::Immediate(distance)) => Flow::Call(Some(target(distance))),
        (Kind::Call, _) => Flow::Call(None),
        (Kind::Return, _) => {
            out.transfer(true, M::PC, M::SP, 0);
            // In 32-bit code it is the call that is taken to pop the arguments.
            let popped = if let Place::Immediate(popped) = operand
                && M::IS_LONG
            {
                popped & 0xffff
            } else {
                0
            };
            out.add(M::SP, M::SP, M::WORD + popped);
            Flow::Return
        }
        (Kind::Jump, Place::Immediate(distance)) => Flow::Jump(target(distance)),
        (Kind::Jump, to) if to == Place::Global || is_slot_of_got::<M>(to) => {
            // The first PLT entry goes to the loader with two words pushed.
            if matches!(before(6), [0xff, 0x35, ..])
                || (!M::IS_LONG && before(6).starts_with(&[0xff, 0xb3, 4, 0]))
            {
                out.add(M::SP, M::SP, 2 * M::WORD);
            }
            out.add(M::PC, NOWHERE, 0);
            Flow::Stub
        }
        (Kind::Jump, _) => {
            out.add(M::PC, if let Place::Whole(from) = operand { from } else { NOWHERE }, 0);
            out.is_lookup = operand == Place::Indexed;
            Flow::Indirect
        }
        // `cmp %rsp, %r11; jne`, either way round, closes a loop of stack probes.
        (Kind::BranchIfNotZero, Place::Immediate(distance @ ..0))
            if M::IS_LONG
                && matches!(before(3), [0x4c, 0x39, 0xdc, ..] | [0x49, 0x39, 0xe3, ..]) =>
        {
            out.add(M::SP, R11, 0);
            out.repeats_from = u8::try_from(address.wrapping_sub(target(distance))).unwrap_or(0);
            Flow::Next
        }
        // A transaction that aborts goes on at the target.
        (Kind::BeginTransaction, Place::Immediate(distance)) => {
            out.clobber(M::AX);
            Flow::Branch(target(distance))
        }
        (Kind::Loop, Place::Immediate(distance)) => {
            out.clobber(M::CX);
            Flow::Branch(target(distance))
        }
        (Kind::Branch | Kind::BranchIfNotZero, Place::Immediate(distance)) => {
            Flow::Branch(target(distance))
        }
        (Kind::SystemCall, _) if M::IS_LONG => {
            out.add(M::PC, M::AX, 0);
            out.push(Effect::Clobber(1 << M::AX | 1 << M::CX | 1 << R11));
            Flow::Syscall
        }
        (Kind::Stop, _) => {
            // Linkers fill the space between functions with `int3`.
            out.is_padding = before(0).first() == Some(&0xcc);
            Flow::Stop
        }
        _ => return false,
    };
    true
}

/// The 32-bit PLT finds the GOT through ebx.
fn is_slot_of_got<M: Mode>(place: Place) -> bool {
    !M::IS_LONG && matches!(place, Place::Memory(base, _) if base == M::BX)
}

#[inline(always)]
fn data<M: Mode>(
    Operation { kind, first, second, is_narrow, .. }: Operation,
    out: &mut Instruction,
) -> bool {
    use Place::{Half, Immediate, Memory, Whole};
    out.is_lookup = second == Place::Indexed
        && (matches!(kind, Kind::Move | Kind::MoveExtended) || (!M::IS_LONG && kind == Kind::Add));
    match (kind, first, second) {
        (Kind::Nothing, ..) => out.is_padding = true,
        (Kind::Move, Whole(to), Whole(from)) | (Kind::LoadAddress, Whole(to), Memory(from, 0))
            if !M::IS_LONG && to == from =>
        {
            out.is_padding = true
        }
        (Kind::Compare, ..) => {}
        (Kind::Push, ..) => {
            // The PC's register is free to carry a word from memory to memory.
            if let Memory(base, offset) = first {
                out.transfer(true, M::PC, base, offset);
            }
            let from = match first {
                Whole(from) => from,
                Memory(..) => M::PC,
                _ => NOWHERE,
            };
            out.transfer(false, from, M::SP, -M::WORD);
            out.add(M::SP, M::SP, if is_narrow { -2 } else { -M::WORD });
        }
        (Kind::Pop, ..) => {
            out.add(M::SP, M::SP, if is_narrow { 2 } else { M::WORD });
            match first {
                Whole(to) | Half(to) => out.transfer(true, to, M::SP, -M::WORD),
                Place::Part(to) => out.clobber(to),
                // An address that counts from SP does so after the pop.
                Memory(base, offset) => {
                    out.transfer(true, M::PC, M::SP, -M::WORD);
                    out.transfer(false, M::PC, base, offset);
                }
                _ => {}
            }
        }
        (Kind::Leave, ..) => {
            out.add(M::SP, M::BP, M::WORD);
            out.transfer(true, M::BP, M::SP, -M::WORD);
        }
        (Kind::Move, Whole(to), Whole(from)) => out.add(to, from, 0),
        (Kind::Move, Whole(to), Memory(base, offset)) => out.transfer(true, to, base, offset),
        (Kind::Move, Memory(base, offset), Whole(from)) => out.transfer(false, from, base, offset),
        (Kind::Move, Whole(to), Immediate(value))
        | (Kind::Move, Half(to), Immediate(value @ 0..)) => {
            out.push(Effect::Constant { to, value });
        }
        (Kind::LoadAddress, Whole(to), Memory(from, amount)) => out.add(to, from, amount),
        (Kind::Add, Whole(to), Immediate(amount)) => out.add(to, to, amount),
        (Kind::Subtract, Whole(to), Immediate(amount)) if amount != i32::MIN => {
            out.add(to, to, -amount)
        }
        (Kind::Add | Kind::Subtract, Whole(to), Whole(by)) => {
            out.push(Effect::AddRegister { to, from: to, by, subtract: kind == Kind::Subtract });
        }
        _ => return false,
    }
    true
}
