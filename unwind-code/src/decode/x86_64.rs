//! x86-64 instructions as effects.

use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::long_mode::{self as x86, InstDecoder, Opcode, Operand, RegSpec, register_class};

use super::Reader;
use super::effect::{Effect, Flow, Instruction, NOWHERE, Reg};

const RAX: Reg = 0;
const RDX: Reg = 1;
const RCX: Reg = 2;
const RBX: Reg = 3;
const RSI: Reg = 4;
const RDI: Reg = 5;
const RBP: Reg = 6;
const SP: Reg = 7;
const R11: Reg = 11;
const PC: Reg = 16;

/// The DWARF number of a register that instructions encode as `number`.
fn from_encoding(number: u8) -> Reg {
    [RAX, RCX, RDX, RBX, SP, RBP, RSI, RDI].get(usize::from(number)).copied().unwrap_or(number)
}

/// The general register that this is, or is a part of.
fn containing(register: RegSpec) -> Reg {
    match register.class() {
        register_class::Q | register_class::D | register_class::W | register_class::RB => {
            from_encoding(register.num())
        }
        register_class::B => from_encoding(register.num() & 3),
        _ => NOWHERE,
    }
}

/// An operand, as far as the frame cares.
#[derive(Clone, Copy, PartialEq)]
enum Place {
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

fn place(decoded: &x86::Instruction, index: u8) -> Place {
    if index >= decoded.operand_count() {
        return Place::Other;
    }
    let memory = |base: RegSpec, offset| match base.class() {
        _ if decoded.prefixes.fs() || decoded.prefixes.gs() => Place::Other,
        register_class::Q => Place::Memory(containing(base), offset),
        register_class::RIP => Place::Global,
        _ => Place::Other,
    };
    match decoded.operand(index) {
        Operand::Register { reg } if reg.class() == register_class::Q => {
            Place::Whole(containing(reg))
        }
        Operand::Register { reg } if reg.class() == register_class::D => {
            Place::Half(containing(reg))
        }
        Operand::Register { reg } => Place::Part(containing(reg)),
        Operand::ImmediateI8 { imm } => Place::Immediate(imm.into()),
        Operand::ImmediateU16 { imm } => Place::Immediate(imm.into()),
        Operand::ImmediateI16 { imm } => Place::Immediate(imm.into()),
        Operand::ImmediateI32 { imm } => Place::Immediate(imm),
        Operand::ImmediateI64 { imm } => i32::try_from(imm).map_or(Place::Other, Place::Immediate),
        Operand::MemDeref { base } => memory(base, 0),
        Operand::Disp { base, disp } => memory(base, disp),
        Operand::MemIndexScale { scale: 4 | 8, .. }
        | Operand::MemIndexScaleDisp { scale: 4 | 8, .. }
        | Operand::MemBaseIndexScale { .. }
        | Operand::MemBaseIndexScaleDisp { .. } => Place::Indexed,
        _ => Place::Other,
    }
}

pub(super) fn decode(reader: &Reader<'_>, address: u64) -> Option<Instruction> {
    let bytes = reader.bytes_from(address);
    let Ok(decoded) = InstDecoder::default().decode_slice(bytes) else {
        return mask_instruction(bytes);
    };
    let mut out = Instruction::new(decoded.len().to_const() as u8);
    let (first, second) = (place(&decoded, 0), place(&decoded, 1));
    if !control(reader, address, decoded.opcode(), first, &mut out)
        && !data(&decoded, first, second, &mut out)
    {
        clobbers(&decoded, &mut out);
    }
    Some(out)
}

/// The instructions for AVX-512's mask registers, which the decoder lacks.
fn mask_instruction(bytes: &[u8]) -> Option<Instruction> {
    let (prefix_length, extension, has_immediate, rest) = match bytes {
        [0xc5, first, rest @ ..] => (2, first, false, rest),
        [0xc4, first, _, rest @ ..] if matches!(first & 0x1f, 1 | 3) => {
            (3, first, first & 0x1f == 3, rest)
        }
        _ => return None,
    };
    let &[opcode, modrm, ref operand @ ..] = rest else { return None };
    if !matches!((has_immediate, opcode), (false, 0x41..=0x4b | 0x90..=0x93 | 0x98 | 0x99) | (true, 0x30..=0x33))
    {
        return None;
    }
    let has_sib = modrm < 0xc0 && modrm & 7 == 4;
    let displacement = match modrm >> 6 {
        0 if (if has_sib { *operand.first()? } else { modrm }) & 7 == 5 => 4,
        1 => 1,
        2 => 4,
        _ => 0,
    };
    let mut out = Instruction::new(
        prefix_length + 2 + u8::from(has_sib) + displacement + u8::from(has_immediate),
    );
    if opcode == 0x93 {
        out.clobber(from_encoding(modrm >> 3 & 7 | !extension >> 4 & 8));
    }
    Some(out)
}

/// Whether the bytes could start a prologue's first instruction to move SP.
pub(super) fn may_open_frame(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0x50..=0x53 | 0x55..=0x57, ..] // push; -Os aligns the stack by pushing any register
            | [0x41, 0x50..=0x57, ..]
            | [0x48, 0x81 | 0x83, 0xec, ..] // sub $n, %rsp
            | [0x48, 0x83, 0xc4, 0x80, ..] // add $-128, %rsp
    )
}

