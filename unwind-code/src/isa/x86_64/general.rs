//! Any instruction, by way of a full decoder.

use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::long_mode::{self as x86, InstDecoder, Opcode, Operand, RegSpec, register_class};

use super::operation::{Operation, Place, RAX, RBX, RCX, RDI, RDX, RSI, from_encoding};
use super::vector;
use crate::isa::Reader;
use crate::isa::effect::{Instruction, NOWHERE, Reg};

#[inline(never)]
pub(super) fn decode(reader: &Reader<'_>, address: u64, out: &mut Instruction) -> bool {
    let bytes = reader.bytes_from(address);
    let Ok(decoded) = InstDecoder::default().decode_slice(bytes) else {
        return vector::decode(bytes).map(|instruction| *out = instruction).is_some();
    };
    let operation = Operation {
        opcode: decoded.opcode(),
        length: decoded.len().to_const() as u8,
        first: place(&decoded, 0),
        second: place(&decoded, 1),
        is_narrow: decoded.prefixes.operand_size(),
    };
    if !operation.translate(reader, address, out) {
        clobbers(&decoded, out);
    }
    true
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
