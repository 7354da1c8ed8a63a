//! The programs that are recorded, and how each is compiled.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

use unwind_core::{Arch, for_architecture};
use unwind_truth::{Recorder, Recording, Score};

const X86_GCC: &str = "gcc";
const X86_CLANG: &str = "clang -fuse-ld=lld";
const A64_GCC: &str = "aarch64-linux-gnu-gcc";
const A64_CLANG: &str = "clang --target=aarch64-linux-gnu -fuse-ld=lld";
const ARM_GCC: &str = "arm-linux-gnueabihf-gcc";
const ARM_CLANG: &str = "clang --target=armv7a-linux-gnueabihf -fuse-ld=lld";
const I686_GCC: &str = "i686-linux-gnu-gcc";
const I686_CLANG: &str = "clang --target=i686-linux-gnu -fuse-ld=lld";
const RISCV_GCC: &str = "riscv64-linux-gnu-gcc";
const RV32_GCC: &str = "riscv64-linux-gnu-gcc -march=rv32imafdc -mabi=ilp32d -mno-relax";
const I686_PE: &str = "clang --target=i686-pc-windows-msvc -mno-stack-arg-probe";
const X86_PE: &str = "clang --target=x86_64-pc-windows-msvc";
const X86_MINGW: &str = "x86_64-w64-mingw32-gcc";
const A64_PE: &str = "clang --target=aarch64-pc-windows-msvc";
const X86_MACHO: &str = "clang --target=x86_64-apple-macos11";
const A64_MACHO: &str = "clang --target=arm64-apple-macos11";

