//! The `unwind` command.

#![forbid(unsafe_code)]

mod binary;
mod compare;
mod debuginfod;
mod explain;
mod message;
mod names;
mod read;
#[cfg(target_os = "linux")]
mod record;
mod report;
mod script;
mod stack;
mod tables;
mod text;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::message::print_message;

/// Profiles programs, and prints the stacks of processes, core files and perf.data
#[derive(Parser)]
#[command(
    name = "unwind",
    version,
    after_help = "\
Examples:
  unwind record -- ./program     a flame graph of any program
  unwind stack --pid 4242        what each thread is doing; or `unwind stack core`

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
    /// Profile a command or a running process, with no perf
    #[cfg(target_os = "linux")]
    Record(record::Arguments),
    /// Print the stack of each thread of a running process or a core file
    Stack(stack::Arguments),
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
    #[cfg_attr(not(target_os = "linux"), allow(unused_mut))]
    let mut status = ExitCode::SUCCESS;
    let result = match Arguments::parse().command {
        #[cfg(target_os = "linux")]
        Command::Record(arguments) => record::run(arguments).map(|of_command| status = of_command),
        Command::Stack(arguments) => stack::run(arguments),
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
        _ => status,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
