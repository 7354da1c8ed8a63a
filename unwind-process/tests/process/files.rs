//! Files that are stripped, moved, packed, rebuilt or damaged.

use std::fs;
use std::path::Path;
use std::process::Command;

use unwind_core::{Arm, CodeMap, LoadBias};
use unwind_process::{AddressSpace, LoadErrorKind, Loader, Module};

use crate::program::{Dump, Native, Program, run};

const DEBUG_FRAME_ONLY: &str = "cc -g -fno-asynchronous-unwind-tables -fno-unwind-tables";
const BUILD_ID: &str = "-Wl,--build-id=0x0123456789abcdef";
const BUILD_ID_BYTES: [u8; 8] = 0x0123_4567_89ab_cdef_u64.to_be_bytes();

/// The dump's address space, with another module in the program's place.
fn replaced(dump: &Dump<Native>, module: &Module) -> AddressSpace<Native> {
    let mut space = dump.space(&Loader::new());
    let bias = space.mapping_at(dump.registers.pc()).unwrap().bias();
    space.add_module(module, bias).unwrap();
    space
}

fn place(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::rename(from, to).unwrap();
}

#[test]
fn without_section_headers() {
    let program = Program::build("cc -rdynamic");
    let (dump, mut bytes) = (program.dump(), fs::read(&program.path).unwrap());
    bytes[0x28..0x30].fill(0);
    bytes[0x3c..0x40].fill(0);
    let space = replaced(&dump, &Module::from_bytes("headless", bytes).unwrap());
    dump.assert_complete(&space);
    assert!(space.function_at(dump.callers[0]).unwrap().contains(&dump.callers[0]));
}

#[test]
fn debug_frame_plain_and_compressed() {
    let program = Program::build(DEBUG_FRAME_ONLY);
    let dump = program.dump();
    dump.assert_complete(&dump.space(&Loader::new()));
    for format in ["zlib", "zlib-gnu"] {
        run(Command::new("objcopy")
            .arg(format!("--compress-debug-sections={format}"))
            .arg(&program.path));
        assert_eq!(
            dump.unwinds_by_dwarf(&dump.space(&Loader::new())),
            cfg!(feature = "compression"),
            "{format}"
        );
    }
}

#[test]
#[ignore = "needs an objcopy that writes zstd"]
fn debug_frame_compressed_with_zstd() {
    let program = Program::build(DEBUG_FRAME_ONLY);
    let dump = program.dump();
    run(Command::new("objcopy").arg("--compress-debug-sections=zstd").arg(&program.path));
    let sections = Command::new("readelf").arg("-tW").arg(&program.path).output().unwrap().stdout;
    let sections = String::from_utf8(sections).unwrap();
    assert!(
        sections
            .split_once(".debug_frame")
            .unwrap()
            .1
            .lines()
            .take(5)
            .any(|line| line.contains("ZSTD"))
    );
    assert!(dump.unwinds_by_dwarf(&dump.space(&Loader::new())));
}

#[test]
fn a_debug_frame_that_claims_to_be_huge_is_not_used() {
    let program = Program::build(DEBUG_FRAME_ONLY);
    let dump = program.dump();
    run(Command::new("objcopy").arg("--compress-debug-sections=zlib-gnu").arg(&program.path));
    let bytes = fs::read(&program.path).unwrap();
    for size in [511 << 20, 513 << 20, u64::MAX] {
        let mut bomb = bytes.clone();
        for at in (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"ZLIB")) {
            bomb[at + 4..at + 12].copy_from_slice(&size.to_be_bytes());
        }
        let space = replaced(&dump, &Module::from_bytes("bomb", bomb).unwrap());
        assert!(!dump.unwinds_by_dwarf(&space));
    }
}

#[test]
fn a_separate_debug_file_by_link_must_have_the_right_checksum() {
    let program = Program::build(&format!("{DEBUG_FRAME_ONLY} -Wl,--build-id=none"));
    let (dump, debug) = (program.dump(), program.directory.path().join("symbols.debug"));
    run(Command::new("objcopy").arg("--only-keep-debug").args([&program.path, &debug]));
    run(Command::new("objcopy")
        .args(["--strip-all", "--add-gnu-debuglink"])
        .args([&debug, &program.path]));
    dump.assert_complete(&dump.space(&Loader::new()));

    fs::write(&debug, [fs::read(&debug).unwrap(), vec![0]].concat()).unwrap();
    assert!(!dump.unwinds_by_dwarf(&dump.space(&Loader::new())));
}

#[test]
fn a_separate_debug_file_by_build_id() {
    let program = Program::build(&format!("{DEBUG_FRAME_ONLY} {BUILD_ID}"));
    let (dump, root) = (program.dump(), program.directory.path());
    let debug = root.join("symbols.debug");
    run(Command::new("objcopy").arg("--only-keep-debug").args([&program.path, &debug]));
    run(Command::new("objcopy")
        .args(["--strip-all", "--add-gnu-debuglink"])
        .args([&debug, &program.path]));
    place(&debug, &root.join("debug/.build-id/01/23456789abcdef.debug"));

    assert!(!dump.unwinds_by_dwarf(&dump.space(&Loader::new())));
    let loader = Loader::new().with_debug_directory(root.join("debug"));
    dump.assert_complete(&dump.space(&loader));
    assert!(loader.load(&program.path, 0, None).unwrap().debug_bytes().is_some());
}

