//! Makes a [`Recording`] by single-stepping a program.

mod collector;
mod gdb;
mod machine;
#[cfg(target_arch = "x86_64")]
mod ptrace;
mod qemu;
mod session;
mod shadow;
mod stepper;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{BinaryFormat, Object};

use self::qemu::Qemu;
use self::session::Session;
use self::stepper::Stepper;
use crate::Error;
use crate::recording::{Machine, Recording};

/// How often a program is started before the recorder gives up.
const MAX_RUNS: usize = 32;

/// Single-steps a Linux program and records its true stack at each instruction that it reaches.
///
/// An x86-64 program runs under ptrace, on an x86-64 host. One for ARM, AArch64, i686 or
/// riscv64 runs under
/// `qemu-arm` or `qemu-aarch64`, found on the `PATH`. The program gets an empty environment and no
/// input, and its standard output is discarded.
///
/// Each instruction is sampled at most twice, under different callers, so rare code weighs as much
/// as hot code. The last instructions of a `longjmp` or a throw are left out: the stack that is
/// left and the one that is entered are both true there.
///
/// The program may use signals, alternate stacks, `longjmp`, exceptions and threads. It may also map
/// the code of a PE or Mach-O file and call that. It must not
/// switch to stacks of its own making, unload a library or change code that has run. Child
/// processes are not followed, and `exec` ends the recording. Under qemu, a thread must wait in a
/// call for the thread that it starts, and is not sampled meanwhile.
///
/// ```no_run
/// let recording = unwind_truth::Recorder::new("./server").with_arg("--once").record()?;
/// std::fs::write("server.truth", recording.to_bytes())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Recorder {
    program: PathBuf,
    arguments: Vec<OsString>,
    sysroot: Option<PathBuf>,
    loader: bool,
    stepped_calls: u32,
    max_steps: u64,
}

impl Recorder {
    /// Prepares to record the ELF executable at `program`.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            arguments: Vec::new(),
            sysroot: None,
            loader: false,
            stepped_calls: 4,
            max_steps: 5_000_000,
        }
    }

    /// Adds an argument for the program.
    #[must_use]
    pub fn with_arg(mut self, argument: impl Into<OsString>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    /// Where qemu finds the program's libraries. The default is where Debian's cross compilers
    /// keep them.
    #[must_use]
    pub fn with_sysroot(mut self, folder: impl Into<PathBuf>) -> Self {
        self.sysroot = Some(folder.into());
        self
    }

    /// Whether to record the dynamic loader's start-up too. By default, recording begins at the
    /// program's entry point.
    #[must_use]
    pub fn with_loader(mut self, record: bool) -> Self {
        self.loader = record;
        self
    }

    /// How many calls from one place to one function are stepped through (4 by default). Later
    /// ones run at full speed. If such a call does not return, the program is run again, at most
    /// 32 times in all; `u32::MAX` steps through everything in one run.
    #[must_use]
    pub fn with_stepped_calls(mut self, count: u32) -> Self {
        self.stepped_calls = count;
        self
    }

    /// Ends the program after this many steps (5,000,000 by default) and keeps what was recorded.
    #[must_use]
    pub fn with_max_steps(mut self, steps: u64) -> Self {
        self.max_steps = steps;
        self
    }

    /// Runs the program.
    ///
    /// # Errors
    /// If it cannot be started or traced, is killed by a signal, or does something that the recorder cannot follow.
    pub fn record(&self) -> Result<Recording, Error> {
        self.try_record().map_err(|cause| Error::Record { program: self.program.clone(), cause })
    }

    fn try_record(&self) -> io::Result<Recording> {
        let program = self.program.canonicalize()?;
        let machine = machine_of(&program)?;
        let mut always_stepped = HashSet::new();
        for _ in 0..MAX_RUNS {
            let folder = tempfile::tempdir()?;
            let mut stepper = self.start(machine, &program, &folder.path().join("gdb"))?;
            let session = Session::new(machine, self.stepped_calls, &mut always_stepped);
            if let Some(contents) = session.run(&mut *stepper, self.loader, self.max_steps)? {
                return Ok(Recording::new(contents));
            }
        }
        Err(io::Error::other("too many of its calls never return; raise `with_stepped_calls`"))
    }

    fn start(
        &self,
        machine: Machine,
        program: &Path,
        socket: &Path,
    ) -> io::Result<Box<dyn Stepper>> {
        let complete = |mut command: Command| {
            command.args(&self.arguments).env_clear().stdin(Stdio::null()).stdout(Stdio::null());
            command
        };
        match machine {
            #[cfg(target_arch = "x86_64")]
            Machine::X86_64 => {
                Ok(Box::new(ptrace::Ptrace::start(complete(Command::new(program)))?))
            }
            #[cfg(not(target_arch = "x86_64"))]
            Machine::X86_64 => Err(io::Error::other("an x86-64 program needs an x86-64 host")),
            _ => {
                let mut command = Qemu::command(machine, self.sysroot.as_deref(), socket);
                command.arg(program);
                Ok(Box::new(Qemu::start(machine, complete(command), socket)?))
            }
        }
    }
}

fn machine_of(program: &Path) -> io::Result<Machine> {
    let bytes = std::fs::read(program)?;
    let file = object::File::parse(&*bytes).ok().filter(|it| it.format() == BinaryFormat::Elf);
    let file = file.ok_or_else(|| io::Error::other("it is not an ELF file"))?;
    match (file.architecture(), file.is_little_endian()) {
        (object::Architecture::X86_64, true) => Ok(Machine::X86_64),
        (object::Architecture::Aarch64, true) => Ok(Machine::Aarch64),
        (object::Architecture::Arm, true) => Ok(Machine::Arm),
        (object::Architecture::I386, true) => Ok(Machine::I686),
        (object::Architecture::Riscv64, true) => Ok(Machine::Riscv64),
        (object::Architecture::Riscv32, true) => Ok(Machine::Riscv32),
        _ => Err(io::Error::other(
            "it is not for little-endian x86-64, AArch64, ARM, i686 or RISC-V",
        )),
    }
}
