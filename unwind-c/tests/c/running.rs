//! Runs the programs, which check most things themselves.

use std::fs;
use std::process::Command;

use object::{Object, ObjectSection, SectionKind};
use tempfile::TempDir;

use crate::build::{CRATE, output_of, run, run_in};
use crate::header::functions;

#[test]
fn wrong_arguments_give_errors() {
    let source = fs::read_to_string(format!("{CRATE}/tests/c/programs/errors.c")).unwrap();
    for name in functions() {
        assert!(source.contains(&format!("{name}(")), "errors.c does not try {name}");
    }
    assert_eq!(run("errors"), "done\n");
}

#[test]
fn structs_keep_their_layout_and_may_grow() {
    assert_eq!(run("layout"), "done\n");
}

#[test]
fn every_way_to_this_threads_stack_gives_the_same_frames() {
    assert_eq!(run("this_thread"), "done\n");
}

#[test]
fn stacks_of_every_architecture_unwind() {
    assert_eq!(run("architectures"), "done\n");
}

#[test]
fn a_profile_has_threads_labels_and_generated_code() {
    let folder = TempDir::new().unwrap();
    assert_eq!(run_in(folder.path(), "profile", &[]), "done\n");
    let folded = fs::read_to_string(folder.path().join("first.folded")).unwrap();
    for expected in [
        ";main;labelled;fetch /a\u{fffd};sample;",
        ";main;interpret;outer.py;inner.py;sample;",
        ";main;run_generated;compiled;inlined twice;sample;",
        ";main;run_generated;[incomplete: ",
        "\nhelper with a long name;",
    ] {
        assert!(format!("\n{folded}").contains(expected), "{expected}\n{folded}");
    }
    let start = |name| fs::read(folder.path().join(name)).unwrap()[..2].to_vec();
    assert_eq!(["flame", "firefox.json", "go.pprof"].map(start), [b"<?", b"{\"", b"\x1f\x8b"]);
}

#[test]
fn the_program_for_every_system_profiles_itself() {
    let folder = TempDir::new().unwrap();
    assert_eq!(run_in(folder.path(), "portable", &[]), "done\n");
    let folded = fs::read_to_string(folder.path().join("portable.folded")).unwrap();
    assert!(folded.contains(";main;labelled;the label;spin "), "{folded}");
}

#[test]
#[ignore = "needs clang and lld"]
fn windows_and_macos_code_unwinds() {
    let targets = [
        ("x86_64-w64-windows-gnu", &["-shared"][..], "pe"),
        (
            "x86_64-apple-macos12",
            &["-shared", "-Wl,-platform_version,macos,12,12"],
            "compact_unwind",
        ),
    ];
    for (target, flags, method) in targets {
        let folder = TempDir::new().unwrap();
        let source = "int library(int (*call)(void)) { return call() + 1; }";
        fs::write(folder.path().join("library.c"), source).unwrap();
        let mut clang = Command::new("clang");
        clang.current_dir(&folder).args(["-O2", "-nostdlib", "-fuse-ld=lld", "-target", target]);
        clang.args((method == "pe").then_some("-Wl,-e,library")).args(flags);
        output_of(clang.args(["library.c", "-o", "library.dll"]));

        let bytes = fs::read(folder.path().join("library.dll")).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let text = file.sections().find(|section| section.kind() == SectionKind::Text).unwrap();
        let is_call = |pair: &[u8]| matches!(pair, [0xff, 0xd0..=0xd7]);
        let call = text.data().unwrap().windows(2).position(is_call).unwrap() as u64;
        let after_call = (text.address() + call + 2).to_string();
        let output = run_in(folder.path(), "foreign_file", &["library.dll", &after_call]);
        assert_eq!(output, format!("library {method}\n"));
    }
}
