//! Compilers' DWARF tables say where the caller's SP is at every instruction of a library. Analysis,
//! which is given only the code's bytes (no tables, no symbols, no Thumb state), must say the same.
//!
//! `UNWIND_CFI_FILES=a.so:b.so` checks every instruction of other files, and lists the differences.
//! Those files are held to the same bounds as the C library.

use std::collections::BTreeMap;
use std::process::Command;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EndianSlice, LittleEndian, RegisterRule, UnwindContext,
    UnwindSection,
};
use object::{Object, ObjectSection};
use unwind_code::CodeAnalysis;
use unwind_core::*;

use crate::{ask, describe};

/// One row of the tables: up to `end`, the caller's SP is `base + offset`.
struct Row {
    end: u64,
    base: u16,
    offset: i64,
    return_slot: Option<i64>,
}

fn rows<'a, S: UnwindSection<EndianSlice<'a, LittleEndian>>>(
    section: &S,
    bases: &BaseAddresses,
) -> BTreeMap<u64, Row> {
    let (mut rows, mut context) = (BTreeMap::new(), UnwindContext::new());
    let mut entries = section.entries(bases);
    while let Some(entry) = entries.next().unwrap() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let fde = partial.parse(S::cie_from_offset).unwrap();
        let mut table = fde.rows(section, bases, &mut context).unwrap();
        while let Ok(Some(row)) = table.next_row() {
            let return_slot = match row.register(fde.cie().return_address_register()) {
                Some(RegisterRule::Offset(slot)) => Some(slot),
                Some(RegisterRule::Undefined) => continue,
                _ => None,
            };
            if let (&CfaRule::RegisterAndOffset { register, offset }, 1..) =
                (row.cfa(), fde.initial_address())
            {
                rows.insert(
                    row.start_address(),
                    Row { end: row.end_address(), base: register.0, offset, return_slot },
                );
            }
        }
    }
    rows
}

/// Each instruction's address, its length and its text, by binutils.
fn instructions(tools: &str, path: &str) -> Vec<(u64, u64, bool, String)> {
    let arguments = ["-d", "-j", ".text", "--insn-width=16", path];
    let listing =
        Command::new(format!("{tools}objdump")).args(arguments).output().expect("objdump").stdout;
    let parse = |line: &str| {
        let (address, rest) = line.trim_start().split_once(":\t")?;
        let (bytes, text) = rest.split_once('\t')?;
        let length = bytes.bytes().filter(u8::is_ascii_hexdigit).count() as u64 / 2;
        let is_thumb = tools.starts_with("arm") && bytes.find(' ') == Some(4);
        Some((u64::from_str_radix(address, 16).ok()?, length, is_thumb, text.replace('\t', " ")))
    };
    let is_run = |text: &str| {
        !text.starts_with('.')
            && !text.contains("nop")
            && !["int3", "xchg   %ax,%ax"].contains(&text)
    };
    String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(parse)
        .filter(|(.., text)| is_run(text))
        .collect()
}

#[derive(Debug, Default)]
struct Score {
    right: u32,
    wrong: u32,
    unanswered: u32,
}

fn score<A: Arch>(tools: &str, path: &str, stride: usize) -> Score {
    let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let file = object::File::parse(&*bytes).unwrap();
    let section = |name| {
        file.section_by_name(name).map(|section| (section.address(), section.data().unwrap()))
    };
    let rows = match section(".debug_frame").filter(|_| A::ID == Architecture::Arm) {
        Some((_, data)) => {
            let mut section = gimli::DebugFrame::new(data, LittleEndian);
            section.set_address_size(4);
            rows(&section, &BaseAddresses::default())
        }
        None => {
            let (address, data) = section(".eh_frame").unwrap();
            rows(
                &gimli::EhFrame::new(data, LittleEndian),
                &BaseAddresses::default().set_eh_frame(address),
            )
        }
    };
    let regions: Vec<Code<'_>> = (file
        .sections()
        .filter(|section| section.kind() == object::SectionKind::Text))
    .map(|text| {
        Code::module(text.address()..text.address() + text.size()).with_bytes(text.data().unwrap())
    })
    .collect();
    let code = CodeSlices::new(&regions);
    let mut workspace = Workspace::inline();
    let mut score = Score::default();

    for (address, length, is_thumb, text) in instructions(tools, path).into_iter().step_by(stride) {
        let Some((_, row)) =
            rows.range(..=address).next_back().filter(|(_, row)| address < row.end)
        else {
            continue;
        };
        let is_call = ["call", "bl ", "blr", "blx "].iter().any(|call| text.starts_with(call));
        let at_return = Registers::<A>::at_return(address + length + u64::from(is_thumb), 0x7000);
        for registers in [Some(Registers::new(address, 0x7000)), is_call.then_some(at_return)]
            .into_iter()
            .flatten()
        {
            let answer = ask(CodeAnalysis::new(), &code, &registers, &mut workspace);
            let verdict = match answer {
                Answer::Rule(rule) if agrees(&rule, row) => &mut score.right,
                Answer::Rule(_) | Answer::Root => &mut score.wrong,
                _ => &mut score.unanswered,
            };
            *verdict += 1;
            if stride == 1 && !matches!(answer, Answer::Rule(rule) if agrees(&rule, row)) {
                let said = describe::<A>(answer);
                println!(
                    "{address:x} {:?} | {text} | r{}{:+} | {said}",
                    registers.kind(),
                    row.base,
                    row.offset
                );
            }
        }
    }
    score
}

/// Where the tables count from one register and analysis from another, only the slots compare.
fn agrees(rule: &Rule, row: &Row) -> bool {
    let (base, offset) = rule.caller_sp();
    let is_same_slot = match (rule.return_address(), row.return_slot) {
        (Location::Saved(slot), Some(expected)) => i64::from(slot) == expected,
        (Location::Saved(_), None) => base.number() == row.base,
        _ => true,
    };
    is_same_slot && (base.number() != row.base || i64::from(offset) == row.offset)
}

/// Asks about every `stride`th instruction, which must make at least `least_questions` questions.
fn check(path: &str, stride: usize, least_questions: f64) {
    let machine = object::File::parse(&*std::fs::read(path).expect(path)).unwrap().architecture();
    let score = match machine {
        object::Architecture::Aarch64 => score::<Aarch64>("aarch64-linux-gnu-", path, stride),
        object::Architecture::Arm => score::<Arm>("arm-linux-gnueabihf-", path, stride),
        _ => score::<X86_64>("", path, stride),
    };
    println!("{path}: {score:?}");
    let all = f64::from(score.right + score.wrong + score.unanswered);
    assert!(all >= least_questions, "{path}: only {all} addresses have a row to compare with");
    assert!(f64::from(score.right) > 0.99 * all, "{path}: too few rules agree: {score:?}");
    assert!(f64::from(score.wrong) < 0.003 * all, "{path}: too many rules disagree: {score:?}");
}

#[test]
#[ignore = "needs binutils, and Debian's libc6 and libc6-arm64-cross"]
fn analysis_agrees_with_the_tables_of_the_c_library() {
    match std::env::var("UNWIND_CFI_FILES") {
        Ok(paths) => paths.split(':').for_each(|path| check(path, 1, 1.0)),
        Err(_) => {
            check("/lib/x86_64-linux-gnu/libc.so.6", 37, 5001.0);
            check("/usr/aarch64-linux-gnu/lib/libc.so.6", 37, 5001.0);
        }
    }
}
