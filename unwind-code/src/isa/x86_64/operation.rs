//! The effects of an instruction that either decoder has taken apart.

use yaxpeax_x86::long_mode::Opcode;

use crate::isa::Reader;
use crate::isa::effect::{Effect, Flow, Instruction, NOWHERE, Reg};

pub(super) const RAX: Reg = 0;
pub(super) const RDX: Reg = 1;
pub(super) const RCX: Reg = 2;
pub(super) const RBX: Reg = 3;
pub(super) const RSI: Reg = 4;
pub(super) const RDI: Reg = 5;
const RBP: Reg = 6;
const SP: Reg = 7;
const R11: Reg = 11;
const PC: Reg = 16;

/// The DWARF number of a register that instructions encode as `number`.
#[inline(always)]
pub(super) fn from_encoding(number: u8) -> Reg {
    const BY_ENCODING: &[Reg; 16] =
        &[RAX, RCX, RDX, RBX, SP, RBP, RSI, RDI, 8, 9, 10, R11, 12, 13, 14, 15];
    BY_ENCODING[usize::from(number & 15)]
}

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
    pub(super) fn translate(
        self,
        reader: &Reader<'_>,
        address: u64,
        out: &mut Instruction,
    ) -> bool {
        *out = Instruction::new(self.length);
        data(self, out) || control(reader, address, self.opcode, self.first, out)
    }
}

#[inline(always)]
fn control(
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
            out.transfer(true, PC, SP, 0);
            out.add(
                SP,
                SP,
                if let Place::Immediate(popped) = operand { 8 + (popped & 0xffff) } else { 8 },
            );
            Flow::Return
        }
        (Opcode::JMP, Place::Immediate(distance)) => Flow::Jump(target(distance)),
        (Opcode::JMP, Place::Global) => {
            // The first PLT entry goes to the loader with two words pushed.
            if before(6).starts_with(&[0xff, 0x35]) {
                out.add(SP, SP, 16);
            }
            out.add(PC, NOWHERE, 0);
            Flow::Stub
        }
        (Opcode::JMP, _) => {
            out.add(PC, if let Place::Whole(from) = operand { from } else { NOWHERE }, 0);
            out.is_lookup = operand == Place::Indexed;
            Flow::Indirect
        }
        // `cmp %rsp, %r11; jne`, either way round, closes a loop of stack probes.
        (Opcode::JNZ, Place::Immediate(distance @ ..0))
            if matches!(before(3), [0x4c, 0x39, 0xdc, ..] | [0x49, 0x39, 0xe3, ..]) =>
        {
            out.add(SP, R11, 0);
            out.repeats_from = u8::try_from(address.wrapping_sub(target(distance))).unwrap_or(0);
            Flow::Next
        }
        // A transaction that aborts goes on at the target.
        (Opcode::XBEGIN, Place::Immediate(distance)) => {
            out.clobber(RAX);
            Flow::Branch(target(distance))
        }
        (Opcode::LOOP | Opcode::LOOPZ | Opcode::LOOPNZ, Place::Immediate(distance)) => {
            out.clobber(RCX);
            Flow::Branch(target(distance))
        }
        (_, Place::Immediate(distance))
            if opcode.is_jcc() || matches!(opcode, Opcode::JRCXZ | Opcode::JECXZ) =>
        {
            Flow::Branch(target(distance))
        }
        (Opcode::SYSCALL, _) => {
            out.add(PC, RAX, 0);
            out.push(Effect::Clobber(1 << RAX | 1 << RCX | 1 << R11));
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

#[inline(always)]
fn data(
    Operation { opcode, first, second, is_narrow, .. }: Operation,
    out: &mut Instruction,
) -> bool {
    use Place::{Half, Immediate, Memory, Whole};
    out.is_lookup = second == Place::Indexed && matches!(opcode, Opcode::MOV | Opcode::MOVSXD);
    match (opcode, first, second) {
        (Opcode::NOP, ..) => out.is_padding = true,
        (Opcode::CMP | Opcode::TEST, ..) => {}
        (Opcode::PUSH | Opcode::PUSHF, ..) => {
            // The PC's register is free to carry a word from memory to memory.
            if let Memory(base, offset) = first {
                out.transfer(true, PC, base, offset);
            }
            let from = match first {
                Whole(from) => from,
                Memory(..) => PC,
                _ => NOWHERE,
            };
            out.transfer(false, from, SP, -8);
            out.add(SP, SP, if is_narrow { -2 } else { -8 });
        }
        (Opcode::POP | Opcode::POPF, ..) => {
            out.add(SP, SP, if is_narrow { 2 } else { 8 });
            match first {
                Whole(to) | Half(to) => out.transfer(true, to, SP, -8),
                Place::Part(to) => out.clobber(to),
                // An address that counts from SP does so after the pop.
                Memory(base, offset) => {
                    out.transfer(true, PC, SP, -8);
                    out.transfer(false, PC, base, offset);
                }
                _ => {}
            }
        }
        (Opcode::LEAVE, ..) => {
            out.add(SP, RBP, 8);
            out.transfer(true, RBP, SP, -8);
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