/// Whether the bytes start an instruction that puts the number of `clone` or `clone3` in rax.
pub(super) fn names_clone(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0xb8, 56, 0, 0, 0, ..] | [0xb8, 0xb3, 1, 0, 0, ..] | [0x31, 0xc0, 0xb0, 56, ..]
    )
}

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
        (Opcode::JNZ, Place::Immediate(..0))
            if matches!(before(3), [0x4c, 0x39, 0xdc, ..] | [0x49, 0x39, 0xe3, ..]) =>
        {
            out.add(SP, R11, 0);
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

fn data(decoded: &x86::Instruction, first: Place, second: Place, out: &mut Instruction) -> bool {
    use Place::{Half, Immediate, Memory, Whole};
    let opcode = decoded.opcode();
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
            out.add(SP, SP, if decoded.prefixes.operand_size() { -2 } else { -8 });
        }
        (Opcode::POP | Opcode::POPF, ..) => {
            out.add(SP, SP, if decoded.prefixes.operand_size() { 2 } else { 8 });
            match first {
                Whole(to) | Half(to) => out.transfer(true, to, SP, -8),
                Place::Part(to) => out.clobber(to),
                Memory(base, offset) if base != SP => {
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

/// Any other instruction only destroys the registers that it writes.
fn clobbers(decoded: &x86::Instruction, out: &mut Instruction) {
    let behavior = decoded.behavior();
    for index in 0..decoded.operand_count().min(4) {
        if behavior.operand_access(index).is_some_and(|access| access.is_write())
            && let Operand::Register { reg } = decoded.operand(index)
        {
            out.clobber(containing(reg));
        }
    }
    let has_one_operand = decoded.operand_count() == 1;
    let implicit: &[Reg] = match decoded.opcode() {
        Opcode::MUL | Opcode::IMUL | Opcode::DIV | Opcode::IDIV if has_one_operand => &[RAX, RDX],
        Opcode::CPUID => &[RAX, RBX, RCX, RDX],
        Opcode::CBW
        | Opcode::CWDE
        | Opcode::CDQE
        | Opcode::LAHF
        | Opcode::XLAT
        | Opcode::CMPXCHG => &[RAX],
        Opcode::CWD | Opcode::CDQ | Opcode::CQO => &[RDX],
        Opcode::RDTSC | Opcode::RDPMC | Opcode::RDMSR | Opcode::RDPKRU | Opcode::XGETBV => {
            &[RAX, RDX]
        }
        Opcode::CMPXCHG8B | Opcode::CMPXCHG16B => &[RAX, RDX],
        Opcode::RDTSCP => &[RAX, RCX, RDX],
        Opcode::PCMPESTRI | Opcode::PCMPISTRI | Opcode::VPCMPESTRI | Opcode::VPCMPISTRI => &[RCX],
        Opcode::MOVS | Opcode::CMPS => &[RSI, RDI, RCX],
        Opcode::STOS | Opcode::SCAS | Opcode::INS => &[RDI, RCX],
        Opcode::LODS | Opcode::OUTS => &[RSI, RCX],
        _ => &[],
    };
    implicit.iter().for_each(|&register| out.clobber(register));
}
