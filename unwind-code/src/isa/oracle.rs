//! Differential tests of the translations, with capstone as the oracle: over seeded random bytes,
//! and over every instruction of each architecture's C library.

use std::collections::{BTreeMap, HashSet};
use std::prelude::rust_2024::*;
use std::{format, println, vec};

use capstone::arch::{self, BuildsCapstone, BuildsCapstoneExtraMode};
use capstone::{Capstone, Insn};
use object::{Object, ObjectSection};
use unwind_core::{Aarch64, Architecture, Arm, Code, I686, Register, X86_64};

use super::effect::{ALWAYS, Effect, Flow, Instruction, NOWHERE, Reg};
use super::{Isa, Reader};

const START: u64 = 0x1000_0000;
/// Capstone has these write a register that they only read.
const OVERSTATED: [&str; 10] =
    ["cmp", "cmn", "tst", "test", "cdq", "cqo", "cwd", "strbt", "strht", "st1"];

struct Oracle {
    isa: Isa,
    capstone: Capstone,
    is_random: bool,
    compared: HashSet<Vec<u8>>,
    /// By mnemonic and kind of difference: a count, and an example.
    differences: BTreeMap<String, (u32, String)>,
}

impl Oracle {
    fn new(isa: Isa) -> Self {
        let arm = |mode| {
            Capstone::new()
                .arm()
                .mode(mode)
                .extra_mode([arch::arm::ArchExtraMode::V8].into_iter())
                .detail(true)
                .build()
        };
        let x86 = |mode| Capstone::new().x86().mode(mode).detail(true).build();
        let capstone = match isa {
            Isa::X86_64 => x86(arch::x86::ArchMode::Mode64),
            Isa::I686 => x86(arch::x86::ArchMode::Mode32),
            Isa::Riscv64 | Isa::Riscv32 => unreachable!("it has an oracle of its own"),
            Isa::Aarch64 => {
                Capstone::new().arm64().mode(arch::arm64::ArchMode::Arm).detail(true).build()
            }
            Isa::A32 => arm(arch::arm::ArchMode::Arm),
            Isa::Thumb => arm(arch::arm::ArchMode::Thumb),
        };
        Self {
            isa,
            capstone: capstone.unwrap(),
            is_random: false,
            compared: HashSet::new(),
            differences: BTreeMap::new(),
        }
    }

    fn is_x86(&self) -> bool {
        matches!(self.isa, Isa::X86_64 | Isa::I686)
    }

    /// The DWARF number of the general register that has, or contains, this name.
    fn register(&self, name: &str) -> Option<Reg> {
        let whole = match (self.isa, name) {
            (Isa::X86_64, _) => match name
                .strip_prefix('r')
                .filter(|rest| rest.starts_with(char::is_numeric))
            {
                Some(rest) => format!("r{}", rest.trim_end_matches(['b', 'w', 'd'])),
                None => match name.trim_start_matches(['r', 'e']).trim_end_matches(['l', 'h', 'x'])
                {
                    letter @ ("a" | "b" | "c" | "d") => format!("r{letter}x"),
                    pair => format!("r{pair}"),
                },
            },
            (Isa::I686, _) => {
                match name.trim_start_matches('e').trim_end_matches(['l', 'h', 'x']) {
                    letter @ ("a" | "b" | "c" | "d") => format!("e{letter}x"),
                    pair => format!("e{pair}"),
                }
            }
            (Isa::Aarch64, "fp") => "x29".into(),
            (Isa::Aarch64, "lr") => "x30".into(),
            (Isa::Aarch64, "wsp") => "sp".into(),
            (Isa::Aarch64, _) => name.replacen('w', "x", 1),
            (_, "sb") => "r9".into(),
            (_, "sl") => "r10".into(),
            (_, "fp") => "r11".into(),
            (_, "ip") => "r12".into(),
            _ => name.into(),
        };
        let architecture = match self.isa {
            Isa::X86_64 => Architecture::X86_64,
            Isa::I686 => Architecture::I686,
            Isa::Aarch64 => Architecture::Aarch64,
            _ => Architecture::Arm,
        };
        (0..33).find(|&number| {
            architecture.register_name(Register::new(number.into())) == Some(&whole)
        })
    }

