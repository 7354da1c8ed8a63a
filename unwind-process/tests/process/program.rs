//! Builds and runs `dump.c`.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
#[cfg(target_arch = "aarch64")]
pub(crate) use unwind_core::Aarch64 as Native;
#[cfg(target_arch = "x86_64")]
pub(crate) use unwind_core::X86_64 as Native;
use unwind_core::{Arch, Frame, Method, Registers, StackSlice, Stop};
use unwind_process::{AddressSpace, Loader, Workspace};

pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) struct Program {
    pub(crate) directory: TempDir,
    pub(crate) path: PathBuf,
}

impl Program {
    /// `compiler` is a command with its flags.
    pub(crate) fn build(compiler: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().canonicalize().unwrap().join("the program");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/process/dump.c");
        let mut words = compiler.split_whitespace();
        run(Command::new(words.next().unwrap())
            .arg("-O2")
            .args(words)
            .arg(source)
            .arg("-o")
            .arg(&path));
        Self { directory, path }
    }

    pub(crate) fn dump(&self) -> Dump<Native> {
        Dump::of(&mut Command::new(&self.path))
    }
}

pub(crate) struct Dump<A: Arch> {
    pub(crate) registers: Registers<A>,
    /// What the compiler says that the three youngest frames return to.
    pub(crate) callers: Vec<u64>,
    pub(crate) stack: Vec<u8>,
    pub(crate) maps: String,
}

impl<A: Arch> Dump<A> {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = run(command);
        let mut parts = output.splitn(4, '\n');
        let [words, callers, stack] = [(); 3].map(|()| {
            let words = parts.next().unwrap().split_whitespace();
            words.map(|word| u64::from_str_radix(word, 16).unwrap()).collect::<Vec<_>>()
        });
        Self {
            registers: Registers::new(words[0], words[1])
                .with(A::THUMB_FP.unwrap_or(A::FP), words[3])
                .with(A::FP, words[2]),
            callers: callers.iter().map(|address| address & !u64::from(A::WORD == 4)).collect(),
            stack: stack.iter().map(|&byte| byte as u8).collect(),
            maps: parts.next().unwrap().to_owned(),
        }
    }

    pub(crate) fn space(&self, loader: &Loader) -> AddressSpace<A> {
        let mut space = AddressSpace::new();
        let errors = space.map_proc_maps(&self.maps, loader);
        let errors: Vec<_> =
            errors.iter().filter(|error| error.path() != Path::new("[vdso]")).collect();
        assert!(errors.is_empty(), "{errors:?}");
        space
    }

    pub(crate) fn walk(&self, space: &AddressSpace<A>) -> (Vec<Frame>, Stop) {
        let stack = StackSlice::new(self.registers.sp(), &self.stack);
        let mut buffer = [Frame::default(); 32];
        let (frames, stop) =
            space.walk(&stack, &self.registers, &mut Workspace::new()).fill(&mut buffer);
        (frames.to_vec(), stop)
    }

    /// Whether the program's own tables give its callers.
    pub(crate) fn unwinds_by_dwarf(&self, space: &AddressSpace<A>) -> bool {
        let (frames, _) = self.walk(space);
        let by_dwarf = frames[1..].iter().take_while(|frame| frame.method() == Method::Dwarf);
        by_dwarf.map(Frame::address).take(3).eq(self.callers.iter().copied())
    }

    #[track_caller]
    pub(crate) fn assert_complete(&self, space: &AddressSpace<A>) {
        let (frames, stop) = self.walk(space);
        assert!(
            self.unwinds_by_dwarf(space) && stop.is_complete(),
            "{stop}: {frames:#?}\n{}",
            self.maps
        );
    }
}
