//! Builds and starts `target.c`.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use unwind_remote::{Options, Process, Stack};

pub(crate) struct Program {
    pub(crate) folder: TempDir,
    pub(crate) path: PathBuf,
}

impl Program {
    pub(crate) fn new() -> Self {
        Self::built_by("cc")
    }

    /// `compiler` is a command with its flags.
    pub(crate) fn built_by(compiler: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let program = Self { path: folder.path().join("target"), folder };
        program.build(compiler);
        program
    }

    pub(crate) fn build(&self, compiler: &str) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/remote/target.c");
        let mut words = compiler.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(["-O2", "-pthread", "-Wl,--build-id"]).args(words).arg(source);
        assert!(command.arg("-o").arg(&self.path).status().unwrap().success());
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.path);
        command.args(arguments.split(' ')).current_dir(&self.folder).stdout(Stdio::null());
        command
    }

    /// Returns once it says that it is ready.
    pub(crate) fn start(&self, arguments: &str) -> Running {
        let mut child = self.command(arguments).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Running { process: Process::open(child.id() as i32).unwrap(), child }
    }
}

pub(crate) struct Running {
    pub(crate) child: Child,
    pub(crate) process: Process,
}

impl Running {
    /// Waits until the main thread is in this state, and has no tracer.
    #[track_caller]
    pub(crate) fn expect_state(&self, letter: char) {
        let (start, path) = (Instant::now(), format!("/proc/{}/status", self.child.id()));
        loop {
            let status = std::fs::read_to_string(&path).unwrap();
            if status.contains(&format!("State:\t{letter}")) && status.contains("TracerPid:\t0") {
                return;
            }
            assert!(start.elapsed() < Duration::from_secs(10), "not {letter}: {status}");
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub(crate) fn stacks(&self) -> Vec<String> {
        let mut stacks = Vec::new();
        let warnings = self.process.for_each_stack(&Options::new(), |it| stacks.push(describe(it)));
        assert_eq!(format!("{:?}", warnings.unwrap()), "[]");
        stacks
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The program's own functions in a stack, from the youngest and once for each run, and its stop.
pub(crate) fn describe(stack: &Stack<'_>) -> String {
    let name = |frame: &unwind_remote::unwind_core::Frame| {
        let Some(mapping) = stack.mapping_at(frame.lookup_address()) else {
            return Some("[no module]".into());
        };
        let module = Some(mapping.module()).filter(|it| it.path().ends_with("target"))?;
        let (_, name) = module.elf_symbol_at(mapping.file_address(frame.lookup_address()))?;
        Some(String::from_utf8_lossy(name).split('.').next()?.to_owned())
    };
    let mut frames = stack.frames().to_vec();
    frames.dedup_by_key(|frame| frame.address());
    let mut names: Vec<_> = frames.iter().filter_map(name).collect();
    names.dedup();
    format!("{}: {}", names.join(" "), stack.stop().name())
}
