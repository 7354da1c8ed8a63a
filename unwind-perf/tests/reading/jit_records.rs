//! A jitdump's lines and unwind tables, and code that is not in plain anonymous memory.

use std::fs;

use unwind_core::{Frame, Method, X86_64};
use unwind_perf::{JitSymbols, Recording, Sample};

use crate::builder::{Builder, JitDump, USER, pair, words};
use crate::replay;

/// Above any real pid, so that /tmp has no map for it.
const PID: u32 = 77_000_003;

/// Replays `builder`, with the dump announced and beside the recording.
fn with_dump<T>(
    mut builder: Builder,
    dump: &JitDump,
    describe: impl FnMut(&Sample<'_, X86_64>, &[Frame]) -> T,
) -> (Vec<T>, Vec<String>) {
    builder.map(0, PID, 0x9000, "/elsewhere/jit-1.dump");
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("jit-1.dump"), &dump.0).unwrap();
    fs::write(directory.path().join("perf.data"), builder.file()).unwrap();
    replay(Recording::open(directory.path().join("perf.data")).unwrap(), describe)
}

fn leaf_name(sample: &Sample<'_, X86_64>, frames: &[Frame]) -> String {
    let address = frames[0].address();
    match sample.address_space().mapping_at(address) {
        Some(mapping) => mapping.module().path().display().to_string(),
        None => sample.jit_symbols().find(address).map_or("none", |symbol| symbol.name()).into(),
    }
}

fn lines(dump: JitDump, start: u64, entries: &[(u64, u32, &[u8])]) -> JitDump {
    let mut body = words(&[start, entries.len() as u64]);
    for &(address, line, file) in entries {
        body.extend([&words(&[address, line.into()]), file, &[0]].concat());
    }
    body.resize(body.len().next_multiple_of(8), 0);
    dump.add(2, 0, &body)
}

fn sources<const N: usize>(dump: &JitDump, addresses: [u64; N]) -> [String; N] {
    let symbols = JitSymbols::from_jitdump(&dump.0, u64::MAX).unwrap();
    addresses.map(|address| {
        let function = symbols.find(address).unwrap().function_at(address);
        format!("{}:{}", function.file().unwrap_or("?"), function.line().unwrap_or(0))
    })
}

#[test]
fn lines_are_those_of_the_functions_own_file_and_move_with_it() {
    let entries =
        [(0x1004, 3, &b"A.java"[..]), (0x1008, 4, b"\xff"), (0x100c, 90, b"Inlined.java")];
    let dump = lines(JitDump::new(), 0x1000, &entries).load(0, 0x1000, "f", &[1; 16]);
    let dump = dump.load(0, 0x1010, "g", &[1; 16]).relocate(0, 0x1000, 0x2000);
    assert_eq!(
        sources(&dump, [0x1000, 0x1007, 0x1008, 0x100c, 0x1010, 0x2004]),
        ["A.java:0", "A.java:3", "A.java:4", "A.java:4", "?:0", "A.java:3"]
    );
}

#[test]
fn v8s_lines_are_shifted_and_may_have_garbage_for_a_file() {
    for file in [b"/app/a.js", b"\x90\0\0\x1c\0a.js"] {
        let mut dump = JitDump::new();
        dump.0[16..20].copy_from_slice(&0xdead_beef_u32.to_le_bytes());
        let dump = lines(dump, 0x1000, &[(0x1044, 3, file), (0x1048, 4, file)]);
        let dump = dump.load(0, 0x1000, "JS:*f /app/a.js:2:1", &[1; 16]);
        let expected = ["/app/a.js:2", "/app/a.js:3", "/app/a.js:4"];
        assert_eq!(sources(&dump, [0x1000, 0x1004, 0x1008]), expected);
    }
}

