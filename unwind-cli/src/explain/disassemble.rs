//! Instructions as text.

use capstone::arch::{arm, arm64, riscv, x86};
use capstone::prelude::*;
use unwind_core::Architecture;

pub(super) struct Disassembler {
    normal: Option<Capstone>,
    thumb: Option<Capstone>,
}

impl Disassembler {
    pub(super) fn new(architecture: Architecture) -> Self {
        let arm = |mode| Capstone::new().arm().mode(mode).build().ok();
        let compressed = || [riscv::ArchExtraMode::RiscVC].into_iter();
        let riscv = |mode| Capstone::new().riscv().mode(mode).extra_mode(compressed()).build().ok();
        let (normal, thumb) = match architecture {
            Architecture::X86_64 => {
                (Capstone::new().x86().mode(x86::ArchMode::Mode64).build().ok(), None)
            }
            Architecture::Aarch64 => {
                (Capstone::new().arm64().mode(arm64::ArchMode::Arm).build().ok(), None)
            }
            Architecture::Arm => (arm(arm::ArchMode::Arm), arm(arm::ArchMode::Thumb)),
            Architecture::I686 => {
                (Capstone::new().x86().mode(x86::ArchMode::Mode32).build().ok(), None)
            }
            Architecture::Riscv64 => (riscv(riscv::ArchMode::RiscV64), None),
            Architecture::Riscv32 => (riscv(riscv::ArchMode::RiscV32), None),
            _ => (None, None),
        };
        Self { normal, thumb }
    }

    /// The instruction at the start of `bytes`, which lie at `address`.
    pub(super) fn text(&self, bytes: &[u8], address: u64, thumb: bool) -> Option<String> {
        let capstone = if thumb { &self.thumb } else { &self.normal };
        let decoded = capstone.as_ref()?.disasm_count(bytes, address, 1).ok()?;
        let instruction = decoded.first()?;
        Some(format!("{} {}", instruction.mnemonic()?, instruction.op_str()?).trim_end().to_owned())
    }
}
