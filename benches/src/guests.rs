//! Samples of one program, as it is built for Linux, Windows and macOS. A loader runs the last two.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use unwind_core::{Arch, Architecture};

use crate::recordings::{
    ONE_INSTRUCTION_AT_A_TIME, Sample, Samples, cached_file, read_samples, run, static_space,
};

pub(crate) struct Guest {
    pub(crate) name: &'static str,
    flags: &'static str,
}

/// Each has the flags that are usual on its system, so only the Mach-O ones keep frame pointers.
pub(crate) const PE_X86_64: Guest = Guest {
    name: "PE x64",
    flags: "--target=x86_64-pc-windows-msvc -Wl,/entry:guest_main,/subsystem:console,/filealign:4096",
};
pub(crate) const MACHO_X86_64: Guest = Guest {
    name: "Mach-O x86-64",
    flags: "--target=x86_64-apple-macos11 -mlinker-version=600 -Wl,-e,_guest_main",
};
pub(crate) const MACHO_ARM64: Guest = Guest {
    name: "Mach-O arm64",
    flags: "--target=arm64-apple-macos11 -mlinker-version=600 -Wl,-e,_guest_main",
};

/// The compiler of the loader, and what runs it.
pub(crate) fn host_tools<A: Arch>() -> [&'static str; 2] {
    match A::ID {
        Architecture::Aarch64 => ["aarch64-linux-gnu-gcc", "qemu-aarch64"],
        Architecture::Arm => ["arm-linux-gnueabihf-gcc", "qemu-arm"],
        _ => ["gcc", "env"],
    }
}

/// The loader. It is static, so it lies at the address for which it was linked.
pub(crate) fn host<A: Arch>() -> PathBuf {
    cached_file(&format!("{} host", A::ID), |path| {
        let options = "-O2 -static -Wl,--eh-frame-hdr guest_host.c -o";
        run(Command::new(host_tools::<A>()[0]).args(options.split(' ')).arg(path));
    })
}

/// The same program for Linux, with the tables that are usual there.
pub(crate) fn linux_samples<A: Arch>() -> Samples<A> {
    let [compiler, runner] = host_tools::<A>();
    let program = cached_file(&format!("{} Linux", A::ID), |path| {
        let options =
            "-O2 -static -funwind-tables -Wl,--eh-frame-hdr -DLINKED guest_host.c guest_work.c -o";
        run(Command::new(compiler).args(options.split(' ')).arg(path));
    });
    let output = cached_file(&format!("{} Linux.samples", A::ID), |path| {
        let mut command = Command::new(runner);
        run(command
            .envs(ONE_INSTRUCTION_AT_A_TIME)
            .arg(&program)
            .stdout(File::create(path).unwrap()));
    });
    Samples { space: static_space(&program), samples: read_samples(&output) }
}

impl Guest {
    pub(crate) fn program(&self) -> PathBuf {
        cached_file(self.name, |path| {
            let common = "-O2 -nostdlib -ffreestanding -fno-stack-protector -funwind-tables -fuse-ld=lld guest_work.c";
            run(Command::new("clang")
                .args(common.split(' ').chain(self.flags.split(' ')))
                .arg("-o")
                .arg(path));
        })
    }

    pub(crate) fn samples<A: Arch>(&self) -> Vec<Sample<A>> {
        read_samples(&cached_file(&format!("{}.samples", self.name), |path| {
            let mut command = Command::new(host_tools::<A>()[1]);
            command.envs(ONE_INSTRUCTION_AT_A_TIME).arg(host::<A>()).arg(self.program());
            run(command.stdout(File::create(path).unwrap()));
        }))
    }
}