/// Name, source, compiler and flags. The `bare` ones are also committed, in `recordings`.
#[rustfmt::skip]
pub(crate) const CASES: &[Case] = &[
    Case("x86_64-c-gcc-loader",        "tour.c",   X86_GCC,    "-O2 -fstack-clash-protection"),
    Case("x86_64-c-clang",             "tour.c",   X86_CLANG,  "-O2"),
    Case("x86_64-c-musl-static",       "tour.c",   "musl-gcc", "-Os -static"),
    Case("x86_64-cpp-gcc",             "tour.cpp", X86_GCC,    "-O3"),
    Case("x86_64-cpp-clang",           "tour.cpp", X86_CLANG,  "-Os -s"),
    Case("aarch64-c-gcc-pac",          "tour.c",   A64_GCC,    "-O2 -mbranch-protection=standard"),
    Case("aarch64-c-clang-static",     "tour.c",   A64_CLANG,  "-O2 -static"),
    Case("aarch64-cpp-gcc",            "tour.cpp", A64_GCC,    "-Os"),
    Case("arm-c-gcc-thumb",            "tour.c",   ARM_GCC,    "-O2 -mthumb -funwind-tables"),
    Case("arm-c-clang-a32",            "tour.c",   ARM_CLANG,  "-O2 -marm -funwind-tables"),
    Case("arm-cpp-gcc-thumb",          "tour.cpp", ARM_GCC,    "-O2 -mthumb -s"),
    Case("i686-c-gcc",                 "tour.c",   I686_GCC,   "-O2"),
    Case("i686-c-clang",               "tour.c",   I686_CLANG, "-O2"),
    Case("riscv64-c-gcc",              "tour.c",   RISCV_GCC,  "-O2 -fasynchronous-unwind-tables"),
    Case("riscv64-c-gcc-routines",     "tour.c",   RISCV_GCC,  "-Os -msave-restore -fasynchronous-unwind-tables"),
    Case("riscv64-c-gcc-routines-s",   "tour.c",   RISCV_GCC,  "-Os -msave-restore -s"),
    Case("x86_64-bare-gcc",            "bare.c",   X86_GCC,    "-O2 -fstack-clash-protection"),
    Case("x86_64-bare-clang-fp",       "bare.c",   X86_CLANG,  "-O2 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables"),
    Case("x86_64-bare-gcc-no-tables",  "bare.c",   X86_GCC,    "-Os -fno-asynchronous-unwind-tables"),
    Case("aarch64-bare-gcc-pac",       "bare.c",   A64_GCC,    "-O2 -mbranch-protection=standard -fstack-clash-protection"),
    Case("aarch64-bare-clang-fp",      "bare.c",   A64_CLANG,  "-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables"),
    Case("arm-bare-gcc-thumb",         "bare.c",   ARM_GCC,    "-O2 -mthumb -funwind-tables"),
    Case("arm-bare-clang-a32",         "bare.c",   ARM_CLANG,  "-O2 -marm -funwind-tables"),
    Case("arm-bare-clang-thumb-fp",    "bare.c",   ARM_CLANG,  "-Os -mthumb -fno-omit-frame-pointer -fno-unwind-tables"),
    Case("arm-bare-gcc-debug-frame",   "bare.c",   ARM_GCC,    "-O2 -marm -g1"),
    Case("i686-bare-gcc",              "bare.c",   I686_GCC,   "-O2"),
    Case("i686-bare-clang-no-tables",  "bare.c",   I686_CLANG, "-O2 -fno-asynchronous-unwind-tables"),
    Case("riscv64-bare-gcc",           "bare.c",   RISCV_GCC,  "-O2 -mno-relax -fasynchronous-unwind-tables"),
    Case("riscv64-bare-gcc-fp",        "bare.c",   RISCV_GCC,  "-Os -mno-relax -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables"),
    Case("riscv32-bare-gcc",           "bare.c",   RV32_GCC,   "-O2 -fasynchronous-unwind-tables"),
    Case("riscv32-bare-gcc-no-tables", "bare.c",   RV32_GCC,   "-Os -fno-asynchronous-unwind-tables -fno-unwind-tables"),
    Case("pe-i686",                    "guest.c",  I686_PE,    "-O2 -fomit-frame-pointer"),
    Case("pe-i686-fp",                 "guest.c",  I686_PE,    "-O2 -fno-omit-frame-pointer"),
    Case("pe-x86_64",                  "guest.c",  X86_PE,     "-O2 -fomit-frame-pointer"),
    Case("pe-x86_64-fp",               "guest.c",  X86_PE,     "-O1 -fno-omit-frame-pointer"),
    Case("pe-x86_64-gcc",              "guest.c",  X86_MINGW,  "-O2 -freorder-blocks-and-partition"),
    Case("pe-aarch64",                 "guest.c",  A64_PE,     "-O2 -fomit-frame-pointer"),
    Case("pe-aarch64-fp",              "guest.c",  A64_PE,     "-O2 -fno-omit-frame-pointer"),
    Case("macho-x86_64",               "guest.c",  X86_MACHO,  "-O2 -fomit-frame-pointer"),
    Case("macho-x86_64-fp",            "guest.c",  X86_MACHO,  "-O2 -fno-omit-frame-pointer"),
    Case("macho-aarch64",              "guest.c",  A64_MACHO,  "-O2 -fomit-frame-pointer"),
    Case("macho-aarch64-fp",           "guest.c",  A64_MACHO,  "-O2 -fno-omit-frame-pointer"),
    Case("macho-aarch64-fp-small",     "guest.c",  A64_MACHO,  "-Oz -fno-omit-frame-pointer"),
];

/// These need clang and lld 22, so the tests only replay them, from `recordings/guests`.
#[rustfmt::skip]
pub(crate) const NEWER_CASES: &[Case] = &[
    Case("llvm22-pe-x86_64-v2",        "guest.c",  X86_PE,     "-O2 -g -gcodeview -Wl,/pdbaltpath:guest.pdb -fwinx64-eh-unwindv2=best-effort"),
    Case("llvm22-pe-aarch64-pac",      "guest.c",  A64_PE,     "-O2 -fno-omit-frame-pointer -mbranch-protection=pac-ret+b-key"),
    Case("llvm22-macho-x86_64",        "guest.c",  X86_MACHO,  "-O2 -fomit-frame-pointer"),
    Case("llvm22-macho-aarch64",       "guest.c",  A64_MACHO,  "-O2 -fomit-frame-pointer"),
    Case("llvm22-macho-aarch64-pac",   "guest.c",  A64_MACHO,  "-O2 -mbranch-protection=pac-ret+b-key"),
];

