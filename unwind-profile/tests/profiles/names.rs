//! Each source of names.

use stack_merge::MergedFrame;
use unwind_core::{FileAddress, Frame, FrameKind, Method, StackPointer};
use unwind_process::Module;
use unwind_profile::{Profile, Sample, StackFrame, Symbolizer};

use crate::programs::{BuildDir, function, names, section};

fn build() -> (BuildDir, Module) {
    let dir = BuildDir::new();
    dir.run("cc -O1 -g -rdynamic -fno-align-functions -Wl,--build-id calls.c -o calls");
    let module = dir.open("calls");
    (dir, module)
}

fn has_inlines(module: &Module, original: &Module) -> bool {
    names(module, function(original, "hidden")).contains(&"inlined < hidden".into())
}

#[test]
fn dwarf_gives_inlined_functions_files_and_lines() {
    let (_workshop, module) = build();
    let mut symbolizer = Symbolizer::new();
    let locations = function(&module, "hidden")
        .map(|at| symbolizer.name(&module, FileAddress::new(at)).clone());
    let location = locations.into_iter().find(|location| location.functions().len() == 2).unwrap();
    let found: Vec<_> = location.functions().iter().map(|f| (f.name(), f.line())).collect();
    assert_eq!(found, [("inlined", Some(7)), ("hidden", Some(9))]);
    assert!(location.functions()[0].file().unwrap().ends_with("/calls.c"));
}

#[test]
fn symbol_tables_alone_give_the_function_and_the_offset() {
    let (_workshop, module) = build();
    let mut symbolizer = Symbolizer::new().with_inlines(false);
    let location =
        symbolizer.name(&module, FileAddress::new(function(&module, "hidden").start + 2));
    let [only] = location.functions() else { panic!("{location:?}") };
    assert_eq!((only.name(), only.line(), location.symbol_offset()), ("hidden", None, Some(2)));
}

#[test]
fn the_lookup_goes_by_the_frames_kind() {
    let (_workshop, module) = build();
    let name = |address, kind| {
        let frame = Frame::new(address, StackPointer::Unknown, kind, Method::Custom);
        let merged = match kind {
            FrameKind::Instruction => MergedFrame::Instruction(frame),
            _ => MergedFrame::ReturnAddress(frame),
        };
        let mut profile = Profile::new("");
        profile.add_sample(
            Sample::new(1, 1, ""),
            [StackFrame::merged(merged, |at| Some((&module, FileAddress::new(at))))],
        );
        profile.hottest_stacks()[0].names()[0].to_owned()
    };
    let code = function(&module, "never_returns");
    assert_eq!(name(code.start, FrameKind::Instruction), "never_returns");
    assert_eq!(name(code.end, FrameKind::Return), "never_returns");
    assert_ne!(name(code.end, FrameKind::Instruction), "never_returns");
}

#[test]
fn a_stripped_file_names_only_what_it_exports() {
    let (dir, module) = build();
    dir.run("strip calls -o stripped");
    let mut headless = module.bytes().unwrap().to_vec();
    let section_table =
        if headless[4] == 2 { [0x28..0x30, 0x3c..0x40] } else { [0x20..0x24, 0x30..0x34] };
    section_table.into_iter().for_each(|field| headless[field].fill(0));

    let [hidden, exported] = ["hidden", "exported"].map(|name| function(&module, name).start);
    for stripped in [dir.open("stripped"), Module::from_bytes("/lib/stripped", headless).unwrap()] {
        assert_eq!(
            names(&stripped, [hidden, exported]),
            [&format!("stripped+{hidden:#x}"), "exported"]
        );
    }
}

#[test]
fn a_separate_debug_file_may_be_compressed() {
    let (dir, module) = build();
    for format in ["none", "zlib", "zlib-gnu"] {
        dir.run(&format!(
            "objcopy --only-keep-debug --compress-debug-sections={format} calls {format}.debug
             objcopy --strip-all --add-gnu-debuglink={format}.debug calls {format}"
        ));
        assert!(has_inlines(&dir.open(format), &module), "{format}");
    }
}

#[test]
#[ignore = "needs xz"]
fn minidebuginfo_names_what_is_not_exported() {
    let (dir, module) = build();
    dir.run(
        "objcopy --only-keep-debug calls mini; objcopy --strip-all --keep-symbol=hidden mini; xz mini
         objcopy --strip-all --add-section .gnu_debugdata=mini.xz calls small",
    );
    let addresses = ["hidden", "exported"].map(|name| function(&module, name).start);
    assert_eq!(names(&dir.open("small"), addresses), ["hidden", "exported"]);
}

#[test]
#[ignore = "needs dwz"]
fn names_come_from_a_file_that_dwz_shares() {
    let (dir, module) = build();
    dir.run("cp calls one; cp calls two; dwz -m shared -M \"$PWD/shared\" one two");
    assert!(has_inlines(&dir.open("one"), &module));
    dir.run("rm shared");
    assert_eq!(names(&dir.open("one"), function(&module, "hidden")), ["hidden"]);
}

#[test]
fn split_dwarf_gives_functions_and_lines() {
    let dir = BuildDir::new();
    dir.run("cc -O1 -g -gsplit-dwarf calls.c -o calls");
    let (module, mut symbolizer) = (dir.open("calls"), Symbolizer::new());
    let location =
        symbolizer.name(&module, FileAddress::new(function(&module, "never_returns").start));
    assert_eq!(
        (location.functions()[0].name(), location.functions()[0].line()),
        ("never_returns", Some(12))
    );
}

#[test]
fn a_damaged_file_still_gets_an_answer() {
    let (_workshop, module) = build();
    let addresses =
        [function(&module, "hidden").start, section(&module, ".plt").end - 1, 0, u64::MAX];
    let mut state = 1u64;
    for _ in 0..400 {
        let mut bytes = module.bytes().unwrap().to_vec();
        for _ in 0..40 {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let at = 64 + (state >> 33) as usize % (bytes.len() - 64);
            bytes[at] = [0, 0xff, (state >> 24) as u8][(state >> 16) as usize % 3];
        }
        if let Ok(damaged) = Module::from_bytes("damaged", bytes) {
            assert!(!names(&damaged, addresses).is_empty());
        }
    }
}

#[test]
fn a_symbolizer_and_a_profile_may_move_to_another_thread() {
    let moved = (Symbolizer::new(), Profile::new(""));
    assert_eq!(std::thread::spawn(move || moved.1.sample_count()).join().unwrap(), 0);
}
