//! `unwind explain`: how each step of a walk was made.

mod address;
mod disassemble;
mod notes;
mod sample;

use anyhow::{Result, anyhow};

use crate::read::Input;

#[derive(clap::Args)]
#[command(
    mut_arg("file", |file| file.help("The recording (`-` is standard input), or with --address a binary")),
    after_help = "\
Examples:
  unwind explain                           the first incomplete stack, or else the first stack
  unwind explain --sample 1200             by its `index` in `unwind script --format json`
  unwind explain --time 512.405261         by its time in `unwind script`
  unwind explain ./program --address 1a40  the step from one instruction of a binary"
)]
pub(crate) struct Arguments {
    /// The sample with this index, counted from 0
    #[arg(long, value_name = "N", group = "subject")]
    sample: Option<u64>,
    /// The first sample at or after this time: seconds with a point, or else nanoseconds
    #[arg(long, value_parser = parse_time, group = "subject")]
    time: Option<u64>,
    /// This address of a binary, in hexadecimal as `objdump` and `unwind script` print it
    #[arg(long, value_parser = parse_address, group = "subject")]
    #[arg(conflicts_with_all = ["pid", "tid", "event", "sysroot", "buildid_dir"])]
    address: Option<u64>,
    /// Take the address as a return address, not as an interrupted instruction
    #[arg(long, requires = "address")]
    return_address: bool,
    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    match arguments.address {
        Some(address) => address::explain(arguments, address),
        None => sample::explain(arguments),
    }
}

fn parse_address(text: &str) -> Result<u64> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(digits, 16)
        .map_err(|_| anyhow!("expected a hexadecimal address, such as 0x1a40"))
}

fn parse_time(text: &str) -> Result<u64> {
    let nanoseconds = match text.trim_end_matches(':').split_once('.') {
        Some((seconds, fraction)) => format!("{seconds}{fraction:0<9.9}"),
        None => text.to_owned(),
    };
    nanoseconds.parse().map_err(|_| anyhow!("expected seconds, such as 512.405261, or nanoseconds"))
}
