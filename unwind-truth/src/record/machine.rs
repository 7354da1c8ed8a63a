//! What the recorder must know of each architecture: calls, system calls and signal frames.

use crate::recording::Machine;

/// A stopped thread's registers.
#[derive(Clone, Debug)]
pub(super) struct Cpu {
    /// In DWARF order, then the program counter.
    pub(super) registers: Vec<u64>,
    pub(super) pc: u64,
    pub(super) sp: u64,
    pub(super) thumb: bool,
}

/// The system calls after which a thread does not simply go on at the next instruction.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SystemCall {
    StartThread,
    ExitThread,
    SignalReturn,
    Other,
}

const CLONE_THREAD: u64 = 0x10000;

impl Machine {
    pub(super) fn word_size(self) -> usize {
        if matches!(self, Self::Arm | Self::I686 | Self::Riscv32) { 4 } else { 8 }
    }

    pub(super) fn words(self, bytes: &[u8]) -> Vec<u64> {
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |w, &byte| w << 8 | u64::from(byte));
        bytes.chunks_exact(self.word_size()).map(word).collect()
    }

    pub(super) fn cpu(self, registers: Vec<u64>, thumb: bool) -> Cpu {
        let (count, sp) = self.register_count_and_sp();
        let (pc, sp) = (registers[count - 1], registers[sp]);
        Cpu { registers, pc, sp, thumb }
    }

    /// The link register without its Thumb bit or signature, where there is one.
    pub(super) fn link_register(self, cpu: &Cpu) -> Option<u64> {
        match self {
            Self::X86_64 | Self::I686 => None,
            Self::Riscv64 | Self::Riscv32 => Some(cpu.registers[1]),
            Self::Aarch64 => Some(cpu.registers[30] & ((1 << 48) - 1)),
            Self::Arm => Some(cpu.registers[14] & !1),
        }
    }

    /// Whether the instruction `code`, which led from `before` to `after`, made a call.
    pub(super) fn called(self, code: [u8; 8], before: &Cpu, after: &Cpu) -> bool {
        let Some(link) = self.link_register(after) else {
            let is_prefix = |byte: &u8| {
                matches!(byte, 0x2e | 0x3e | 0x64..=0x67 | 0xf2)
                    || (self == Self::X86_64 && byte >> 4 == 4)
            };
            let is_call = match &code[code.iter().take_while(|byte| is_prefix(byte)).count()..] {
                [0xff, operand, ..] => operand & 0x38 == 0x10,
                // This only reads the PC, and never returns.
                [0xe8, 0, 0, 0, 0, ..] => self == Self::X86_64,
                opcode => opcode.first() == Some(&0xe8),
            };
            return is_call && after.sp == before.sp.wrapping_sub(self.word_size() as u64);
        };
        let next = before.pc + self.instruction_length(code, before);
        link == next && after.pc != next
    }

    /// Whether `code` is a return after which SP may not be what it was at the call. On AArch64 that is
    /// so for the helpers of MSVC's stack cookie, and for outlined parts of a function. On i686, a
    /// function may pop its arguments.
    pub(super) fn may_return_with_other_sp(self, code: [u8; 8]) -> bool {
        match self {
            Self::Aarch64 => code.starts_with(&0xd65f_03c0_u32.to_le_bytes()),
            Self::I686 => code[0] == 0xc2,
            _ => false,
        }
    }

    /// The register with a system call's result.
    pub(super) fn result_register(self) -> usize {
        if matches!(self, Self::Riscv64 | Self::Riscv32) { 10 } else { 0 }
    }

    /// The system call that `code` is about to make, on a machine that qemu runs.
    pub(super) fn system_call(self, code: [u8; 8], cpu: &Cpu) -> Option<SystemCall> {
        let [number, first_argument] = match (self, cpu.thumb, code) {
            (Self::Aarch64, _, [1, 0, 0, 0xd4, ..]) => [8, 0],
            (Self::Arm, true, [_, 0xdf, ..]) | (Self::Arm, false, [_, _, _, 0xef, ..]) => [7, 0],
            (Self::I686, _, [0xcd, 0x80, ..]) => [0, 3],
            (Self::Riscv64 | Self::Riscv32, _, [0x73, 0, 0, 0, ..]) => [17, 10],
            _ => return None,
        }
        .map(|register| cpu.registers[register]);
        // The two older machines agree on these numbers, and so do the others.
        let is_older = matches!(self, Self::Arm | Self::I686);
        Some(match (is_older, number) {
            (false, 220) | (true, 120) if first_argument & CLONE_THREAD != 0 => {
                SystemCall::StartThread
            }
            (false, 93) | (true, 1) => SystemCall::ExitThread,
            (false, 139) | (true, 119 | 173) => SystemCall::SignalReturn,
            _ => SystemCall::Other,
        })
    }

    /// Where a thread will resume, if `stack` holds the signal frame that interrupted it.
    pub(super) fn saved_pc(self, stack: &[u8], interrupted: &Cpu) -> Option<u64> {
        let (sp, pc) = match self {
            Self::X86_64 | Self::Aarch64 => (0, 1),
            Self::Arm => (0, 2),
            Self::I686 => (0, 7),
            Self::Riscv64 | Self::Riscv32 => (2, 0),
        };
        // The kernel steps back over a system call that it will restart.
        let resumes = interrupted.pc - 4..=interrupted.pc;
        self.words(stack)
            .windows(sp.max(pc) + 1)
            .find(|saved| saved[sp] == interrupted.sp && resumes.contains(&saved[pc]))
            .map(|saved| saved[pc])
    }

    /// Whether `code` starts a trampoline of i686, by which a signal handler returns.
    pub(super) fn is_i686_trampoline(self, code: [u8; 8]) -> bool {
        self == Self::I686 && matches!(code, [0xb8, 173, 0, ..] | [0x58, 0xb8, 119, 0, ..])
    }

    /// On i686, only that of a system call.
    pub(super) fn instruction_length(self, code: [u8; 8], cpu: &Cpu) -> u64 {
        let is_short = match self {
            Self::I686 => true,
            Self::Riscv64 | Self::Riscv32 => code[0] & 3 != 3,
            _ => cpu.thumb && code[1] < 0xe8,
        };
        if is_short { 2 } else { 4 }
    }
}

