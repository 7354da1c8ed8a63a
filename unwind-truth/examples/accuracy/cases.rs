//! The programs that are recorded, and how each is compiled.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

use unwind_core::{Aarch64, Arch, Architecture, Arm, X86_64};
use unwind_truth::{Recorder, Recording, Score};

const X86_GCC: &str = "gcc";
const X86_CLANG: &str = "clang -fuse-ld=lld";
const A64_GCC: &str = "aarch64-linux-gnu-gcc";
const A64_CLANG: &str = "clang --target=aarch64-linux-gnu -fuse-ld=lld";
const ARM_GCC: &str = "arm-linux-gnueabihf-gcc";
const ARM_CLANG: &str = "clang --target=armv7a-linux-gnueabihf -fuse-ld=lld";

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
    Case("x86_64-bare-gcc",            "bare.c",   X86_GCC,    "-O2 -fstack-clash-protection"),
    Case("x86_64-bare-clang-fp",       "bare.c",   X86_CLANG,  "-O2 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables"),
    Case("x86_64-bare-gcc-no-tables",  "bare.c",   X86_GCC,    "-Os -fno-asynchronous-unwind-tables"),
    Case("aarch64-bare-gcc-pac",       "bare.c",   A64_GCC,    "-O2 -mbranch-protection=standard -fstack-clash-protection"),
    Case("aarch64-bare-clang-fp",      "bare.c",   A64_CLANG,  "-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables"),
    Case("arm-bare-gcc-thumb",         "bare.c",   ARM_GCC,    "-O2 -mthumb -funwind-tables"),
    Case("arm-bare-clang-a32",         "bare.c",   ARM_CLANG,  "-O2 -marm -funwind-tables"),
    Case("arm-bare-clang-thumb-fp",    "bare.c",   ARM_CLANG,  "-Os -mthumb -fno-omit-frame-pointer -fno-unwind-tables"),
    Case("arm-bare-gcc-debug-frame",   "bare.c",   ARM_GCC,    "-O2 -marm -g1"),
];

pub(crate) struct Case(pub(crate) &'static str, &'static str, &'static str, &'static str);

impl Case {
    fn compile(&self, folder: &Path) -> Result<PathBuf, Box<dyn Error>> {
        let Self(name, source, compiler, flags) = *self;
        let libraries = match source {
            "bare.c" => "-nostdlib -static -fno-pic -fno-stack-protector",
            "tour.cpp" => "-lstdc++ -lm -pthread",
            _ => "-lm -pthread",
        };
        let (program, sources) =
            (folder.join(name), Path::new(env!("CARGO_MANIFEST_DIR")).join("programs"));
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
        let recorder =
            Recorder::new(self.compile(folder)?).with_loader(self.0.ends_with("-loader"));
        Ok(recorder.record()?)
    }
}

/// How the default chain does on a recording of any architecture.
pub(crate) fn score(recording: &Recording) -> Result<Score, unwind_truth::Error> {
    fn score_as<A: Arch>(recording: &Recording) -> Result<Score, unwind_truth::Error> {
        let space = recording.address_space::<A>()?;
        recording.score(&space, &space)
    }
    match recording.architecture() {
        Architecture::Aarch64 => score_as::<Aarch64>(recording),
        Architecture::Arm => score_as::<Arm>(recording),
        _ => score_as::<X86_64>(recording),
    }
}
