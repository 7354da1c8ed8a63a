//! Writes a profile, and says how to open it.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};

use super::collector::Findings;
use super::output::{Destination, STDOUT};
use crate::message::print_message;

impl Destination<'_> {
    pub(crate) fn write(self, Findings { profile, health, .. }: &Findings) -> Result<()> {
        let (format, name) = (self.format, self.path.display());
        if self.path == Path::new(STDOUT) {
            let written = profile.write(format, io::stdout().lock());
            return written.context("cannot write to standard output");
        }
        profile.save(format, self.path).with_context(|| format!("cannot write {name}"))?;
        let (samples, complete, advice) =
            (health.samples, health.complete_share(), how_to_open(format));
        print_message(
            "wrote",
            format_args!("{name} ({samples} samples, {complete} complete); {advice}"),
        );
        Ok(())
    }
}

fn how_to_open(format: unwind_profile::Format) -> &'static str {
    match format {
        unwind_profile::Format::Svg => "open it in a browser",
        unwind_profile::Format::Firefox => "load it at https://profiler.firefox.com",
        unwind_profile::Format::Pprof => "open it with `go tool pprof`",
        _ => "any flame graph tool reads it",
    }
}
