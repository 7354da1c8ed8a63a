//! Compilers' DWARF tables say where the caller is at every instruction of a library. Analysis,
//! which is given only the code's bytes (no tables, no symbols, no Thumb state), must say the same.
//!
//! `UNWIND_CFI_FILES=a.so:b.so` checks other files, and holds them to the same bounds as the C
//! library. A walk is asked about every `UNWIND_CFI_STRIDE`th instruction, and `UNWIND_CFI_LIST=1`
//! lists the differences.

use std::env;

use object::{Object, ObjectSection};
use unwind_code::{CodeAnalysis, rows_by_analysis};
use unwind_core::*;

use crate::describe;
use crate::tables::{Expected, expectations};

#[derive(Debug, Default)]
struct Score {
    agree: u32,
    /// Of those that agree.
    guessed: u32,
    wrong_guess: u32,
    wrong_without_guess: u32,
    no_rule: u32,
}

impl Score {
    fn add<A: Arch>(&mut self, source: &str, expected: &Expected, answer: Answer) {
        let (count, verdict) = match answer {
            Answer::Rule(rule) if expected.is_met_by::<A>(&rule) => {
                self.guessed += u32::from(rule.is_guessed());
                return self.agree += 1;
            }
            Answer::Rule(rule) if rule.is_guessed() => (&mut self.wrong_guess, "guess"),
            Answer::Rule(_) | Answer::Root => (&mut self.wrong_without_guess, "wrong"),
            _ => (&mut self.no_rule, "none"),
        };
        *count += 1;
        if env::var_os("UNWIND_CFI_LIST").is_some() {
            println!("{source} {verdict} {expected} | {}", describe::<A>(answer));
        }
    }

    fn all(&self) -> u32 {
        self.agree + self.wrong_guess + self.wrong_without_guess + self.no_rule
    }

    fn percent(&self, count: u32) -> f64 {
        100.0 * f64::from(count) / f64::from(self.all().max(1))
    }
}

/// The scores of the rows of a survey, and of the answers that a walk gets.
fn scores<A: Arch>(file: &object::File<'_>, stride: usize) -> [Score; 2] {
    let sections = file.sections().filter(|section| section.kind() == object::SectionKind::Text);
    let mut ranges: Vec<_> = sections.map(|it| it.address()..it.address() + it.size()).collect();
    ranges.sort_by_key(|range| range.start);
    let regions: Vec<_> = (object::Object::segments(file))
        .filter(|segment| object::ObjectSegment::permissions(segment).executable())
        .map(|segment| {
            let (start, bytes) = (
                object::ObjectSegment::address(&segment),
                object::ObjectSegment::data(&segment).unwrap(),
            );
            Code::module(start..start + bytes.len() as u64).with_bytes(bytes)
        })
        .collect();
    let code = CodeSlices::new(&regions);
    let rows = rows_by_analysis::<A>(&code, &ranges);
    let mut workspace = Box::new(Workspace::inline());

    let [mut surveyed, mut walked] = [Score::default(), Score::default()];
    for (index, expected) in expectations::<A>(file, &code).enumerate() {
        let row = rows.get(rows.partition_point(|row| row.range().end <= expected.address));
        let answer = match row.filter(|row| row.range().contains(&expected.address)).map(Row::kind)
        {
            Some(RowKind::Rule(rule)) => Answer::Rule(rule),
            _ => Answer::NotMine,
        };
        surveyed.add::<A>("survey", &expected, answer);
        if index % stride != 0 {
            continue;
        }
        let at_return =
            expected.return_address.map(|address| Registers::at_return(address, 0x7000));
        for registers in
            [Registers::<A>::new(expected.address, 0x7000)].into_iter().chain(at_return)
        {
            let answer = crate::ask(CodeAnalysis::new(), &code, &registers, &mut workspace);
            walked.add::<A>("walk", &expected, answer);
        }
    }
    [surveyed, walked]
}

/// Prints the file's scores, and says whether they are within the bounds.
fn check(path: &str, stride: usize, least_instructions: u32) -> bool {
    let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let file = object::File::parse(&*bytes).unwrap_or_else(|error| panic!("{path}: {error}"));
    let [surveyed, walked] = match file.architecture() {
        object::Architecture::Aarch64 => scores::<Aarch64>(&file, stride),
        object::Architecture::Arm => scores::<Arm>(&file, stride),
        _ => scores::<X86_64>(&file, stride),
    };
    [("survey", surveyed, 99.8), ("walk", walked, 99.0)].iter().fold(
        true,
        |passed, (source, score, least)| {
            let (agree, wrong) =
                (score.percent(score.agree), score.percent(score.wrong_without_guess));
            println!(
                "{path} {source}: {agree:.3}% agree, {wrong:.4}% wrong without a guess: {score:?}"
            );
            passed && score.all() >= least_instructions && agree >= *least && wrong < 0.02
        },
    )
}

#[test]
#[ignore = "needs Debian's libc6 and libc6-arm64-cross"]
fn analysis_agrees_with_the_tables_of_the_c_library() {
    let stride = env::var("UNWIND_CFI_STRIDE").map_or(37, |stride| stride.parse().unwrap());
    let (paths, least_instructions) = env::var("UNWIND_CFI_FILES").map_or_else(
        |_| ("/lib/x86_64-linux-gnu/libc.so.6:/usr/aarch64-linux-gnu/lib/libc.so.6".into(), 5001),
        |paths| (paths, 1),
    );
    let failed: Vec<_> =
        paths.split(':').filter(|path| !check(path, stride, least_instructions)).collect();
    assert!(failed.is_empty(), "out of bounds: {failed:?}");
}