    /// Compares the instruction at the start of `bytes`, and returns its length.
    fn compare(&mut self, bytes: &[u8]) -> Option<usize> {
        let bytes = &bytes[..bytes.len().min(15)];
        // Within an IT block capstone names instructions differently, so each gets a fresh start.
        if self.isa == Isa::Thumb && bytes.get(1) == Some(&0xbf) && bytes[0] & 15 != 0 {
            return Some(2);
        }
        let decoded = self.capstone.disasm_count(bytes, START, 1).ok()?;
        let theirs = decoded.first()?;
        if !self.compared.insert(theirs.bytes().to_vec()) {
            return Some(theirs.len());
        }
        let ours = Reader::of(self.isa, &Code::module(START..START + 15).with_bytes(bytes))
            .decode(self.isa, START);
        let (length, difference) = (theirs.len(), self.difference(theirs, ours.as_ref()));
        let entry = difference.map(|what| {
            (
                format!("{}: {what}", theirs.mnemonic().unwrap()),
                format!("{:02x?} {theirs}: {ours:x?}", theirs.bytes()),
            )
        });
        drop(decoded);
        if let Some((kind, example)) = entry {
            self.differences.entry(kind).or_insert((0, example)).0 += 1;
        }
        Some(length)
    }

    /// What the core makes of a call, which it reads backward from the return address.
    fn direct_callee(&self, call: &[u8]) -> Option<u64> {
        let end = START + call.len() as u64;
        let code = Code::module(START..end).with_bytes(call);
        match self.isa {
            Isa::X86_64 => code.direct_callee::<X86_64>(end, false),
            Isa::Aarch64 => code.direct_callee::<Aarch64>(end, false),
            Isa::I686 => code.direct_callee::<I686>(end, false),
            _ => code.direct_callee::<Arm>(end, self.isa == Isa::Thumb),
        }
    }

