//! Each source of names.

use serde_json::{Value, json};
use stack_merge::{JitFunction, MergedFrame};
use unwind_core::{FileAddress, Frame, FrameKind, Method, StackPointer};
use unwind_process::{Loader, Module};
use unwind_profile::{Format, Profile, Sample, StackFrame, Symbolizer};

use crate::programs::{BuildDir, function, names, section};
use crate::samples::written;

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
            names(&stripped, (hidden..hidden + 8).chain([exported])),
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
#[ignore = "needs dwz"]
fn a_link_of_dwz_starts_from_the_debug_file_or_the_sysroot() {
    let (dir, module) = build();
    for link in ["../.dwz/shared", "/usr/lib/debug/.dwz/shared"] {
        dir.run(&format!(
            "debug=root/usr/lib/debug; rm -rf root; mkdir -p root/bin $debug/.dwz $debug/bin
             cp calls one; cp calls two; dwz -m $debug/.dwz/shared -M {link} one two
             objcopy --only-keep-debug one $debug/bin/one.debug; strip one -o root/bin/one
             id=$(readelf -n one | sed -n 's|.*Build ID: \\(..\\)|\\1/|p')
             mkdir -p $debug/.build-id/${{id%/*}}; ln -s ../../bin/one.debug $debug/.build-id/$id.debug"
        ));
        let loaded = Loader::new().with_sysroot(dir.path("root")).load("/bin/one", 0, None);
        assert!(has_inlines(&loaded.unwrap(), &module), "{link}");
    }
}

#[test]
fn split_dwarf_gives_inlined_functions_if_it_is_of_the_same_build() {
    let dir = BuildDir::new();
    for version in [4, 5] {
        dir.run(&format!(
            "rm -rf moved; mkdir build; cd build
             cc -O1 -gdwarf-{version} -gsplit-dwarf -c ../calls.c; cc calls.o -o calls; cp calls .."
        ));
        let module = dir.open("calls");
        assert!(has_inlines(&module, &module), "{version}");
        dir.run("mv build moved");
        assert!(has_inlines(&dir.open("moved/calls"), &module), "{version}");
        dir.run("cd moved; cc -O1 -g -gsplit-dwarf -Dinlined=other -c ../calls.c");
        assert_eq!(names(&dir.open("moved/calls"), function(&module, "hidden")), ["hidden"]);
    }
}

#[test]
#[ignore = "needs clang and llvm-dwp"]
fn split_dwarf_may_be_in_a_package() {
    let dir = BuildDir::new();
    for version in [4, 5] {
        dir.run(&format!(
            "clang -O1 -gdwarf-{version} -gsplit-dwarf -fno-split-dwarf-inlining -c calls.c
             clang calls.o -o calls; llvm-dwp calls.dwo -o calls.dwp; rm calls.dwo"
        ));
        assert!(has_inlines(&dir.open("calls"), &dir.open("calls")), "{version}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_symbol_without_a_size_ends_with_its_table_entry_or_its_code() {
    let dir = BuildDir::new();
    let source = ".globl with_table, without, calls_abort
        with_table: .cfi_startproc; ret; nop; .cfi_endproc; .org 0x10, 0x90
        without: je 1f; ret; 1: ret; .org 0x20, 0x90
        calls_abort: call *%rax; .cfi_startproc; nop; ret; .cfi_endproc; .org 0x10000, 0x90\n";
    dir.write("a.s", source);
    dir.run("cc -shared -nostdlib -s -Wl,-Ttext=0x5000 a.s -o a");
    let module = dir.open("a");
    let names = |start: u64, len: u64| names(&module, start..start + len);
    assert_eq!(names(0x5000, 3), ["with_table", "a+0x5002"]);
    assert_eq!(names(0x5010, 5), ["without", "a+0x5014"]);
    assert_eq!(names(0x5020, 5), ["calls_abort", "a+0x5022", "a+0x5024"]);
}

#[test]
fn split_dwarf_that_is_missing_leaves_functions_and_lines() {
    let dir = BuildDir::new();
    dir.run("cc -O1 -g -gsplit-dwarf calls.c -o calls; rm *.dwo");
    let (module, mut symbolizer) = (dir.open("calls"), Symbolizer::new());
    let location =
        symbolizer.name(&module, FileAddress::new(function(&module, "never_returns").start));
    assert_eq!(
        (location.functions()[0].name(), location.functions()[0].line()),
        ("never_returns", Some(12))
    );
}

#[test]
fn the_firefox_profile_has_files_lines_and_inlined_frames() {
    let (_workshop, module) = build();
    let mut symbolizer = Symbolizer::new();
    let mut addresses = function(&module, "hidden").map(FileAddress::new);
    let leaf = addresses.find(|&at| symbolizer.name(&module, at).functions().len() == 2).unwrap();
    let mut profile = Profile::new("");
    let script = StackFrame::jit(JitFunction::new("f").with_source("a.js", 3));
    profile.add_sample(Sample::new(1, 1, ""), [script, StackFrame::native(&module, leaf)]);

    let json: Value = serde_json::from_str(&written(&profile, Format::Firefox)).unwrap();
    let thread = &json["threads"][0];
    assert_eq!(thread["frameTable"]["line"], json!([3, 9, 7]));
    assert_eq!(thread["frameTable"]["inlineDepth"], json!([0, 0, 1]));
    for (function, file) in ["a.js", "/calls.c", "/calls.c"].into_iter().enumerate() {
        let string = thread["funcTable"]["fileName"][function].as_u64().unwrap() as usize;
        assert!(thread["stringArray"][string].as_str().unwrap().ends_with(file));
    }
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
