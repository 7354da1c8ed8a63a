//! The load bias and the tables are found whatever linked the program.

use std::process::Command;

use unwind_core::{Aarch64, Arch, Arm, CodeMap, FrameKind};
use unwind_process::{AddressSpace, Loader, Module};

use crate::program::{Dump, Native, Program};

fn check(linker: &str, layouts: &[&str]) {
    for layout in layouts {
        let program = Program::build(&format!("cc {linker} {layout}"));
        let dump = program.dump();
        dump.assert_complete(&dump.space(&Loader::new()));
    }
}

const DYNAMIC: [&str; 4] =
    ["-fPIE -pie", "-no-pie", "-Wl,-z,noseparate-code", "-Wl,-z,max-page-size=0x200000"];

#[test]
fn the_default_linker() {
    check("", &DYNAMIC);
}

#[test]
#[ignore = "needs a static C library"]
fn static_programs() {
    check("", &["-static", "-fPIE -static-pie"]);
}

#[test]
#[ignore = "needs lld"]
fn lld() {
    check("-fuse-ld=lld", &DYNAMIC);
    check("-fuse-ld=lld", &["-static", "-Wl,--no-rosegment", "-Wl,--no-eh-frame-hdr"]);
}

#[test]
#[ignore = "needs mold"]
fn mold() {
    check("-fuse-ld=mold", &DYNAMIC);
    check("-fuse-ld=mold", &["-static"]);
}

#[test]
fn a_signal_handler_is_unwound_into_the_interrupted_code() {
    let program = Program::build("cc");
    let dump = Dump::<Native>::of(Command::new(&program.path).arg("signal"));
    let space = dump.space(&Loader::new());
    dump.assert_complete(&space);
    assert_eq!(dump.walk(&space).0[4].kind(), FrameKind::Instruction);
}

/// A static program's bias is 0, so this does without the emulator's idea of the mappings.
fn emulated<A: Arch>(compiler: &str, emulator: &str) -> (Dump<A>, AddressSpace<A>) {
    let program = Program::build(&format!("{compiler} -static"));
    let mut space = AddressSpace::new();
    space.add_module(&Module::open(&program.path).unwrap(), Default::default()).unwrap();
    (Dump::of(Command::new(emulator).arg(&program.path)), space)
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc and qemu-aarch64"]
fn aarch64_with_signed_return_addresses() {
    let (dump, space) =
        emulated::<Aarch64>("aarch64-linux-gnu-gcc -mbranch-protection=pac-ret", "qemu-aarch64");
    dump.assert_complete(&space);
}

#[test]
#[ignore = "needs arm-linux-gnueabihf-gcc and qemu-arm"]
fn arm_debug_frame_and_thumb_symbols() {
    for (flag, thumb) in [("-mthumb", true), ("-marm", false)] {
        let (dump, space) =
            emulated::<Arm>(&format!("arm-linux-gnueabihf-gcc -g {flag}"), "qemu-arm");
        assert!(dump.unwinds_by_dwarf(&space));
        assert_eq!(space.is_thumb(dump.registers.pc()), Some(thumb));
        assert_eq!(space.function_at(dump.callers[0]).unwrap().start % 2, 0);
    }
}
