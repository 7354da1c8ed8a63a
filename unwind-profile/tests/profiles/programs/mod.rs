//! Builds the programs in this directory, and runs tools on them.

use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol};
use tempfile::TempDir;
use unwind_core::FileAddress;
use unwind_process::Module;
use unwind_profile::Symbolizer;

/// A directory with the sources in it.
pub(crate) struct BuildDir(TempDir);

impl BuildDir {
    pub(crate) fn new() -> Self {
        let dir = Self(TempDir::new().unwrap());
        dir.write("calls.c", include_str!("calls.c"));
        dir.write("shapes.cpp", include_str!("shapes.cpp"));
        dir.write("words.cpp", include_str!("words.cpp"));
        dir.write("words.rs", include_str!("words.rs"));
        dir
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Runs a shell command here and returns its output.
    pub(crate) fn run(&self, command: &str) -> String {
        let output =
            Command::new("sh").args(["-ec", command]).current_dir(&self.0).output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "`{command}` failed:\n{stdout}{stderr}");
        stdout.into()
    }

    pub(crate) fn open(&self, name: &str) -> Module {
        Module::from_file(self.path(name), &std::fs::File::open(self.path(name)).unwrap()).unwrap()
    }
}

pub(crate) fn parse(module: &Module) -> object::File<'_> {
    object::File::parse(module.bytes().unwrap()).unwrap()
}

pub(crate) fn function(module: &Module, name: &str) -> Range<u64> {
    let file = parse(module);
    let symbol = file.symbol_by_name(name).unwrap();
    symbol.address()..symbol.address() + symbol.size()
}

pub(crate) fn section(module: &Module, name: &str) -> Range<u64> {
    let file = parse(module);
    let section = file.section_by_name(name).unwrap();
    section.address()..section.address() + section.size()
}

/// The functions at each address, innermost first and with ` < ` between them, without repeats.
pub(crate) fn names(module: &Module, addresses: impl IntoIterator<Item = u64>) -> Vec<String> {
    let mut symbolizer = Symbolizer::new();
    let name = |address| {
        let functions = symbolizer.name(module, FileAddress::new(address)).functions();
        functions.iter().map(|function| function.name()).collect::<Vec<_>>().join(" < ")
    };
    let mut names: Vec<_> = addresses.into_iter().map(name).collect();
    names.dedup();
    names
}
