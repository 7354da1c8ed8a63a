use std::fs;

use stack_merge::Merge;
use unwind_core::{CodeMap, Stop};
use unwind_perf::{Error, JitSymbols, Recording};

use crate::builder::{Builder, JitDump};
use crate::{assert_one_warning, replay};

/// Above any real pid, so that /tmp has no map for it.
const PID: u32 = 77_000_001;

/// The name and first byte at 0x1010 at times 10, 20 and 30, with `contents` beside the recording.
fn names(file_name: &str, contents: &[u8]) -> (Vec<String>, Vec<String>) {
    let mut builder = Builder::new();
    builder.map(1, PID, 0x1000, "//anon");
    if file_name.ends_with(".dump") {
        builder.map(1, PID, 0x9000, &format!("/elsewhere/{file_name}"));
    }
    builder.sample(10, PID, PID, &[0x1010]).sample(20, PID, PID, &[0x1010]);
    builder.map_as(21, PID, 0x1000, "//anon", 3).map(22, PID, 0x1000, "//anon").sample(
        30,
        PID,
        PID,
        &[0x1010],
    );
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join(file_name), contents).unwrap();
    fs::write(directory.path().join("perf.data"), builder.file()).unwrap();
    replay(Recording::open(directory.path().join("perf.data")).unwrap(), |sample, _| {
        let name = sample.jit_symbols().find(0x1010).map_or("none", |symbol| symbol.name());
        let code = sample.address_space().code_at(0x1010).unwrap();
        format!("{name} {:?}", code.bytes_from(0x1010).first())
    })
}

#[test]
fn a_reused_address_has_the_name_and_bytes_of_its_time() {
    let dump =
        JitDump::new().load(15, 0x1008, "second", &[2; 16]).load(5, 0x1010, "first", &[1; 16]);
    let (seen, warnings) = names("jit-1.dump", &dump.0);
    assert_eq!(seen, ["first Some(1)", "second Some(2)", "second Some(2)"]);
    assert!(warnings.is_empty(), "{warnings:?}");
}

#[test]
fn moved_code_takes_its_name_along() {
    let dump = JitDump::new().load(5, 0x1800, "f", &[1; 16]).relocate(15, 0x1800, 0x1010);
    assert_eq!(names("jit-1.dump", &dump.0).0, ["none None", "f Some(1)", "f Some(1)"]);
}

#[test]
fn a_torn_jitdump_counts_as_far_as_it_goes() {
    let dump = JitDump::new().load(5, 0x1010, "whole", &[1; 16]).load(15, 0x1010, "torn", &[2; 16]);
    let (seen, warnings) = names("jit-1.dump", &dump.0[..dump.0.len() - 1]);
    assert_eq!(seen, ["whole Some(1)"; 3]);
    assert_one_warning(&warnings, "cut short");
    assert_one_warning(&names("jit-1.dump", &[7; 64]).1, "magic");
    assert!(matches!(JitSymbols::from_jitdump(&dump.0[..39], 0), Err(Error::JitDump { .. })));
}

#[test]
fn maps_load_as_runtimes_write_them() {
    for text in [
        "1000 20 a b\n",
        "10 1 c\r1000 20 a b\r",
        "0x1000 0x20 a b\n",
        "0X0000000000001000 2F a b\r\n",
        "\u{feff}1000 20 a b",
        "\n\n  1000\t20   a b  \n\n",
        "1000 20 a b\n1010 0 empty\n10",
        "1000 20 a b\n1010 2",
    ] {
        let (seen, warnings) = names(&format!("perf-{PID}.map"), text.as_bytes());
        assert_eq!((seen[0].as_str(), warnings), ("a b None", vec![]), "{text:?}");
    }
}

#[test]
fn a_map_says_what_is_wrong_with_it() {
    let load = |text: &[u8]| names(&format!("perf-{PID}.map"), text);
    let (seen, warnings) = load(b"1000 20 \xff\nffffffffffffffff 2 wraps\n");
    assert_eq!(seen[0], "\u{fffd} None");
    assert_one_warning(&warnings, "line 2");
    let (seen, warnings) = load(b"1000 20 old\n1008 10 new\n");
    assert_eq!(seen[0], "new None");
    assert_one_warning(&warnings, "reuse an address");
}

#[test]
fn a_merge_names_and_folds_generated_code() {
    let mut builder = Builder::new();
    builder.map(1, PID, 0x1000, "//anon").sample(2, PID, PID, &[0x1800, 0x1008]);
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join(format!("perf-{PID}.map")), "1000 10 JS:*f /a.js:1:1").unwrap();
    fs::write(directory.path().join("perf.data"), builder.file()).unwrap();
    let recording = Recording::open(directory.path().join("perf.data")).unwrap();
    let (stacks, _) = replay(recording, |sample, frames| {
        let merge = Merge::new(frames, Stop::Complete).jit_code(sample);
        merge.map(|frame| frame.to_string()).collect::<Vec<_>>()
    });
    assert_eq!(stacks, [["f"]]);
}
