//! Names and ids of code for Windows and macOS.

use std::io::Read;

use serde_json::Value;
use unwind_core::FileAddress;
use unwind_process::{Loader, Module};
use unwind_profile::{Format, Profile, Sample, StackFrame, Symbolizer};

use crate::programs::{BuildDir, names, section};

const MSVC: &str = "clang++ --target=x86_64-pc-windows-msvc -O2 -nostdlib -fuse-ld=lld -shared \
    -Wl,/noentry shapes.cpp -o shapes.dll";
const FILL: &str = "geo::Box<int>::fill";
const INLINED: &str = "geo::inlined < geo::hidden";

/// What the functions in the module's code are called, sorted. Unnamed code is left out.
fn functions(module: &Module, code: &str) -> Vec<String> {
    let mut all = names(module, section(module, code));
    all.retain(|name| !name.starts_with("shapes."));
    all.sort();
    all.dedup();
    all
}

fn first_line_of(module: &Module, code: &str, function: &str) -> Option<(String, u32)> {
    let mut symbolizer = Symbolizer::new();
    section(module, code).find_map(|address| {
        let found = &symbolizer.name(module, FileAddress::new(address)).functions()[0];
        (found.name() == function).then_some((found.file()?.to_owned(), found.line()?))
    })
}

#[track_caller]
fn assert_has_inlines_and_lines(module: &Module, code: &str) {
    assert_eq!(functions(module, code), [FILL, "geo::hidden", INLINED]);
    let (file, line) = first_line_of(module, code, "geo::inlined").unwrap();
    assert!(file.ends_with("shapes.cpp") && line == 12, "{file}:{line}");
}

#[test]
#[ignore = "needs clang and lld"]
fn exports_are_demangled_and_lend_no_name_to_a_neighbour() {
    let dir = BuildDir::new();
    dir.run(MSVC);
    let module = dir.open("shapes.dll");
    assert_eq!(functions(&module, ".text"), [FILL]);
    assert!(
        names(&module, section(&module, ".text")).iter().any(|it| it.starts_with("shapes.dll+0x"))
    );
}

#[test]
#[ignore = "needs clang and lld"]
fn a_pdb_is_found_by_name_and_checked_by_id() {
    let dir = BuildDir::new();
    let build = format!(r"{MSVC} -g -gcodeview '-Wl,/pdbaltpath:C:\build\shapes.pdb'");
    dir.run(&build);
    let module = dir.open("shapes.dll");
    assert_has_inlines_and_lines(&module, ".text");
    let first = FileAddress::new(section(&module, ".text").start);
    let without_inlines =
        Symbolizer::new().with_inlines(false).name(&module, first).functions()[0].clone();
    assert_eq!((without_inlines.name(), without_inlines.line()), ("geo::hidden", None));

    // It moves to a symbol server's cache, and that of another build takes its place.
    let folder = format!("cache/shapes.pdb/{}", module.debug_id().unwrap());
    dir.run(&format!("mkdir -p {folder}; mv shapes.pdb {folder}; mv shapes.dll kept; {build} -O1; mv kept shapes.dll"));
    assert_eq!(functions(&dir.open("shapes.dll"), ".text"), [FILL]);
    let loader = Loader::new().with_debug_directory(dir.path("cache"));
    assert_has_inlines_and_lines(&loader.load(dir.path("shapes.dll"), 0, None).unwrap(), ".text");

    dir.run(&format!("truncate -s 20000 {folder}/shapes.pdb"));
    assert_eq!(functions(&loader.load(dir.path("shapes.dll"), 0, None).unwrap(), ".text"), [FILL]);
}

#[test]
#[ignore = "needs x86_64-w64-mingw32-gcc, clang and lld"]
fn mingw_has_coff_symbols_and_dwarf() {
    let dir = BuildDir::new();
    dir.run(
        "clang++ --target=x86_64-w64-mingw32 -O2 -gdwarf-4 -c shapes.cpp
        x86_64-w64-mingw32-gcc -shared -nostdlib -Wl,-e,0 shapes.o -o shapes.dll",
    );
    let has = |name: &str| functions(&dir.open("shapes.dll"), ".text").iter().any(|it| it == name);
    assert!(has(FILL) && has(INLINED));
    dir.run(
        "x86_64-w64-mingw32-objcopy --only-keep-debug shapes.dll shapes.debug
        x86_64-w64-mingw32-objcopy --strip-debug shapes.dll",
    );
    assert!(has("geo::hidden") && !has(INLINED));
    dir.run("x86_64-w64-mingw32-objcopy --strip-all --add-gnu-debuglink=shapes.debug shapes.dll");
    assert!(has(INLINED));
}

#[test]
#[ignore = "needs clang, lld and dsymutil"]
fn mach_o_has_symbols_stubs_and_a_dsym() {
    for target in ["x86_64", "arm64"] {
        let dir = BuildDir::new();
        let clang = format!("clang++ --target={target}-apple-macos11");
        dir.run(&format!(
            "{clang} -O2 -g -c shapes.cpp
            {clang} -nostdlib -fuse-ld=lld -mlinker-version=600 -dynamiclib -undefined dynamic_lookup shapes.o -o shapes.dylib"
        ));
        let module = dir.open("shapes.dylib");
        assert_eq!(functions(&module, "__text"), [FILL, "geo::hidden"]);
        assert!(functions(&module, "__stubs").contains(&"imported@stub".into()));

        dir.run("dsymutil shapes.dylib");
        assert_has_inlines_and_lines(&dir.open("shapes.dylib"), "__text");
        dir.run("mkdir -p A.app/Frameworks; mv shapes.dylib A.app/Frameworks; mv shapes.dylib.dSYM A.app.dSYM");
        assert_has_inlines_and_lines(&dir.open("A.app/Frameworks/shapes.dylib"), "__text");
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn profiles_carry_the_ids_of_a_pdb() {
    let dir = BuildDir::new();
    dir.run(&format!(r"{MSVC} -g -gcodeview '-Wl,/pdbaltpath:C:\build\shapes.pdb'"));
    let module = dir.open("shapes.dll");
    let mut profile = Profile::new("shapes");
    let frame = StackFrame::native(&module, FileAddress::new(section(&module, ".text").start));
    profile.add_sample(Sample::new(1, 1, "main"), [frame]);
    let write = |format| {
        let (mut written, mut plain) = (Vec::new(), Vec::new());
        profile.write(format, &mut written).unwrap();
        flate2::read::GzDecoder::new(&written[..])
            .read_to_end(&mut plain)
            .map_or(written.clone(), |_| plain)
    };

    let library = &serde_json::from_slice::<Value>(&write(Format::Firefox)).unwrap()["libs"][0];
    let id = module.debug_id().unwrap();
    assert_eq!(
        ["debugName", "debugPath", "breakpadId", "codeId"]
            .map(|key| library[key].as_str().unwrap()),
        ["shapes.pdb", r"C:\build\shapes.pdb", &id, &module.code_id().unwrap()]
    );
    assert!(String::from_utf8_lossy(&write(Format::Pprof)).contains(&id));
}
