//! The command line, and one row for each case.

use std::error::Error;
use std::path::{Path, PathBuf};

use unwind_truth::{Recorder, Recording, Verdict};

use crate::cases::{CASES, NEWER_CASES, score};
use crate::misses::describe;

const USAGE: &str =
    "usage: accuracy [--only TEXT] [--show N] [--keep FOLDER] [PROGRAM [ARGUMENT ...]]
  --only TEXT    just the cases whose names hold TEXT; `llvm22` picks those that need that compiler
  --show N       print the first N misses of each case, the worst kinds first
  --keep FOLDER  keep programs and recordings there, and reuse the recordings
  PROGRAM        record this executable instead of the project's cases";

#[derive(Default)]
struct Options {
    only: String,
    show: usize,
    keep: Option<PathBuf>,
    command: Vec<String>,
}

fn options() -> Option<Options> {
    let (mut options, mut arguments) = (Options::default(), std::env::args().skip(1));
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--only" => options.only = arguments.next()?,
            "--show" => options.show = arguments.next()?.parse().ok()?,
            "--keep" => options.keep = Some(std::path::absolute(arguments.next()?).ok()?),
            flag if flag.starts_with('-') => return None,
            _ => options.command = [argument].into_iter().chain(&mut arguments).collect(),
        }
    }
    Some(options)
}

pub(crate) fn run() -> Result<(), Box<dyn Error>> {
    let options = options().ok_or(USAGE)?;
    let all = if options.only.starts_with("llvm22") { NEWER_CASES } else { CASES };
    let cases: Vec<_> = all.iter().filter(|case| case.0.contains(&options.only)).collect();
    if cases.is_empty() {
        return Err(format!("no case has {:?} in its name", options.only).into());
    }
    let scratch = tempfile::tempdir()?;
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder)?;
    let row = |name: &str, record: &dyn Fn() -> Result<Recording, Box<dyn Error>>| {
        let file = folder.join(format!("{name}.truth"));
        let recording =
            if file.exists() { Recording::from_bytes(&std::fs::read(&file)?)? } else { record()? };
        if options.keep.is_some() && !file.exists() {
            std::fs::write(&file, recording.to_bytes())?;
        }
        print_row(name, &recording, options.show)
    };

    println!(
        "| Case | Samples | Exact | Complete | Short | Wrong | Wrong without a guess | Guessed | Falsely complete | Inexact SP | Wrong SP | Wrong kind |"
    );
    println!("|---{}|", "|--:".repeat(11));
    if let [program, arguments @ ..] = &options.command[..] {
        let recorder = arguments.iter().fold(Recorder::new(program), Recorder::with_arg);
        let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        return row(&name, &|| Ok(recorder.record()?));
    }
    cases.iter().try_for_each(|case| row(case.0, &|| case.record(folder)))
}

fn print_row(name: &str, recording: &Recording, show: usize) -> Result<(), Box<dyn Error>> {
    use Verdict::*;
    let score = score(recording)?;
    print!("| {name:<26} | {:>5} |", score.samples());
    for verdict in [Exact, Complete] {
        print!(" {:>6.2}% |", 100.0 * score.share(verdict));
    }
    for verdict in
        [Short, Wrong, WrongWithoutGuess, Guessed, FalselyComplete, InexactSp, WrongSp, WrongKind]
    {
        print!(" {:>4} |", score.count(verdict));
    }
    println!();
    print!("{}", describe(recording, &score, show));
    Ok(())
}
