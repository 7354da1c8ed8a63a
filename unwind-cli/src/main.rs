//! The `unwind` command.

#![forbid(unsafe_code)]

mod binary;
mod compare;
mod debuginfod;
mod explain;
mod message;
mod names;
mod read;
mod report;
mod script;
mod tables;
mod text;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::message::print_message;

/// Turns perf.data into stacks, flame graphs and profiles
#[derive(Parser)]
#[command(
    name = "unwind",
    version,
    after_help = "\
Examples:
  perf record --call-graph dwarf,32768 -- ./program
  unwind report                  the hottest functions, and how good the stacks are
  unwind report -o flame.svg     a flame graph
  unwind script | less           every sample's stack
  unwind explain                 why the first incomplete stack stopped"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Summarise a recording, or write it as a flame graph or profile
    Report(report::Arguments),
    /// Print each sample's stack, as `perf script` does or as JSON
    Script(script::Arguments),
    /// Show how each step of a stack was made, or the step from one address in a binary
    Explain(explain::Arguments),
    /// Run each way of unwinding alone over a recording, beside the default chain
    Compare(compare::Arguments),
    /// Print the rule for every instruction of a binary, from its tables and from its code
    Tables(tables::Arguments),
}

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Report(arguments) => report::run(&arguments),
        Command::Script(arguments) => script::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Tables(arguments) => tables::run(&arguments),
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            print_message("error", format_args!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