    fn difference(&self, theirs: &Insn<'_>, ours: Option<&Instruction>) -> Option<&'static str> {
        let (mnemonic, text) = (theirs.mnemonic().unwrap(), theirs.op_str().unwrap());
        if self.is_random && is_beyond_comparing(self.isa, mnemonic, text) {
            return None;
        }
        let Some(ours) = ours else {
            // Capstone also accepts what would fault in a user's program, such as a misplaced `lock`.
            let faults = ["rfe", "srs"].iter().any(|start| mnemonic.starts_with(start))
                || (self.is_x86() && self.is_random);
            return (!faults).then_some("not decoded");
        };
        let detail = self.capstone.insn_detail(theirs).unwrap();
        let groups: Vec<String> =
            detail.groups().iter().filter_map(|&group| self.capstone.group_name(group)).collect();
        let is_in = |group: &str| groups.iter().any(|name| name == group);
        let last_number = number(text.rsplit([' ', '#']).next().unwrap());
        if usize::from(ours.length) != theirs.len() {
            return Some("length");
        }
        match ours.flow {
            // It only reads the PC.
            Flow::Next if self.isa == Isa::I686 && theirs.bytes() == [0xe8, 0, 0, 0, 0] => {
                return None;
            }
            Flow::Call(_) if !is_in("call") && !mnemonic.starts_with("bl") => {
                return Some("not a call");
            }
            Flow::Call(None) => return None,
            Flow::Call(Some(_)) => {
                let (target, next) = (last_number? as u32, START as u32 + theirs.len() as u32);
                let is_right = match self.direct_callee(theirs.bytes()) {
                    Some(callee) => callee as u32 & !u32::from(self.isa.is_arm()) == target,
                    // On x86-64, the distance may also read as a call through a register.
                    None => target == next || (self.is_x86() && theirs.bytes().contains(&0xff)),
                };
                return (!is_right).then_some("callee");
            }
            _ if is_in("call") && !matches!(ours.flow, Flow::Syscall | Flow::Stop) => {
                return Some("a call");
            }
            Flow::Jump(target) | Flow::Branch(target) => {
                let is_conditional = ours.flow == Flow::Branch(target) || ours.condition != ALWAYS;
                let is_right = last_number.map(|number| number as u32) == Some(target as u32)
                    && is_conditional != ["b", "b.w", "jmp", "bnd jmp"].contains(&mnemonic);
                return (!is_right).then_some("target");
            }
            Flow::Next if is_in("jump") || is_in("ret") || is_in("return") => {
                return Some("a jump");
            }
            Flow::Next => {}
            _ => return None,
        }
        let names =
            detail.regs_write().iter().filter_map(|&register| self.capstone.reg_name(register));
        let written = names
            .filter_map(|name| self.register(&name))
            .fold(0, |set, register| set | 1 << register);
        let pc = ["rip", "eip"].iter().find_map(|name| self.register(name)).map_or(0, |pc| 1 << pc);
        let (ours_written, sp) = (ours.written() & !pc, self.isa.stack_pointer());
        // Capstone's lists have gaps, so a register that we write need only be one of the operands.
        let words = || text.split(|c: char| !c.is_alphanumeric());
        let named = words()
            .filter_map(|word| self.register(word))
            .fold(0, |set, register| set | 1 << register);
        let keeps_value = ours.is_padding
            || ["pac", "aut", "xpac"].iter().any(|start| mnemonic.starts_with(start));
        if written & !ours_written != 0 && !keeps_value && !OVERSTATED.contains(&mnemonic) {
            return Some("a write is missed");
        }
        let unlisted = match self.isa {
            // We clobber the scratch registers that any form of the instruction writes.
            Isa::X86_64 => 0b11_0111,
            // Capstone leaves out SP where a segment register is pushed or popped.
            Isa::I686 => 0b1100_0111 | u64::from(["push", "pop"].contains(&mnemonic)) << sp,
            _ => u64::from(mnemonic.starts_with("vp")) << sp,
        };
        if ours_written & !(written | named | unlisted) != 0 {
            return Some("a write is invented");
        }
        ours.effects
            .iter()
            .any(|effect| !self.has_amount(mnemonic, text, *effect, sp))
            .then_some("amount")
    }

    /// Whether the number in an effect can be read off the instruction's text.
    fn has_amount(&self, mnemonic: &str, text: &str, effect: Effect, sp: Reg) -> bool {
        let pieces: Vec<&str> =
            text.split([' ', ',', '[', ']', '#', '!']).filter(|piece| !piece.is_empty()).collect();
        let mut numbers = pieces.iter().filter_map(|piece| number(piece));
        let first = numbers.next().unwrap_or(0);
        let stated = match numbers.next() {
            Some(shift) if text.contains("lsl") => first << shift,
            Some(rotation) if self.isa == Isa::A32 => {
                (first as u32).rotate_right(rotation as u32).into()
            }
            _ => first,
        };
        let stated = if mnemonic.starts_with("sub") || text.contains(" - ") {
            stated.wrapping_neg()
        } else {
            stated
        } as i32;
        let is_push_or_pop =
            ["push", "pop", "vpush", "vpop"].iter().any(|start| mnemonic.starts_with(start));
        match effect {
            Effect::Add { to, amount, .. } if is_push_or_pop && to == sp && self.isa.is_arm() => {
                let size = if text.starts_with("{d") { 8 } else { 4 };
                amount
                    == size * pieces.len() as i32 * if mnemonic.contains("push") { -1 } else { 1 }
            }
            _ if is_push_or_pop
                || text.contains('{')
                || mnemonic == "leave"
                || text.contains("[pc") =>
            {
                true
            }
            Effect::Add { to, amount, .. } => amount == stated || to == NOWHERE,
            Effect::Constant { value, .. } => {
                value == if mnemonic.starts_with("mvn") { !stated } else { stated }
            }
            Effect::Load { offset, .. } | Effect::Store { offset, .. } => {
                let first = if text.contains("], #") { 0 } else { stated };
                [0, 4, 8].contains(&offset.wrapping_sub(first))
                    && (offset == first
                        || text.split('[').next().unwrap().matches(',').count() == 2)
            }
            _ => true,
        }
    }

    fn assert_no_difference(&self) {
        let count: u32 = self.differences.values().map(|(count, _)| count).sum();
        for (kind, (count, example)) in &self.differences {
            println!("{count} x {kind}: {example}");
        }
        println!("{:?}: {count} of {} differ", self.isa, self.compared.len());
        assert!(self.compared.len() > 10_000 && count == 0);
    }
}

pub(super) fn number(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude =
        digits.strip_prefix("0x").map_or(digits.parse::<u64>(), |hex| u64::from_str_radix(hex, 16));
    Some((magnitude.ok()? as i64).wrapping_mul(sign))
}

/// Among random words: what the architecture leaves unpredictable or keeps from a user's program,
/// and ARMv8's vector additions, which capstone finds in Thumb words that encode something else.
fn is_beyond_comparing(isa: Isa, mnemonic: &str, text: &str) -> bool {
    let is_any = |starts: &[&str]| starts.iter().any(|start| mnemonic.starts_with(start));
    match isa {
        Isa::X86_64 | Isa::I686 => {
            is_any(&["getsec", "vmwrite", "ud0"]) || ["fs", "gs"].contains(&text)
        }
        Isa::Aarch64 | Isa::Riscv64 | Isa::Riscv32 => false,
        Isa::A32 | Isa::Thumb => {
            (text.starts_with("pc") && is_any(&["vmov", "smlal", "ldrbt", "ldrsht"]))
                || (text.contains("s31}") && is_any(&["vpush", "vpop"]))
                || (isa == Isa::Thumb
                    && is_any(&["aes", "sha1", "sha256", "vcvta", "vcvtn", "vrinta", "vmaxnm"]))
        }
    }
}

fn compare_random(isa: Isa) {
    let (mut oracle, mut seed) = (Oracle::new(isa), 0x2545_f491_4f6c_dd1d_u64);
    let mut next = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 56) as u8
    };
    oracle.is_random = true;
    let mut bytes = vec![0; 15];
    for round in 0..30_000 {
        bytes.fill_with(&mut next);
        if isa == Isa::Thumb && round % 2 == 0 {
            bytes[1] |= 0xe8; // Wide instructions are the more varied.
        }
        oracle.compare(&bytes);
    }
    oracle.assert_no_difference();
}

