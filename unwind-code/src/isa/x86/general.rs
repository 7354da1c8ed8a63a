//! Any instruction, by way of a full decoder.

use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::long_mode::{self as x86, InstDecoder, Opcode, Operand, RegSpec, register_class};

use super::mode::Mode;
use super::operation::{Operation, Place};
use super::vector;
use crate::isa::Reader;
use crate::isa::effect::{Instruction, NOWHERE, Reg};

/// The decoder for 64-bit code serves both modes.
#[inline(never)]
pub(super) fn decode<M: Mode>(reader: &Reader<'_>, address: u64, out: &mut Instruction) -> bool {
    let bytes = reader.bytes_from(address);
    let Ok(decoded) = InstDecoder::default().decode_slice(bytes) else {
        return vector::decode::<M>(bytes).map(|instruction| *out = instruction).is_some();
    };
    let operation = Operation {
        opcode: decoded.opcode(),
        length: decoded.len().to_const() as u8,
        first: place::<M>(&decoded, 0),
        second: place::<M>(&decoded, 1),
        is_narrow: decoded.prefixes.operand_size(),
    };
    if !operation.translate::<M>(reader, address, out) {
        clobbers::<M>(&decoded, out);
    }
    true
}

/// The general register that this is, or is a part of.
fn containing<M: Mode>(register: RegSpec) -> Reg {
    match register.class() {
        register_class::Q | register_class::D | register_class::W | register_class::RB => {
            M::register(register.num())
        }
        register_class::B => M::register(register.num() & 3),
        _ => NOWHERE,
    }
}

fn place<M: Mode>(decoded: &x86::Instruction, index: u8) -> Place {
    if index >= decoded.operand_count() {
        return Place::Other;
    }
    let memory = |base: RegSpec, offset| match base.class() {
        _ if decoded.prefixes.fs() || decoded.prefixes.gs() => Place::Other,
        register_class::Q => Place::Memory(containing::<M>(base), offset),
        register_class::RIP => Place::Global,
        _ => Place::Other,
    };
    match decoded.operand(index) {
        Operand::Register { reg }
            if reg.class() == register_class::Q
                || (!M::IS_LONG && reg.class() == register_class::D) =>
        {
            Place::Whole(containing::<M>(reg))
        }
        Operand::Register { reg } if reg.class() == register_class::D => {
            Place::Half(containing::<M>(reg))
        }
        Operand::Register { reg } => Place::Part(containing::<M>(reg)),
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
fn clobbers<M: Mode>(decoded: &x86::Instruction, out: &mut Instruction) {
    let behavior = decoded.behavior();
    for index in 0..decoded.operand_count().min(4) {
        if behavior.operand_access(index).is_some_and(|access| access.is_write())
            && let Operand::Register { reg } = decoded.operand(index)
        {
            out.clobber(containing::<M>(reg));
        }
    }
    let has_one_operand = decoded.operand_count() == 1;
    let implicit: &[Reg] = match decoded.opcode() {
        Opcode::MUL | Opcode::IMUL | Opcode::DIV | Opcode::IDIV if has_one_operand => {
            &[M::AX, M::DX]
        }
        Opcode::CPUID => &[M::AX, M::BX, M::CX, M::DX],
        Opcode::CBW
        | Opcode::CWDE
        | Opcode::CDQE
        | Opcode::LAHF
        | Opcode::XLAT
        | Opcode::CMPXCHG => &[M::AX],
        Opcode::CWD | Opcode::CDQ | Opcode::CQO => &[M::DX],
        Opcode::RDTSC | Opcode::RDPMC | Opcode::RDMSR | Opcode::RDPKRU | Opcode::XGETBV => {
            &[M::AX, M::DX]
        }
        Opcode::CMPXCHG8B | Opcode::CMPXCHG16B => &[M::AX, M::DX],
        Opcode::RDTSCP => &[M::AX, M::CX, M::DX],
        Opcode::PCMPESTRI | Opcode::PCMPISTRI | Opcode::VPCMPESTRI | Opcode::VPCMPISTRI => &[M::CX],
        Opcode::MOVS | Opcode::CMPS => &[M::SI, M::DI, M::CX],
        Opcode::STOS | Opcode::SCAS | Opcode::INS => &[M::DI, M::CX],
        Opcode::LODS | Opcode::OUTS => &[M::SI, M::CX],
        _ => &[],
    };
    implicit.iter().for_each(|&register| out.clobber(register));
}
