//! 32-bit x86.

use crate::arch::contract::Details;
use crate::{Arch, Architecture, Register, X86_64};

/// 32-bit x86. Registers 0–7 are eax, ecx, edx, ebx, esp, ebp, esi and edi; 8 is eip.
///
/// A caller's SP is the one that it had at its call, even if the callee will pop some arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct I686;

impl Arch for I686 {
    const ID: Architecture = Architecture::I686;
    const WORD: u64 = 4;
    const PC: Register = Register::new(8);
    const SP: Register = Register::new(4);
    const FP: Register = Register::new(5);
    const THUMB_FP: Option<Register> = None;
    const LR: Option<Register> = None;
    const GENERAL_REGISTERS: u16 = 8;
    const CALL_PUSHES_RETURN_ADDRESS: bool = true;
    const HAS_THUMB: bool = false;
}

/// Calls are encoded as on x86-64.
impl Details for I686 {
    const NAME: &'static str = "i686";
    const REGISTER_NAMES: &'static str = "eax ecx edx ebx esp ebp esi edi eip";
    type Values = [u64; 9];
    const ZEROED: Self::Values = [0; 9];
    const ADDRESS_MASK: u64 = u32::MAX as u64;
    const INSTRUCTION_SHIFT: u32 = 0;

    fn is_aligned(_: u64, _: bool) -> bool {
        true
    }

    fn ends_with_call(code: &[u8], _: bool) -> bool {
        X86_64::ends_with_call(code, false)
    }

    fn direct_call_target(code: &[u8], end: u64, _: bool) -> Option<u64> {
        X86_64::direct_call_target(code, end, false).map(|target| target & Self::ADDRESS_MASK)
    }
}
