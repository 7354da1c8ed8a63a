//! The header agrees with the library, and the library exports nothing else.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use object::{Object, ObjectSymbol};
use unwind_core::{Cause, Method};

use crate::build::{CRATE, STRICT, compiler, libraries, output_of};

const HEADER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/include/unwind_c.h");

/// Each function of the library, with its comment.
fn declarations() -> Vec<(String, String)> {
    let header = fs::read_to_string(HEADER).unwrap();
    let (_, functions) = header.split_once("extern \"C\" {").unwrap();
    let paragraphs = functions.split("\n\n").filter(|text| text.ends_with(");"));
    let declaration = |text: &str| {
        let code = text.lines().find(|line| !line.starts_with("//"))?;
        Some((code.split_once('(')?.0.rsplit([' ', '*']).next()?.into(), text.replace("\n//", "")))
    };
    paragraphs
        .filter(|text| !text.contains("#define"))
        .map(|text| declaration(text).unwrap())
        .collect()
}

pub(crate) fn functions() -> BTreeSet<String> {
    declarations().into_iter().map(|(name, _)| name).collect()
}

#[test]
fn the_header_is_what_the_source_gives() {
    let config = cbindgen::Config::from_file(Path::new(CRATE).join("cbindgen.toml")).unwrap();
    let builder =
        cbindgen::Builder::new().with_config(config).with_src(format!("{CRATE}/src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(HEADER, &generated).unwrap();
    }
    assert!(fs::read(HEADER).unwrap() == generated, "run this test with UPDATE_HEADER=1");
}

#[test]
fn c99_accepts_it() {
    output_of(compiler().args(STRICT).args([
        "-std=c99",
        "-Wconversion",
        "-fsyntax-only",
        "-xc",
        HEADER,
    ]));
}

#[test]
#[ignore = "needs g++ and clang++"]
fn cpp_accepts_it() {
    for compiler in ["g++", "clang++"] {
        for standard in ["-std=c++11", "-std=c++20"] {
            let mut command = Command::new(compiler);
            command.args(STRICT).args([standard, "-fsyntax-only", "-xc++", "-include", HEADER]);
            output_of(command.arg("/dev/null"));
        }
    }
}

#[test]
fn each_function_says_whether_a_handler_may_call_it() {
    for (name, text) in declarations() {
        assert!(text.contains("Handler: yes") || text.contains("Handler: no"), "{name}");
    }
}

#[test]
fn it_has_every_method_and_stop_under_its_number() {
    let header = fs::read_to_string(HEADER).unwrap();
    let methods = Method::ALL.iter().map(|method| method.name()).collect();
    let causes = Cause::ALL.iter().map(|cause| cause.name());
    let stops: Vec<_> = ["complete", "root_after_gap"].into_iter().chain(causes).collect();
    for (prefix, names) in [("METHOD", methods), ("STOP", stops)] {
        for (number, name) in names.iter().enumerate() {
            let line = format!("UWC_{prefix}_{} = {number},", name.to_uppercase());
            assert!(header.contains(&line), "{line}");
        }
    }
}

#[test]
fn the_shared_library_exports_its_functions_and_nothing_else() {
    let bytes = fs::read(libraries().join("libunwind_c.so")).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let defined =
        file.dynamic_symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    let exported: BTreeSet<_> = defined.map(|symbol| symbol.name().unwrap().to_owned()).collect();
    assert_eq!(exported, functions());
    assert!(exported.contains("uwc_walk") && exported.iter().all(|name| name.starts_with("uwc_")));
}
