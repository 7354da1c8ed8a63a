//! Builds and runs the test programs, with the compiler and the emulator that cargo uses.

use std::env;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub(crate) const CRATE: &str = env!("CARGO_MANIFEST_DIR");
pub(crate) const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-pedantic"];

/// Cargo puts the libraries beside the test's own program.
pub(crate) fn libraries() -> PathBuf {
    env::current_exe().unwrap().parent().unwrap().into()
}

fn target_setting(name: &str) -> Option<String> {
    let target = env!("TARGET").to_uppercase().replace('-', "_");
    env::var(format!("CARGO_TARGET_{target}_{name}")).ok()
}

pub(crate) fn compiler() -> Command {
    Command::new(target_setting("LINKER").unwrap_or_else(|| "cc".into()))
}

/// Builds one of `programs` and runs it in `folder`. It must succeed.
pub(crate) fn run_in(folder: &Path, name: &str, arguments: &[&str]) -> String {
    symlink(libraries().join("libunwind_c.so"), folder.join("libunwind_c.so.0")).unwrap();
    let mut build = compiler();
    build.current_dir(folder).args([
        "-O2",
        "-g",
        "-Wall",
        "-Werror",
        "-pthread",
        "-funwind-tables",
    ]);
    build.args(["-fno-optimize-sibling-calls", "-D_GNU_SOURCE", &format!("-I{CRATE}/include")]);
    build.arg(format!("{CRATE}/tests/c/programs/{name}.c")).args(["-o", name, "libunwind_c.so.0"]);
    output_of(build.arg("-Wl,-rpath").arg(format!("-Wl,{}", folder.display())));
    let mut run = Command::new("timeout");
    run.current_dir(folder).args(["--signal=KILL", "200"]).args(target_setting("RUNNER"));
    output_of(run.arg(folder.join(name)).args(arguments))
}

pub(crate) fn run(name: &str) -> String {
    run_in(TempDir::new().unwrap().path(), name, &[])
}

/// What a command prints. It must succeed, and complain of nothing.
pub(crate) fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let is_good = output.status.success() && errors.is_empty();
    assert!(is_good, "{command:?}: {}\n{out}{errors}", output.status);
    out.into()
}
