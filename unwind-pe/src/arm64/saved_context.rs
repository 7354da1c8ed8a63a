//! The structures in which Windows keeps the registers of a frame that it has interrupted.

use unwind_core::{Cause, Register};

use crate::frame::{Resume, SavedFrame};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SavedContext {
    /// The kernel's `KTRAP_FRAME`, which has only the registers that a call may change.
    TrapFrame,
    /// Just SP and PC.
    MachineFrame,
    /// `ARM64_NT_CONTEXT`.
    Arm64,
    /// `ARM64EC_NT_CONTEXT`, which has each register where x64's `CONTEXT` has its counterpart.
    Arm64Ec,
}

/// Offsets in one such structure.
struct Layout {
    sp: u32,
    pc: u32,
    flags: Option<u32>,
    /// Runs of neighbouring registers: the first and the last number, and the first one's offset.
    registers: &'static [(u16, u16, u32)],
}

impl SavedContext {
    fn layout(self) -> Layout {
        match self {
            Self::TrapFrame => Layout {
                sp: 0x98,
                pc: 0x148,
                flags: None,
                registers: &[(0, 18, 0xa0), (30, 30, 0x138), (29, 29, 0x140)],
            },
            Self::MachineFrame => Layout { sp: 0, pc: 8, flags: None, registers: &[] },
            Self::Arm64 => {
                Layout { sp: 0x100, pc: 0x108, flags: Some(0), registers: &[(0, 30, 8)] }
            }
            Self::Arm64Ec => Layout {
                sp: 0x98,
                pc: 0xf8,
                flags: Some(0x30),
                registers: &[
                    (8, 8, 0x78),
                    (0, 1, 0x80),
                    (27, 27, 0x90),
                    (29, 29, 0xa0),
                    (25, 26, 0xa8),
                    (2, 5, 0xb8),
                    (19, 22, 0xd8),
                    (30, 30, 0x120),
                ],
            },
        }
    }

    /// Takes the caller's registers from the structure, which lies at the frame's `sp`.
    pub(super) fn leave(self, frame: &mut SavedFrame) -> Result<(), Cause> {
        let (Layout { sp, pc, flags, registers }, start) = (self.layout(), frame.sp);
        for &(first, last, offset) in registers {
            for (number, offset) in (first..=last).zip((offset..).step_by(8)) {
                frame.save(Register::new(number), start.plus(offset)?)?;
            }
        }
        let context_flags = flags.map(|offset| start.plus(offset)).transpose()?;
        frame.resume = Resume::Saved { pc: start.plus(pc)?, sp: start.plus(sp)?, context_flags };
        Ok(())
    }
}
