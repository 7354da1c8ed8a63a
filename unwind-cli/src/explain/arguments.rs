//! The command line of `unwind explain`.

use anyhow::{Result, anyhow};

use crate::binary::FatImage;
use crate::read::{Input, parse_time};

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
    pub(super) sample: Option<u64>,
    /// The first sample at or after this time: seconds with a point, or else nanoseconds
    #[arg(long, value_parser = parse_time, group = "subject")]
    pub(super) time: Option<u64>,
    /// This address of a binary, in hexadecimal as `objdump` and `unwind script` print it
    #[arg(long, value_parser = parse_address, group = "subject")]
    #[arg(conflicts_with_all = ["pid", "tid", "thread", "event", "from", "to", "sysroot", "buildid_dir"])]
    pub(super) address: Option<u64>,
    /// Take the address as a return address, not as an interrupted instruction
    #[arg(long, requires = "address")]
    pub(super) return_address: bool,
    /// Which image of a fat Mach-O file to read [default: this machine's]
    #[arg(long, requires = "address")]
    pub(super) arch: Option<FatImage>,
    #[command(flatten)]
    pub(super) input: Input,
}

fn parse_address(text: &str) -> Result<u64> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(digits, 16)
        .map_err(|_| anyhow!("expected a hexadecimal address, such as 0x1a40"))
}
