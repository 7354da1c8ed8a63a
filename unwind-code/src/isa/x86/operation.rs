//! The effects of an instruction that either decoder has taken apart.

use yaxpeax_x86::long_mode::Opcode;

use super::mode::Mode;
use crate::isa::Reader;
use crate::isa::effect::{Effect, Flow, Instruction, NOWHERE, Reg};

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

/// An instruction, as far as either decoder needs to tell of it.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub(super) opcode: Opcode,
    pub(super) length: u8,
    pub(super) first: Place,
    pub(super) second: Place,
    /// It has the operand-size prefix.
    pub(super) is_narrow: bool,
}

impl Operation {
    /// Writes the instruction's effects, and says whether those are all. If they are not, the
    /// decoder must add the registers that the instruction overwrites.
    #[inline(always)]
    pub(super) fn translate<M: Mode>(
        self,
        reader: &Reader<'_>,
        address: u64,
        out: &mut Instruction,
    ) -> bool {
        *out = Instruction::new(self.length);
        data::<M>(self, out) || control::<M>(reader, address, self.opcode, self.first, out)
    }
}

#[inline(always)]
fn control<M: Mode>(
    reader: &Reader<'_>,
    address: u64,
    opcode: Opcode,
    operand: Place,
    out: &mut Instruction,
) -> bool {
    let end = address.wrapping_add(out.length.into());
    let target = |distance: i32| end.wrapping_add_signed(distance.into());
    let before = |count: u64| reader.bytes_from(address.wrapping_sub(count));
    out.flow = match (opcode, operand) {
        (Opcode::CALL, Place::Immediate(distance)) => Flow::Call(Some(target(distance))),
        (Opcode::CALL, _) => Flow::Call(None),
        (Opcode::RETURN, _) => {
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
        (Opcode::JMP, Place::Immediate(distance)) => Flow::Jump(target(distance)),
        (Opcode::JMP, to) if to == Place::Global || is_slot_of_got::<M>(to) => {
            // The first PLT entry goes to the loader with two words pushed.
            if matches!(before(6), [0xff, 0x35, ..])
                || (!M::IS_LONG && before(6).starts_with(&[0xff, 0xb3, 4, 0]))
            {
                out.add(M::SP, M::SP, 2 * M::WORD);
            }
            out.add(M::PC, NOWHERE, 0);
            Flow::Stub
        }
        (Opcode::JMP, _) => {
            out.add(M::PC, if let Place::Whole(from) = operand { from } else { NOWHERE }, 0);
            out.is_lookup = operand == Place::Indexed;
            Flow::Indirect
        }
        // `cmp %rsp, %r11; jne`, either way round, closes a loop of stack probes.
        (Opcode::JNZ, Place::Immediate(distance @ ..0))
            if M::IS_LONG
                && matches!(before(3), [0x4c, 0x39, 0xdc, ..] | [0x49, 0x39, 0xe3, ..]) =>
        {
            out.add(M::SP, R11, 0);
            out.repeats_from = u8::try_from(address.wrapping_sub(target(distance))).unwrap_or(0);
            Flow::Next
        }
        // A transaction that aborts goes on at the target.
        (Opcode::XBEGIN, Place::Immediate(distance)) => {
            out.clobber(M::AX);
            Flow::Branch(target(distance))
        }
        (Opcode::LOOP | Opcode::LOOPZ | Opcode::LOOPNZ, Place::Immediate(distance)) => {
            out.clobber(M::CX);
            Flow::Branch(target(distance))
        }
        (_, Place::Immediate(distance))
            if opcode.is_jcc() || matches!(opcode, Opcode::JRCXZ | Opcode::JECXZ) =>
        {
            Flow::Branch(target(distance))
        }
        (Opcode::SYSCALL, _) if M::IS_LONG => {
            out.add(M::PC, M::AX, 0);
            out.push(Effect::Clobber(1 << M::AX | 1 << M::CX | 1 << R11));
            Flow::Syscall
        }
        // Linkers fill the space between functions with `int3`.
        (Opcode::INT, _) if out.length == 1 => {
            out.is_padding = true;
            Flow::Stop
        }
        (
            Opcode::UD0
            | Opcode::UD1
            | Opcode::UD2
            | Opcode::HLT
            | Opcode::INT
            | Opcode::CALLF
            | Opcode::JMPF,
            _,
        )
        | (
            Opcode::RETF
            | Opcode::IRET
            | Opcode::IRETD
            | Opcode::IRETQ
            | Opcode::SYSRET
            | Opcode::ENTER,
            _,
        ) => Flow::Stop,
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
    Operation { opcode, first, second, is_narrow, .. }: Operation,
    out: &mut Instruction,
) -> bool {
    use Place::{Half, Immediate, Memory, Whole};
    out.is_lookup = second == Place::Indexed
        && (matches!(opcode, Opcode::MOV | Opcode::MOVSXD)
            || (!M::IS_LONG && opcode == Opcode::ADD));
    match (opcode, first, second) {
        (Opcode::NOP, ..) => out.is_padding = true,
        (Opcode::MOV, Whole(to), Whole(from)) | (Opcode::LEA, Whole(to), Memory(from, 0))
            if !M::IS_LONG && to == from =>
        {
            out.is_padding = true
        }
        (Opcode::CMP | Opcode::TEST, ..) => {}
        (Opcode::PUSH | Opcode::PUSHF, ..) => {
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
        (Opcode::POP | Opcode::POPF, ..) => {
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
        (Opcode::LEAVE, ..) => {
            out.add(M::SP, M::BP, M::WORD);
            out.transfer(true, M::BP, M::SP, -M::WORD);
        }
        (Opcode::MOV, Whole(to), Whole(from)) => out.add(to, from, 0),
        (Opcode::MOV, Whole(to), Memory(base, offset)) => out.transfer(true, to, base, offset),
        (Opcode::MOV, Memory(base, offset), Whole(from)) => out.transfer(false, from, base, offset),
        (Opcode::MOV, Whole(to), Immediate(value))
        | (Opcode::MOV, Half(to), Immediate(value @ 0..)) => {
            out.push(Effect::Constant { to, value });
        }
        (Opcode::LEA, Whole(to), Memory(from, amount)) => out.add(to, from, amount),
        (Opcode::ADD, Whole(to), Immediate(amount)) => out.add(to, to, amount),
        (Opcode::SUB, Whole(to), Immediate(amount)) if amount != i32::MIN => {
            out.add(to, to, -amount)
        }
        (Opcode::ADD | Opcode::SUB, Whole(to), Whole(by)) => {
            out.push(Effect::AddRegister { to, from: to, by, subtract: opcode == Opcode::SUB });
        }
        _ => return false,
    }
    true
}
