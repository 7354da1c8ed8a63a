//! x86-64.

use crate::arch::contract::Details;
use crate::{Arch, Architecture, Register};

/// x86-64. Registers 0–15 are rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp and r8–r15; 16 is rip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct X86_64;

impl Arch for X86_64 {
    const ID: Architecture = Architecture::X86_64;
    const WORD: u64 = 8;
    const PC: Register = Register::new(16);
    const SP: Register = Register::new(7);
    const FP: Register = Register::new(6);
    const THUMB_FP: Option<Register> = None;
    const LR: Option<Register> = None;
    const GENERAL_REGISTERS: u16 = 16;
    const CALL_PUSHES_RETURN_ADDRESS: bool = true;
    const HAS_THUMB: bool = false;
}

impl Details for X86_64 {
    const NAME: &'static str = "x86-64";
    const REGISTER_NAMES: &'static str =
        "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip";
    type Values = [u64; 17];
    const ZEROED: Self::Values = [0; 17];
    const ADDRESS_MASK: u64 = u64::MAX;
    const INSTRUCTION_SHIFT: u32 = 0;

    fn is_aligned(_: u64, _: bool) -> bool {
        true
    }

    /// Instructions differ in length, so every length that a call can have is tried.
    fn ends_with_call(code: &[u8], _: bool) -> bool {
        matches!(code, [.., 0xe8, _, _, _, _]) || ends_with_indirect_call(code)
    }

    fn starts_by_reloading_sp(code: &[u8]) -> bool {
        // mov -N(%rbp), %rsp; or mov -N(%rbp), %rcx and lea (%rbp,%rcx,8), %rsp
        matches!(
            code,
            [0x48, 0x8b, 0x65, 0x80..=0xff, ..]
                | [0x48, 0x8b, 0x4d, 0x80..=0xff, 0x48, 0x8d, 0x64, 0xcd, ..]
        )
    }

    fn direct_call_target(code: &[u8], end: u64, _: bool) -> Option<u64> {
        let &[.., 0xe8, a, b, c, d] = code else { return None };
        let distance = i32::from_le_bytes([a, b, c, d]);
        (!ends_with_indirect_call(code)).then(|| end.wrapping_add_signed(distance.into()))
    }
}

fn ends_with_indirect_call(code: &[u8]) -> bool {
    let mut endings = (2..=7).filter_map(|length| code.get(code.len().checked_sub(length)?..));
    endings.any(is_indirect_call)
}

/// Whether the bytes are exactly one `call` through a register or memory, without its prefixes.
fn is_indirect_call(bytes: &[u8]) -> bool {
    let [0xff, modrm, operand @ ..] = bytes else { return false };
    let has_sib = modrm & 7 == 4;
    let base = if has_sib { operand.first() } else { Some(modrm) };
    let is_absolute = base.is_some_and(|byte| byte & 7 == 5);
    let operand_length = match modrm >> 6 {
        0 => usize::from(has_sib) + 4 * usize::from(is_absolute),
        1 => usize::from(has_sib) + 1,
        2 => usize::from(has_sib) + 4,
        _ => 0,
    };
    modrm >> 3 & 7 == 2 && operand.len() == operand_length
}