#[test]
fn another_build_is_refused_unless_a_cache_has_the_right_one() {
    let program = Program::build(&format!("cc {BUILD_ID}"));
    let cache = program.directory.path().join("cache");
    place(&program.path, &cache.join(".build-id/01/23456789abcdef/elf"));
    fs::copy(&Program::build("cc -Wl,--build-id=0xaabbccdd").path, &program.path).unwrap();

    let error = Loader::new().load(&program.path, 0, Some(&BUILD_ID_BYTES)).unwrap_err();
    let message =
        "the program: its build id is aabbccdd, but the one that ran was 0123456789abcdef";
    assert!(error.to_string().ends_with(message), "{error}");

    let padded = [&BUILD_ID_BYTES[..], &[0; 12]].concat();
    let deleted = format!("{} (deleted)", program.path.display());
    assert!(Loader::new().load(&deleted, 0, None).is_err());
    let module = Loader::new().with_build_id_cache(cache).load(&deleted, 0, Some(&padded)).unwrap();
    assert_eq!((module.path(), module.build_id()), (&*program.path, Some(&BUILD_ID_BYTES[..])));
}

#[test]
fn a_sysroot_holds_every_path() {
    let program = Program::build("cc");
    let sysroot = program.directory.path().join("device");
    place(&program.path, &sysroot.join("system/bin/app"));
    let loader = Loader::new().with_sysroot(&sysroot);
    assert_eq!(
        loader.load("/system/bin/app", 0, None).unwrap().path(),
        Path::new("/system/bin/app")
    );
    assert_eq!(loader.load("/../../bin/sh", 0, None).unwrap_err().path(), sysroot.join("bin/sh"));
}

#[test]
fn a_library_inside_an_apk() {
    const START: u64 = 0x4_0000;
    let program = Program::build("cc");
    let (dump, apk) = (program.dump(), program.directory.path().join("base.apk"));
    let mut bytes = b"PK\x03\x04".to_vec();
    bytes.resize(0x1000, 0);
    bytes.extend(fs::read(&Program::build("cc -O0").path).unwrap());
    bytes.resize(START as usize, 0);
    bytes.extend(fs::read(&program.path).unwrap());
    fs::write(&apk, bytes).unwrap();

    let mut space = dump.space(&Loader::new());
    let mapping = space.mapping_at(dump.registers.pc()).unwrap();
    let (range, offset) = (mapping.range(), START + mapping.file_offset());
    space.map_module(range, offset, &Loader::new().load(&apk, offset, None).unwrap()).unwrap();
    assert_eq!(space.mapping_at(dump.registers.pc()).unwrap().file_offset(), offset);
    dump.assert_complete(&space);
}

#[test]
fn the_vdso_is_this_processs_own() {
    let vdso = Module::vdso().unwrap();
    assert_eq!(Loader::new().load("[vdso]", 0, vdso.build_id()).unwrap().bytes(), vdso.bytes());
    let error = Loader::new().load("[vdso]", 0, Some(&BUILD_ID_BYTES)).unwrap_err();
    assert!(matches!(error.kind(), LoadErrorKind::BuildIdMismatch { .. }));
}

#[test]
fn each_unusable_file_names_its_cause() {
    let message = |path: &str| Module::open(path).unwrap_err().to_string();
    assert!(message("/no/such/file").starts_with("/no/such/file: No such file"));
    assert_eq!(message("/"), "/: not a regular file");
    assert!(
        message(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"))
            .contains("not a usable ELF file")
    );

    let own = Module::open(std::env::current_exe().unwrap()).unwrap();
    let error = AddressSpace::<Arm>::new().add_module(&own, LoadBias::default()).unwrap_err();
    assert!(matches!(error.kind(), LoadErrorKind::WrongArchitecture { .. }));
    let error =
        AddressSpace::<Native>::new().map_module(0x1000..0x2000, 1 << 40, &own).unwrap_err();
    assert!(matches!(error.kind(), LoadErrorKind::NoCodeAtOffset { .. }));
}

#[test]
fn damaged_headers_never_give_a_frame_outside_code() {
    let program = Program::build("cc");
    let (dump, bytes) = (program.dump(), fs::read(&program.path).unwrap());
    let intact = dump.space(&Loader::new());
    let bias = intact.mapping_at(dump.registers.pc()).unwrap().bias();
    let headers = (0..0x400).chain(bytes.len() - 0x800..bytes.len()).step_by(7);
    for position in headers {
        let mut flipped = bytes.clone();
        flipped[position] ^= 0xff;
        for damaged in [flipped, bytes[..position].to_vec()] {
            let Ok(module) = Module::from_bytes("damaged", damaged) else { continue };
            let mut space = intact.fork();
            let _ = space.add_module(&module, bias);
            assert!(
                dump.walk(&space)
                    .0
                    .iter()
                    .all(|frame| space.code_at(frame.lookup_address()).is_some())
            );
        }
    }
}
