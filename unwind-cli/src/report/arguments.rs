//! The command line of `unwind report`.

use super::output::Output;
use crate::read::Input;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unwind report                          the hottest functions, and how good the stacks are
  unwind report -o flame.svg             a flame graph, for any browser
  unwind report -o profile.json.gz       for https://profiler.firefox.com
  unwind report -o profile.pb.gz         for `go tool pprof`
  unwind report --format folded | grep malloc
  unwind report device.data --sysroot device/ --pid 812")]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) input: Input,
}
