//! Whether the code at an address is somewhere that a function could return to.

use crate::{Arch, Architecture, Code};

/// What the bytes around a supposed return address say about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReturnSite {
    /// The bytes are not known.
    Unknown,
    /// A call instruction ends here.
    AfterCall,
    /// Linux's return from a signal handler starts here.
    SignalTrampoline,
    /// The stub that `makecontext` gives a fiber as its first return address starts here.
    ContextStart,
    /// Nothing returns here.
    Implausible,
}

impl Code<'_> {
    /// Judges `address` as a return address. It has no Thumb bit; `thumb` gives that.
    pub fn return_site<A: Arch>(&self, address: u64, thumb: bool) -> ReturnSite {
        let Some((before, after)) = self.split_at(address) else {
            return ReturnSite::Unknown;
        };
        let (is_trampoline, follows_call, starts_context) = match A::ID {
            Architecture::X86_64 => x86_64(before, after),
            Architecture::Aarch64 if address.is_multiple_of(4) => aarch64(before, after),
            Architecture::Arm if thumb => thumb2(before, after),
            Architecture::Arm if address.is_multiple_of(4) => a32(before, after),
            _ => return ReturnSite::Implausible,
        };
        if is_trampoline {
            ReturnSite::SignalTrampoline
        } else if starts_context {
            ReturnSite::ContextStart
        } else if follows_call {
            ReturnSite::AfterCall
        } else {
            ReturnSite::Implausible
        }
    }
}

fn x86_64(before: &[u8], after: &[u8]) -> (bool, bool, bool) {
    let is_indirect_call = |length: usize| {
        let start = before.len().checked_sub(length);
        let Some([0xff, modrm, rest @ ..]) = start.and_then(|start| before.get(start..)) else {
            return false;
        };
        let has_sib = modrm & 7 == 4;
        let is_absolute =
            if has_sib { rest.first() } else { Some(modrm) }.is_some_and(|b| b & 7 == 5);
        let operand_bytes = match modrm >> 6 {
            0 => usize::from(has_sib) + 4 * usize::from(is_absolute),
            1 => usize::from(has_sib) + 1,
            2 => usize::from(has_sib) + 4,
            _ => 0,
        };
        modrm >> 3 & 7 == 2 && rest.len() == operand_bytes
    };
    let after = after.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(after); // endbr64
    (
        // mov $15, %rax or %eax; syscall
        matches!(
            after,
            [0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 5, ..] | [0xb8, 15, 0, 0, 0, 0x0f, 5, ..]
        ),
        matches!(before, [.., 0xe8, _, _, _, _]) || (2..=7).any(is_indirect_call),
        // mov %rbx, %rsp; then pop %rdi or mov (%rsp), %rdi
        matches!(
            after,
            [0x48, 0x89, 0xdc, 0x5f, ..] | [0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, ..]
        ),
    )
}

/// The word before an address and the two after it; zero where there are no bytes.
fn words(before: &[u8], after: &[u8]) -> [u32; 3] {
    [before.last_chunk(), after.first_chunk(), after.get(4..).and_then(<[u8]>::first_chunk)]
        .map(|bytes| bytes.map_or(0, |bytes| u32::from_le_bytes(*bytes)))
}

fn aarch64(before: &[u8], after: &[u8]) -> (bool, bool, bool) {
    let [last, first, second] = words(before, after);
    (
        // mov x8, #139; svc 0
        (first, second) == (0xd280_1168, 0xd400_0001),
        // bl; blr with or without authentication
        last >> 26 == 0x25 || last & 0xfeff_f000 == 0xd63f_0000,
        // mov x0, x19; cbnz x0, setcontext
        first == 0xaa13_03e0 && second & 0xff00_001f == 0xb500_0000 && last >> 26 != 0x25,
    )
}

fn a32(before: &[u8], after: &[u8]) -> (bool, bool, bool) {
    let [last, first, second] = words(before, after);
    let is_bl = last >> 24 & 0xf == 0xb || last >> 25 == 0x7d;
    let is_blx = last & 0x0fff_fff0 == 0x012f_ff30;
    // Before ARMv5, a call through a pointer is `mov lr, pc` and a jump.
    let sets_lr = matches!(before, [.., 0x0f, 0xe0, 0xa0, top, _, _, _, _] if top & 0xf == 1);
    (
        // mov r7, #119 or #173; svc. Or the old ABI's svc alone.
        matches!(
            (first, second >> 24),
            (0xe3a0_7077 | 0xe3a0_70ad, 0xef) | (0xef90_0077 | 0xef90_00ad, _)
        ),
        is_bl || is_blx || sets_lr,
        // movs r0, r4; bne setcontext
        first == 0xe1b0_0004 && second >> 24 == 0x1a && !is_bl,
    )
}

fn thumb2(before: &[u8], after: &[u8]) -> (bool, bool, bool) {
    let [last, ..] = words(before, after);
    let is_bl = last & 0xc000_f800 == 0xc000_f000;
    (
        // movs or mov.w r7, #119 or #173; svc 0
        matches!(after, [119 | 173, 0x27, 0, 0xdf, ..] | [0x4f, 0xf0, 119 | 173, 7, 0, 0xdf, ..]),
        is_bl || matches!(before, [.., low, 0x47] if low & 0x87 == 0x80),
        // movs r0, r4; bne.w setcontext
        matches!(after, [0x20, 0x00, _, 0xf0 | 0xf4, _, 0x80..=0xaf, ..]) && !is_bl,
    )
}