const BARE: &str = "-nostdlib -static -fno-pic -fno-stack-protector";

pub(crate) struct Case(pub(crate) &'static str, &'static str, &'static str, &'static str);

impl Case {
    fn compile(&self, folder: &Path) -> Result<PathBuf, Box<dyn Error>> {
        let Self(name, source, compiler, flags) = *self;
        let libraries = match source {
            "guest.c" => &guest_flags(compiler),
            "bare.c" | "host.c" => BARE,
            "tour.cpp" => "-lstdc++ -lm -pthread",
            _ => "-lm -pthread",
        };
        // A compiler for Windows adds this ending in any case.
        let ending = if name.contains("pe-") { "exe" } else { "" };
        let (program, sources) = (
            folder.join(name).with_extension(ending),
            Path::new(env!("CARGO_MANIFEST_DIR")).join("programs"),
        );
        let line = format!("{compiler} {flags} {source} {libraries}");
        let words: Vec<&str> = line.split(' ').collect();
        let status = Command::new(words[0])
            .args(&words[1..])
            .arg(format!("-fdebug-prefix-map={}=.", sources.display()))
            .arg("-o")
            .arg(&program)
            .current_dir(sources)
            .status()
            .map_err(|error| format!("cannot run {}: {error}", words[0]))?;
        if status.success() { Ok(program) } else { Err(format!("`{line}` failed").into()) }
    }

    pub(crate) fn record(&self, folder: &Path) -> Result<Recording, Box<dyn Error>> {
        let program = self.compile(folder)?;
        let recorder = match self.host() {
            Some(host) => Recorder::new(host.compile(folder)?).with_arg(program),
            None => Recorder::new(program).with_loader(self.0.ends_with("-loader")),
        };
        Ok(recorder.record()?)
    }

    /// The Linux program that loads this one, if that is for another system.
    fn host(&self) -> Option<Self> {
        let (name, compiler) = match self.0 {
            name if name.contains("x86_64") => ("x86_64-host", X86_GCC),
            name if name.contains("i686") => ("i686-host", I686_GCC),
            _ => ("aarch64-host", A64_GCC),
        };
        (self.1 == "guest.c").then_some(Self(name, "host.c", compiler, "-O2"))
    }
}

/// The flags with which `compiler` makes a program that `loader.h` can load. It needs no SDK.
fn guest_flags(compiler: &str) -> String {
    let linking = match compiler {
        X86_MINGW => "-Wl,-e,guest_main,--file-alignment=4096 -lgcc",
        X86_PE | A64_PE => "-fuse-ld=lld -Wl,/entry:guest_main,/subsystem:console,/filealign:4096",
        I686_PE => {
            "-fuse-ld=lld -Wl,/entry:guest_main,/subsystem:console,/filealign:4096,/safeseh:no"
        }
        _ => "-fuse-ld=lld -mlinker-version=600 -Wl,-e,_guest_main,-undefined,dynamic_lookup",
    };
    format!("-nostdlib -ffreestanding -fno-stack-protector -funwind-tables {linking}")
}

/// How the default chain does on a recording of any architecture.
pub(crate) fn score(recording: &Recording) -> Result<Score, unwind_truth::Error> {
    fn score_as<A: Arch>(recording: &Recording) -> Result<Score, unwind_truth::Error> {
        let space = recording.address_space::<A>()?;
        recording.score(&space, &space)
    }
    for_architecture!(recording.architecture(), A => score_as::<A>(recording))
}
