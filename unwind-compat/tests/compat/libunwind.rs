//! Programs that are built with libunwind's headers, and some with its library too.
//!
//! For another target, `LIBUNWIND_ROOT` names a folder in which Debian's packages are unpacked.

use std::collections::BTreeSet;
use std::{env, fs};

use object::{Object, ObjectSymbol};

use crate::build::{Folder, compat, compiler, output_of};

const ARCH: &str = env::consts::ARCH;

struct Libunwind {
    libraries: String,
    flags: Vec<String>,
    search_path: String,
}

impl Libunwind {
    fn find() -> Self {
        let root = env::var("LIBUNWIND_ROOT").unwrap_or_default();
        let machine = output_of(compiler(false).arg("-dumpmachine"));
        let machine = machine.trim();
        let libraries = format!("{root}/usr/lib/{machine}");
        let search_path = format!("{libraries}:{root}/lib/{machine}");
        let flags = vec![
            format!("-I{root}/usr/include/{machine}"),
            format!("-I{root}/usr/include"),
            format!("-L{libraries}"),
            format!("-Wl,-rpath-link,{search_path}"),
        ];
        Self { libraries, flags, search_path }
    }

    /// Builds a program and runs it, which must end by saying that it passed.
    fn run(&self, source: &str, flags: &[&str], preload: &str, arguments: &[&str]) {
        let folder = Folder::new();
        let all_flags = self.flags.iter().map(String::as_str).chain(flags.iter().copied());
        folder.build(source, "program", &all_flags.collect::<Vec<_>>());
        let variables = [("LD_LIBRARY_PATH", self.search_path.as_str()), ("LD_PRELOAD", preload)];
        let output = output_of(folder.command("program", &variables).args(arguments));
        assert!(output.ends_with("passed\n"), "{output}");
    }
}

#[test]
#[ignore = "needs libunwind"]
fn both_libraries_agree_frame_by_frame() {
    for prefix in ["_UL", "_U"] {
        let flags = ["-fexceptions", "-lunwind"];
        Libunwind::find().run("both.c", &flags, "", &["libunwind.so.8", &compat(), prefix]);
    }
}

#[test]
#[ignore = "needs libunwind"]
fn a_program_works_with_ours_linked_in_its_place() {
    Libunwind::find().run("api.c", &[&compat(), "-DUNW_LOCAL_ONLY"], "", &[]);
    Libunwind::find().run("api.c", &[&compat()], "", &[]);
}

#[test]
#[ignore = "needs libunwind"]
fn a_program_works_with_ours_preloaded() {
    let generic = format!("-lunwind-{ARCH}");
    Libunwind::find().run("api.c", &[&generic, "-lunwind"], &compat(), &[]);
}

#[test]
#[ignore = "needs libunwind and a C++ compiler"]
fn exceptions_work_with_libunwind_linked_first() {
    Libunwind::find().run("exceptions.cc", &["-lunwind"], &compat(), &[]);
    Libunwind::find().run("exceptions.cc", &[&compat()], "", &[]);
}

fn exports(path: &str) -> BTreeSet<String> {
    let bytes = fs::read(path).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let defined =
        file.dynamic_symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    defined.map(|symbol| symbol.name().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs libunwind"]
fn no_function_is_left_that_could_take_our_cursor_to_libunwind() {
    let Libunwind { libraries, .. } = Libunwind::find();
    let theirs = ["libunwind.so.8".into(), format!("libunwind-{ARCH}.so.8")]
        .map(|name| exports(&format!("{libraries}/{name}")));
    let ours = exports(&compat());
    let may_take_cursor = |name: &&String| {
        let others = ["_get_elf_image", "_get_exe_image_path", "_find_debug_frame", "_getcontext"];
        (name.contains(ARCH) || name.starts_with("unw_"))
            && !others.iter().any(|end| name.ends_with(end))
    };
    assert!(theirs.iter().all(|names| names.iter().filter(may_take_cursor).count() > 20));
    let missing = theirs.iter().flat_map(|names| names.difference(&ours));
    assert_eq!(missing.filter(may_take_cursor).collect::<Vec<_>>(), [""; 0]);
}
