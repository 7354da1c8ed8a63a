//! Builds and runs the test programs, with the compiler and the emulator that cargo uses.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// The library under test, which cargo puts beside the test's own program.
pub(crate) fn compat() -> String {
    env::current_exe().unwrap().with_file_name("libunwind_compat.so").display().to_string()
}

fn target_setting(name: &str) -> Option<String> {
    let target = env!("TARGET").to_uppercase().replace('-', "_");
    env::var(format!("CARGO_TARGET_{target}_{name}")).ok()
}

/// The C or C++ compiler for the target.
pub(crate) fn compiler(is_cpp: bool) -> Command {
    let name = target_setting("LINKER").unwrap_or_else(|| "cc".into());
    Command::new(if is_cpp { name.replace("gcc", "g++").replace("cc", "c++") } else { name })
}

/// A folder to build in, which is also where the programs run.
pub(crate) struct Folder(TempDir);

impl Folder {
    /// It starts with two builds of `library.c`, whose frames differ in size.
    pub(crate) fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.build("library.c", "small.so", &["-shared", "-fPIC", "-DFRAME_BYTES=16"]);
        folder.build("library.c", "large.so", &["-shared", "-fPIC", "-DFRAME_BYTES=96"]);
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn build(&self, source: &str, name: &str, flags: &[&str]) {
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compat/programs");
        let mut command = compiler(source.ends_with(".cc"));
        command.args(["-O2", "-Wall", "-Werror", "-pthread", "-funwind-tables"]);
        command.args(["-fno-optimize-sibling-calls", "-Wl,--no-as-needed"]);
        output_of(command.arg(programs.join(source)).arg("-o").arg(self.path(name)).args(flags));
    }

    /// A command that runs a program of the target, with these variables set for it alone.
    pub(crate) fn command(&self, name: &str, variables: &[(&str, &str)]) -> Command {
        let mut command = Command::new("timeout");
        command.current_dir(&self.0).args(["--signal=KILL", "200"]);
        let settings = variables.iter().map(|(name, value)| format!("{name}={value}"));
        match target_setting("RUNNER") {
            Some(qemu) => command.arg(qemu).args(settings.flat_map(|text| ["-E".into(), text])),
            None => command.arg("env").args(settings),
        };
        command.arg(self.path(name));
        command
    }
}

/// What a command prints. It must succeed.
pub(crate) fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{command:?}: {}\n{out}{errors}", output.status);
    out.into()
}