fn compare_library(isa: Isa, path: &str) {
    let bytes = std::fs::read(path).expect(path);
    let file = object::File::parse(&*bytes).unwrap();
    let (mut oracle, mut rest) =
        (Oracle::new(isa), file.section_by_name(".text").unwrap().data().unwrap());
    while !rest.is_empty() {
        let length = oracle.compare(rest).unwrap_or(isa.alignment() as usize);
        rest = rest.get(length..).unwrap_or(&[]);
    }
    oracle.assert_no_difference();
}

#[test]
fn random_x86_64() {
    compare_random(Isa::X86_64);
}

#[test]
fn random_i686() {
    compare_random(Isa::I686);
}

#[test]
fn random_aarch64() {
    compare_random(Isa::Aarch64);
}

#[test]
fn random_a32() {
    compare_random(Isa::A32);
}

#[test]
fn random_thumb() {
    compare_random(Isa::Thumb);
}

#[test]
#[ignore = "needs Debian's libc6 for x86-64"]
fn libc_x86_64() {
    compare_library(Isa::X86_64, "/lib/x86_64-linux-gnu/libc.so.6");
}

#[test]
#[ignore = "needs Debian's libc6-i386-cross"]
fn libc_i686() {
    compare_library(Isa::I686, "/usr/i686-linux-gnu/lib/libc.so.6");
}

#[test]
#[ignore = "needs Debian's libc6-arm64-cross"]
fn libc_aarch64() {
    compare_library(Isa::Aarch64, "/usr/aarch64-linux-gnu/lib/libc.so.6");
}

#[test]
#[ignore = "needs Debian's libc6-armhf-cross"]
fn libc_thumb() {
    compare_library(Isa::Thumb, "/usr/arm-linux-gnueabihf/lib/libc.so.6");
}
