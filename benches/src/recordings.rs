//! Samples of real programs. Each is recorded when it is first needed, and kept under `target`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use unwind_core::{Arch, Arm, LoadBias, Register, Registers, X86_64};
use unwind_perf::{Options, Recording};
use unwind_process::{AddressSpace, Module};

pub(crate) const WORKLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/workloads");
pub(crate) const ARM_TOOLS: [&str; 3] =
    ["arm-linux-gnueabihf-g++", "arm-linux-gnueabihf-objcopy", "qemu-arm"];

/// Unless it translates one instruction at a time, qemu delivers signals only at the start of a
/// block. The variable that asks for that was renamed in qemu 8.1.
pub(crate) const ONE_INSTRUCTION_AT_A_TIME: [(&str, &str); 2] =
    [("QEMU_SINGLESTEP", "1"), ("QEMU_ONE_INSN_PER_TB", "1")];

pub(crate) struct Sample<A: Arch> {
    pub(crate) registers: Registers<A>,
    /// A copy of the stack, from SP upwards.
    pub(crate) stack: Box<[u8]>,
}

/// The samples of one process, in the order in which they were taken.
pub(crate) struct Samples<A: Arch> {
    pub(crate) space: AddressSpace<A>,
    pub(crate) samples: Vec<Sample<A>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Program {
    pub(crate) name: &'static str,
    command: &'static [&'static str],
}

pub(crate) const CPYTHON: Program = Program { name: "CPython", command: &["python3", "work.py"] };
pub(crate) const GCC: Program =
    Program { name: "GCC", command: &["g++", "-O2", "-S", "-o", "-", "work.cc"] };
pub(crate) const NODE: Program = Program { name: "node", command: &["node", "work.js"] };

impl Program {
    pub(crate) fn tools(&self) -> [&'static str; 2] {
        ["perf", self.command[0]]
    }

    pub(crate) fn perf_data(&self) -> PathBuf {
        cached_file(&format!("{}.perf.data", self.name), |path| {
            let options = "record --quiet --no-buildid-cache -e cpu-clock:u -F 4000 --call-graph dwarf,32768 -o";
            let mut perf = Command::new("perf");
            run(perf
                .args(options.split(' '))
                .arg(path)
                .arg("--")
                .args(self.command)
                .stdout(Stdio::null()));
        })
    }

    /// The process with the most samples, and its address space at the last of them.
    pub(crate) fn samples(&self) -> Samples<X86_64> {
        let mut processes = HashMap::new();
        let mut samples =
            Recording::open(self.perf_data()).unwrap().samples(&Options::new()).unwrap();
        while let Some(sample) = samples.next_sample().unwrap() {
            let Some(&registers) = sample.registers() else { continue };
            let (space, samples): &mut (_, Vec<_>) = processes.entry(sample.pid()).or_default();
            *space = sample.address_space().clone();
            samples.push(Sample { registers, stack: sample.stack().into() });
        }
        let (space, samples) =
            processes.into_values().max_by_key(|(_, samples)| samples.len()).unwrap();
        Samples { space, samples }
    }
}

/// A Thumb program that has both EHABI tables and `.debug_frame`.
fn arm_program() -> PathBuf {
    cached_file("arm", |path| {
        let options = "-O2 -g -mthumb -static -Wno-psabi work.cc arm_main.cc -o";
        run(Command::new(ARM_TOOLS[0]).args(options.split(' ')).arg(path));
    })
}

pub(crate) fn static_space<A: Arch>(program: &Path) -> AddressSpace<A> {
    let mut space = AddressSpace::new();
    space.add_module(&Module::open(program).unwrap(), LoadBias::default()).unwrap();
    space
}

/// The address space of [`arm_samples`], with EHABI tables alone.
pub(crate) fn arm_space_without_dwarf() -> AddressSpace<Arm> {
    static_space(&cached_file("arm-without-dwarf", |path| {
        run(Command::new(ARM_TOOLS[1]).arg("--strip-debug").arg(arm_program()).arg(path));
    }))
}

pub(crate) fn arm_samples() -> Samples<Arm> {
    let (program, emulator) = (arm_program(), ARM_TOOLS[2]);
    let output = cached_file("arm.samples", |path| {
        run(Command::new(emulator)
            .envs(ONE_INSTRUCTION_AT_A_TIME)
            .arg(&program)
            .stdout(File::create(path).unwrap()));
    });

    Samples { space: static_space(&program), samples: read_samples(&output) }
}

/// Reads what a program that samples itself has written. A sample is a word for each general
/// register, one for the PC and one for the size of the stack, and then those bytes.
pub(crate) fn read_samples<A: Arch>(path: &Path) -> Vec<Sample<A>> {
    let (bytes, mut samples) = (fs::read(path).unwrap(), Vec::new());
    let (mut rest, count, word_size) = (&bytes[..], A::GENERAL_REGISTERS + 1, A::WORD as usize);
    while let Some(head) = rest.split_off(..(usize::from(count) + 1) * word_size) {
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let mut words = head.chunks(word_size).map(word);
        let numbered = (0..count).map(Register::new).zip(&mut words);
        let registers = numbered.fold(Registers::new(0, 0), |all, (it, value)| all.with(it, value));
        let stack = rest.split_off(..words.next().unwrap() as usize).unwrap();
        samples.push(Sample { registers, stack: stack.into() });
    }
    samples
}

/// Says which of these programs is not on the `PATH`, if one is not.
pub(crate) fn missing_tool(tools: &[&str]) -> Option<String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_there =
        |tool: &str| std::env::split_paths(&path).any(|directory| directory.join(tool).is_file());
    tools.iter().find(|tool| !is_there(tool)).map(|tool| format!("needs {tool}"))
}

pub(crate) fn run(command: &mut Command) {
    let status = command.current_dir(WORKLOADS).status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?}: {status:?}");
}

/// Builds a part of this workspace, and gives the folder of release builds.
pub(crate) fn build_release(what: &[&str]) -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let options = ["build", "--quiet", "--release", "--target-dir"];
    run(Command::new(env!("CARGO")).args(options).arg(target).args(what));
    target.join("release")
}

/// A file under `target/tmp`, which `make` writes unless an earlier run has.
pub(crate) fn cached_file(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !path.exists() {
        let partial = path.with_extension("partial");
        make(&partial);
        fs::rename(partial, &path).unwrap();
    }
    path
}