#[test]
fn an_unwind_table_finds_the_caller_of_code_that_cannot_be_read() {
    // The table lies 16 bytes after the code's start. It says that the frame takes 16 bytes.
    let cie = b"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x10\x90\x01\0\0";
    let fde = [16, 28, -(16 + 32), 11, 0].map(i32::to_le_bytes).concat();
    let unwinding = [&words(&[44 + 20, 20, 0])[..], cie, &fde, &[0; 20]].concat();
    let dump = JitDump::new().add(4, 0, &unwinding).load(0, 0x1000, "f", &[0xf4; 11]);
    let dump = dump.load(0, 0x1800, "caller", &[0xff, 0xd0, 0xf4]);

    let mut builder = Builder { register_mask: 0x180, ..Builder::new() };
    builder.fields |= 3 << 12;
    let sample = [0x1004, pair(PID, PID), 5, 10, 0, 2, 0x7000, 0x1004, 16, 0, 0x1802, 16];
    builder.map(0, PID, 0x1000, "//anon").raw(9, USER, &words(&sample));
    let callers = with_dump(builder, &dump, |_, frames| (frames[1].address(), frames[1].method()));
    assert_eq!(callers.0, [(0x1802, Method::Dwarf)]);
}

#[test]
fn a_load_without_bytes_has_a_name_and_hides_no_later_one() {
    let bare = [&words(&[0, 0x1000, 0x1000, 64, 0])[..], b"bare\0"].concat();
    let dump = JitDump::new().add(0, 1, &bare).load(2, 0x1040, "later", &[1; 16]);
    let mut builder = Builder::new();
    builder.map(0, PID, 0x1000, "//anon").sample(5, PID, PID, &[0x103f]).sample(
        6,
        PID,
        PID,
        &[0x1040],
    );
    assert_eq!(with_dump(builder, &dump, leaf_name), (vec!["bare".into(), "later".into()], vec![]));
}

#[test]
fn padding_may_lie_before_the_code_or_after_it() {
    for rest in [b"f\0\0\0\x55\xc3", b"f\0\x55\xc3\0\0"] {
        let dump = JitDump::new().add(0, 0, &[&words(&[0, 16, 16, 2, 0])[..], rest].concat());
        let symbols = JitSymbols::from_jitdump(&dump.0, 0).unwrap();
        assert_eq!(symbols.find(16).unwrap().code(), Some(&b"\x55\xc3"[..]));
    }
}

#[test]
fn a_child_has_the_code_from_before_its_fork_and_what_it_adds_to_its_parents_dump() {
    let own = [&words(&[pair(PID + 1, 0), 0x1020, 0x1020, 1, 0])[..], b"own\0\xc3"].concat();
    let dump =
        JitDump::new().load(1, 0x1000, "before", &[1; 16]).load(3, 0x1010, "after", &[1; 16]);
    let mut builder = Builder::new();
    builder.map(0, PID, 0x1000, "//anon").fork(2, PID, PID + 1, PID + 1);
    for address in [0x1000, 0x1010, 0x1020] {
        builder.sample(9, PID + 1, PID + 1, &[address]);
    }
    assert_eq!(with_dump(builder, &dump.add(0, 4, &own), leaf_name).0, ["before", "none", "own"]);
}

#[test]
fn code_in_a_files_mapping_keeps_its_name_when_the_protection_changes() {
    let file = "/tmp/code (deleted)";
    let mut builder = Builder::new();
    builder.map(0, PID, 0x1000, file).sample(5, PID, PID, &[0x1000]);
    builder.map_as(6, PID, 0x1000, file, 3).map(7, PID, 0x1000, file).sample(
        8,
        PID,
        PID,
        &[0x1000],
    );
    let dump = JitDump::new().load(1, 0x1000, "f", &[1; 16]);
    assert_eq!(with_dump(builder, &dump, leaf_name), (vec!["f".into(); 2], vec![]));
}

#[test]
fn a_files_mode_in_place_of_the_protection_means_code() {
    let mut builder = Builder::new();
    builder.map_as(1, PID, 0x1000, "/no/jitted-1-1.so", 0o100_640).sample(2, PID, PID, &[0x1000]);
    assert_eq!(with_dump(builder, &JitDump::new(), leaf_name).0, ["/no/jitted-1-1.so"]);
}
