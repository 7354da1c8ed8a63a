//! A directory to run commands in.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use inferno::collapse::Collapse;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct TestDir(TempDir);

pub(crate) struct Printed {
    pub(crate) out: String,
    pub(crate) err: String,
}

impl TestDir {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Splits `line` at spaces. The directory is also the home, and so holds perf's build-id cache.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let program = words.next().unwrap();
        let mut command =
            Command::new(if program == "unwind" { env!("CARGO_BIN_EXE_unwind") } else { program });
        command
            .args(words)
            .current_dir(&self.0)
            .env("HOME", self.0.path())
            .env("NO_PROXY", "127.0.0.1");
        let is_a_setting = |name: &str| {
            name.starts_with("DEBUGINFOD_")
                || ["PERF_BUILDID_DIR", "XDG_CACHE_HOME"].contains(&name)
        };
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_a_setting))
        {
            command.env_remove(name);
        }
        command
    }

    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> Printed {
        succeeded(self.command(line).output().unwrap_or_else(|error| panic!("{line}: {error}")))
    }

    /// The message of a command that must end with an error of its own.
    #[track_caller]
    pub(crate) fn fail(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{line}: {message}");
        message
    }

    /// Builds `workload.c` as `workload`.
    pub(crate) fn with_workload(flags: &str) -> Self {
        let dir = Self::new();
        dir.write("workload.c", include_str!("workload.c")).compile(flags);
        dir
    }

    pub(crate) fn compile(&self, flags: &str) {
        self.run(&format!("cc -O2 -g -pthread -Wl,--build-id workload.c -o workload {flags}"));
    }

    #[track_caller]
    pub(crate) fn samples(&self, arguments: &str) -> Vec<Value> {
        json_lines(&self.run(&format!("unwind script --format json --no-inline {arguments}")).out)
    }
}

#[track_caller]
pub(crate) fn succeeded(output: Output) -> Printed {
    let err = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{}: {err}", output.status);
    Printed { out: String::from_utf8(output.stdout).unwrap(), err }
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) fn frames(sample: &Value) -> &[Value] {
    sample["frames"].as_array().unwrap()
}

/// Leaf first, without inlined functions.
pub(crate) fn functions(sample: &Value) -> Vec<&str> {
    frames(sample).iter().map(|frame| frame["function"].as_str().unwrap()).collect()
}

pub(crate) fn weights(folded: &str) -> BTreeMap<String, u64> {
    let mut weights = BTreeMap::new();
    for (stack, weight) in folded.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        *weights.entry(stack.to_owned()).or_default() += weight.parse::<u64>().unwrap();
    }
    weights
}

/// What inferno's collapser makes of text in the layout of `perf script`.
pub(crate) fn collapse(script: &str) -> BTreeMap<String, u64> {
    let mut folded = Vec::new();
    inferno::collapse::perf::Folder::default().collapse(script.as_bytes(), &mut folded).unwrap();
    weights(str::from_utf8(&folded).unwrap())
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
