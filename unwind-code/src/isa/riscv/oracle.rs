//! Differential tests, with capstone as the oracle. It lists no written registers for RISC-V, but the
//! text is regular enough to be read.

use std::prelude::rust_2024::*;

use capstone::Capstone;
use capstone::arch::riscv::{ArchExtraMode, ArchMode};
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode};
use object::{Object, ObjectSection};
use unwind_core::{Architecture, Code, Register};

use crate::isa::effect::{Effect, Flow, Instruction};
use crate::isa::oracle::number;
use crate::isa::{Isa, Reader};

const START: u64 = 0x1000_0000;

fn register(name: &str) -> Option<u16> {
    (1..32).find(|&it| Architecture::Riscv64.register_name(Register::new(it)) == Some(name))
}

fn agrees(mnemonic: &str, text: &str, ours: &Instruction) -> bool {
    let name = mnemonic.trim_start_matches("c.");
    let operands: Vec<&str> = text.split([' ', ',', '(', ')']).collect();
    let stated = operands.iter().find_map(|it| number(it)).unwrap_or(0);
    // One of 32 bits is printed without its sign.
    let target = START.wrapping_add_signed((stated as i32).into());
    let links_to_ra = register(operands[0]).is_none_or(|link| link == 1) && operands[0] != "zero";
    let flows = match name {
        "j" => ours.flow == Flow::Jump(target),
        "jal" if links_to_ra => ours.flow == Flow::Call(Some(target)),
        "jal" => true,
        "jr" | "jalr" | "ret" => ours.flow != Flow::Next,
        "ecall" => ours.flow == Flow::Syscall,
        "ebreak" | "unimp" | "mret" | "sret" | "uret" | "sfence.vma" => ours.flow == Flow::Stop,
        _ if name.starts_with('b') => ours.flow == Flow::Branch(target),
        _ => ours.flow == Flow::Next,
    };
    if !flows || ours.flow != Flow::Next || name == "jal" {
        return flows;
    }
    // These read their first register, and write none.
    let only_reads = ["sb", "sh", "sw", "sd", "swsp", "sdsp"].contains(&name)
        || (["fscsr", "fsrm", "fsflags"].contains(&name) && !text.contains(','));
    let written = register(operands[0]).filter(|_| !only_reads).map_or(0, |it| 1 << it);
    let has_amount = |effect: &Effect| match *effect {
        Effect::Constant { value, .. } if name == "lui" => value == (stated << 12) as i32,
        Effect::Add { amount: it, .. }
        | Effect::Constant { value: it, .. }
        | Effect::Load { offset: it, .. }
        | Effect::Store { offset: it, .. } => it == stated as i32,
        _ => true,
    };
    ours.written() == written && ours.effects.iter().all(has_amount)
}

/// Compares the instructions in `code`, and skips what capstone does not know.
fn compare(isa: Isa, mut code: &[u8]) {
    let mode = if isa == Isa::Riscv64 { ArchMode::RiscV64 } else { ArchMode::RiscV32 };
    let capstone =
        Capstone::new().riscv().mode(mode).extra_mode([ArchExtraMode::RiscVC].into_iter());
    let (capstone, mut compared, mut differences) = (capstone.build().unwrap(), 0, Vec::new());
    while let Some(bytes) = code.get(..4) {
        let decoded = capstone.disasm_count(bytes, START, 1).unwrap();
        code = &code[decoded.first().map_or(2, |it| it.len())..];
        let Some(theirs) = decoded.first() else { continue };
        let ours =
            Reader::of(isa, &Code::module(START..START + 4).with_bytes(bytes)).decode(isa, START);
        let is_same = ours.as_ref().is_some_and(|ours| {
            usize::from(ours.length) == theirs.len()
                && agrees(theirs.mnemonic().unwrap(), theirs.op_str().unwrap(), ours)
        });
        differences.extend((!is_same).then(|| std::format!("{theirs}: {ours:x?}")));
        compared += 1;
    }
    assert!(differences.is_empty(), "{:#?}", &differences[..differences.len().min(20)]);
    assert!(compared > 10_000);
}

#[test]
fn random() {
    let mut seed = 0x2545_f491_4f6c_dd1d_u64;
    let next = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 56) as u8
    };
    let code: Vec<u8> = std::iter::repeat_with(next).take(120_000).collect();
    compare(Isa::Riscv64, &code);
    compare(Isa::Riscv32, &code);
}

#[test]
#[ignore = "needs Debian's libc6-riscv64-cross"]
fn libc() {
    let bytes = std::fs::read("/usr/riscv64-linux-gnu/lib/libc.so.6").unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    compare(Isa::Riscv64, file.section_by_name(".text").unwrap().data().unwrap());
}
