//! Go, by Debian's compiler and by a new one.

use std::process::Command;

use serde_json::Value;

use super::samples::{Sample, Samples};
use super::with_programs;
use crate::test_dir::{TestDir, assert_has, frames, functions, json_lines, succeeded};

const COMPILERS: [&str; 2] = ["go", "go1.26"];
const CHAIN: [&str; 4] = ["runtime.goexit", "main.worker", "main.round", "main.spin"];

fn go_build(dir: &TestDir, compiler: &str, arguments: &str) -> Command {
    let mut command = dir.command(&format!("{compiler} build -o program {arguments}"));
    // A shared cache, so that the runtime is not compiled for each test.
    command.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache")).env("CC", "cc");
    command
}

fn goroutines(compiler: &str, flags: &str) -> TestDir {
    let dir = with_programs(&["goroutines.go"]);
    succeeded(go_build(&dir, compiler, &format!("{flags} goroutines.go")).output().unwrap());
    dir
}

fn callbacks(compiler: &str, flags: &str) -> TestDir {
    let dir = with_programs(&["callbacks.go", "callbacks.c"]);
    dir.write("go.mod", "module callbacks\n");
    succeeded(go_build(&dir, compiler, flags).env("CGO_ENABLED", "1").output().unwrap());
    dir
}

#[test]
#[ignore = "needs perf, go and go1.26"]
fn perfs_copy_holds_one_stack() {
    for compiler in COMPILERS {
        for flags in ["", "-ldflags=-s", "-buildmode=pie -ldflags=-s"] {
            let samples = Samples::by_perf(&goroutines(compiler, flags), "./program");
            let on_its_stack = samples.all.iter().filter(|it| it.has("main.spin")).collect();
            let is_right = |it: &Sample| it.is_complete() && it.places_in(&CHAIN) == [0, 1, 2, 3];
            samples.assert_share("right in the chain", 99.5, on_its_stack, is_right);
            let is_honest =
                |it: &Sample| !it.is_guessed && (it.is_complete() || it.stop == "other_stack");
            samples.assert_share(
                "complete, or end at a switch",
                99.5,
                samples.all.iter().collect(),
                is_honest,
            );
        }
    }
}

#[test]
#[ignore = "needs perf events, go and go1.26"]
fn the_recorder_crosses_to_the_goroutines_stack() {
    for compiler in COMPILERS {
        let samples = Samples::by_recorder(&goroutines(compiler, "-ldflags=-s"), "./program");
        samples.assert_complete(99.0);
        samples.assert_chain(&CHAIN, 99.5);
        let has = |chain: &[&str]| {
            samples.all.iter().any(|it| it.places_in(chain).into_iter().eq(0..chain.len()))
        };
        assert!(has(&["main.survive", "main.fault", "runtime.sigpanic", "main.rescue"]));
        assert!(has(&["main.round", "time.Now", "clock_gettime"]));
    }
}

#[test]
#[ignore = "needs perf events, go and go1.26"]
fn c_frames_stand_between_gos() {
    for compiler in COMPILERS {
        let samples = Samples::by_recorder(&callbacks(compiler, ""), "./program");
        samples.assert_complete(99.0);
        let ours = |it: &Sample| {
            let names = ["main.main", "main.enter", "descend", "main.again"];
            it.functions
                .iter()
                .filter_map(|name| names.iter().position(|it| it == name))
                .collect::<Vec<_>>()
        };
        let working =
            samples.all.iter().filter(|it| it.has("main.spin") || it.has("grind")).collect();
        let is_right =
            |it: &Sample| ours(it).len() > 2 && [0, 1, 2, 3, 2, 3, 2, 3].starts_with(&ours(it));
        samples.assert_share("right in the chain", 99.5, working, is_right);
        assert!(samples.all.iter().any(|it| ours(it).len() == 8));
    }
}

#[test]
#[ignore = "needs perf, go and go1.26"]
fn a_stripped_program_has_lines_and_inlined_functions() {
    for compiler in COMPILERS {
        let dir = goroutines(compiler, "-ldflags=-s");
        Samples::by_perf(&dir, "./program");
        let samples = json_lines(&dir.run("unwind script --format json").out);
        let is_inlined = |frames: &&[Value]| frames[0]["inlined"][0]["function"] == "main.scramble";
        let frames = samples.iter().map(frames).find(is_inlined).unwrap();
        let places = [&frames[0]["inlined"][0], &frames[0], &frames[1]];
        assert_eq!(places.map(|place| &place["line"]), [11, 14, 19]);
        assert_has(places[0]["file"].as_str().unwrap(), "/goroutines.go");
    }
}

#[test]
#[ignore = "needs qemu-user, go and go1.26"]
fn a_core_of_aarch64() {
    for compiler in COMPILERS {
        let dir = with_programs(&["crash.go"]);
        let mut build = go_build(&dir, compiler, "-ldflags=-s crash.go");
        succeeded(build.env("GOARCH", "arm64").env("CGO_ENABLED", "0").output().unwrap());
        // The filter keeps the emulator's own core small.
        let script = "ulimit -c unlimited; echo 0 >/proc/self/coredump_filter; \
                      GOTRACEBACK=crash qemu-aarch64 program; mv qemu_*.core dump";
        succeeded(dir.write("run", script).command("sh run").output().unwrap());
        let threads =
            json_lines(&dir.run("unwind stack dump --executable program --format json").out);
        assert!(threads.iter().all(|thread| thread["stop"] == "complete"), "{threads:#?}");
        let chain =
            ["runtime.sigpanic", "main.fault", "main.main", "runtime.main", "runtime.goexit"];
        assert!(threads.iter().any(|thread| functions(thread).ends_with(&chain)), "{threads:#?}");
    }
}