/// The ways out of the AArch64 load-exclusive to store-exclusive sequence that starts at `pc`.
/// Every stop clears the reservation, so such a sequence never ends under single steps.
pub(super) fn exclusive_sequence_exits(pc: u64, code: &[u8]) -> Option<Vec<u64>> {
    const EXCLUSIVE: u32 = 0x3fc0_0000;
    let words = code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    let mut instructions = (pc..).step_by(4).zip(words);
    instructions.next().filter(|(_, word)| word & EXCLUSIVE == 0x0840_0000)?;
    let mut exits = Vec::new();
    for (address, word) in instructions {
        if word & EXCLUSIVE == 0x0800_0000 {
            exits.retain(|exit| !(pc..=address + 4).contains(exit));
            exits.push(address + 4);
            return Some(exits);
        }
        let is_branch = word & 0xff00_0010 == 0x5400_0000 || word & 0x7e00_0000 == 0x3400_0000;
        if is_branch {
            exits.push(address.wrapping_add_signed(i64::from((word << 8) as i32 >> 13) * 4));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compare_and_swap_loop_has_two_exits() {
        // ldaxr w0, [x2]; cmp w0, w16; b.ne +12; stxr w17, w1, [x2]; cbnz w17, -16; ret
        let words = [0x885ffc40_u32, 0x6b10001f, 0x54000061, 0x88117c41, 0x35ffff91, 0xd65f03c0];
        let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        assert_eq!(exclusive_sequence_exits(0x100, &code), Some(vec![0x114, 0x110]));
        assert_eq!(exclusive_sequence_exits(0x104, &code[4..]), None);
    }
}
