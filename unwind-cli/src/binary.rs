//! A binary that is named on the command line, and not by a recording.

use std::path::Path;

use anyhow::{Result, anyhow};
use unwind_core::Architecture;
use unwind_process::{Loader, Module};

use crate::message::print_message;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum FatImage {
    #[value(name = "x86_64", alias = "x86-64")]
    X86_64,
    #[value(alias = "aarch64")]
    Arm64,
}

impl FatImage {
    fn architecture(self) -> Architecture {
        match self {
            Self::X86_64 => Architecture::X86_64,
            Self::Arm64 => Architecture::Aarch64,
        }
    }
}

/// Loads it, and says which architecture its code is for.
pub(crate) fn load(
    path: &Path,
    loader: Loader,
    image: Option<FatImage>,
) -> Result<(Module, Architecture)> {
    let wanted = image.map(FatImage::architecture);
    let loader = wanted.into_iter().fold(loader, Loader::with_architecture);
    let module = loader.load(std::path::absolute(path)?, 0, None)?;
    if module.is_cut_short() {
        print_message("warning", format_args!("{}: the file is cut short", path.display()));
    }
    let is_wanted = |found: &Architecture| wanted.is_none_or(|wanted| wanted == *found);
    let architecture = module.architecture().filter(is_wanted).ok_or_else(|| {
        let kinds = wanted.map_or("x86, ARM or RISC-V".into(), |it| it.to_string());
        anyhow!("{}: not a program or library for {kinds}", path.display())
    })?;
    Ok((module, architecture))
}
