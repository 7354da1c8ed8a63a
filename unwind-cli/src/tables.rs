//! `unwind tables`: the rule for every instruction of a binary.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use unwind_core::{Arch, Location, Method, Register, Row, RowKind, for_architecture};
use unwind_process::{Loader, Module};

use crate::binary::{self, FatImage};
use crate::text::percent;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unwind tables ./program                  one row a line, and what covers how much of the code
  unwind tables libc.so.6 --format json    one JSON object a row; the shares go to standard error")]
pub(crate) struct Arguments {
    /// An ELF, PE or Mach-O file
    binary: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Which image of a fat Mach-O file to read [default: this machine's]
    #[arg(long)]
    arch: Option<FatImage>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let (module, architecture) = binary::load(&arguments.binary, Loader::new(), arguments.arch)?;
    ensure!(module.code_size() > 0, "{}: it holds no code", arguments.binary.display());
    Ok(for_architecture!(architecture, A => print::<A>(&module, arguments.format))?)
}

fn print<A: Arch>(module: &Module, format: Format) -> io::Result<()> {
    let (mut out, mut coverage) = (BufWriter::new(io::stdout().lock()), Coverage::default());
    for row in module.rows() {
        coverage.add(&row);
        match format {
            Format::Text => write_text::<A>(&row, &mut out)?,
            Format::Json => write_json::<A>(&row, &mut out)?,
        }
    }
    if format == Format::Text {
        writeln!(out)?;
        coverage.print(module.code_size(), &mut out)?;
        return out.flush();
    }
    out.flush()?;
    coverage.print(module.code_size(), &mut io::stderr())
}

fn write_text<A: Arch>(row: &Row, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{:#x}..{:#x} {}: ", row.range().start, row.range().end, row.method())?;
    match row.kind() {
        RowKind::Rule(rule) if rule.is_guessed() => {
            writeln!(out, "{} (a guess)", rule.display::<A>())
        }
        RowKind::Rule(rule) => writeln!(out, "{}", rule.display::<A>()),
        RowKind::Root => writeln!(out, "a root"),
        _ => writeln!(out, "needs an expression"),
    }
}

fn write_json<A: Arch>(row: &Row, out: &mut impl Write) -> io::Result<()> {
    write!(out, r#"{{"start":"{:#x}","end":"{:#x}","#, row.range().start, row.range().end)?;
    if let RowKind::Rule(rule) = row.kind() {
        let (base, offset) = rule.caller_sp();
        let return_address = JsonLocation::<A>::of(rule.return_address(), A::LR);
        write!(
            out,
            r#""base":"{}","offset":{offset},"return_address":{return_address},"#,
            name::<A>(base)
        )?;
        write!(
            out,
            r#""frame_pointer":{},"#,
            JsonLocation::<A>::of(rule.frame_pointer(), Some(A::FP))
        )?;
        if A::THUMB_FP.is_some() {
            let location = JsonLocation::<A>::of(rule.thumb_frame_pointer(), A::THUMB_FP);
            write!(out, r#""thumb_frame_pointer":{location},"#)?;
        }
        if !rule.is_sp_exact() {
            write!(out, r#""inexact_sp":true,"#)?;
        }
    } else {
        let key = if row.kind() == RowKind::Root { "root" } else { "expression" };
        write!(
            out,
            r#""base":null,"offset":null,"return_address":null,"frame_pointer":null,"{key}":true,"#
        )?;
    }
    writeln!(out, r#""method":"{}","guessed":{}}}"#, row.method().name(), row.is_guessed())
}

fn name<A: Arch>(register: Register) -> &'static str {
    A::ID.register_name(register).unwrap_or("?")
}

/// A slot's offset from the caller's SP, the name of the register that holds the value, or `null`.
struct JsonLocation<A>(Location, A);

impl<A: Arch> JsonLocation<A> {
    fn of(location: Location, own_register: Option<Register>) -> Self {
        match (location, own_register) {
            (Location::Unchanged, Some(own)) => Self(Location::Register(own), A::default()),
            _ => Self(location, A::default()),
        }
    }
}

impl<A: Arch> fmt::Display for JsonLocation<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Location::Saved(offset) => offset.fmt(f),
            Location::Register(register) => write!(f, r#""{}""#, name::<A>(register)),
            _ => f.write_str("null"),
        }
    }
}

/// How many bytes of code have a row by each method, as proof and as a guess.
#[derive(Default)]
struct Coverage(BTreeMap<(Method, bool), u64>);

impl Coverage {
    fn add(&mut self, row: &Row) {
        *self.0.entry((row.method(), row.is_guessed())).or_default() +=
            row.range().end - row.range().start;
    }

    fn print(&self, code_size: u64, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "Methods that cover the {code_size} bytes of code")?;
        let mut shares: Vec<_> = self.0.iter().collect();
        shares.sort_by_key(|&(_, bytes)| Reverse(bytes));
        for (&(method, is_guessed), &bytes) in shares {
            let guess = if is_guessed { ", as a guess" } else { "" };
            writeln!(out, "{:>8} {method}{guess}", percent(bytes, code_size))?;
        }
        let rest = code_size.saturating_sub(self.0.values().sum());
        writeln!(out, "{:>8} none: padding, data, or code without a rule", percent(rest, code_size))
    }
}
