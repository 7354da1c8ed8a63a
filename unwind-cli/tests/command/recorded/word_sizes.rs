//! An i686 process beside an x86-64 one.

use std::fs;

use super::{RECORD, assert_true_stacks};
use crate::test_dir::{TestDir, assert_has, functions, json_lines, weights};

/// `./both` runs the workload as `narrow` and then as `workload`, with its own argument.
fn with_both() -> TestDir {
    let (dir, libraries) = (TestDir::with_workload(""), "/usr/i686-linux-gnu/lib");
    let flags = format!("-O2 -g -pthread -Wl,-I{libraries}/ld-linux.so.2,-rpath={libraries}");
    dir.run(&format!("i686-linux-gnu-gcc {flags} workload.c -o narrow"));
    dir.write("both", "./narrow $1; ./workload $1");
    dir
}

#[test]
#[ignore = "needs perf, and gcc for i686-linux-gnu"]
fn perf_gives_the_stacks_of_both() {
    let dir = with_both();
    dir.run(&format!("{RECORD} -e cpu-clock --call-graph dwarf -- sh both kernel"));
    // Without perf's copy of the 32-bit vDSO, its frames are guessed.
    for has_vdso in [true, false] {
        if !has_vdso {
            fs::remove_dir_all(dir.path(".debug")).unwrap();
        }
        for name in ["narrow", "workload"] {
            let samples = dir.samples(&format!("--thread {name}"));
            assert_true_stacks(&samples, "main");
            let reading = samples.iter().map(functions).filter(|it| it.contains(&"read_zeros"));
            let (all, whole) = reading.fold((0, 0), |(all, whole), names| {
                (all + 1, whole + usize::from(names.last() == Some(&"_start")))
            });
            assert!(all >= 5 && whole == all, "{name}: {whole} of {all}");
        }
    }
    let compared = dir.run("unwind compare").out;
    for architecture in [" samples, i686", " samples, x86-64"] {
        assert_has(&compared, architecture);
    }
    assert_has(&dir.run("unwind explain --thread narrow").out, " esp ");
}

#[test]
#[ignore = "needs gcc for i686-linux-gnu"]
fn record_gives_the_stacks_of_both() {
    let dir = with_both();
    for options in ["", "--wall"] {
        let printed = dir.run(&format!("unwind record {options} -o a.folded -- sh both vdso"));
        assert!(!printed.err.contains("warning"), "{}", printed.err);
        let stacks = weights(&fs::read_to_string(dir.path("a.folded")).unwrap());
        for name in ["narrow;", "workload;"] {
            let mut own = stacks.keys().filter(|it| it.starts_with(name) && it.contains("outer"));
            assert!(own.clone().any(|it| it.contains("read_clock;")), "{stacks:#?}");
            assert!(
                own.all(|it| it.contains(";_start;") && it.contains(";main;outer")),
                "{stacks:#?}"
            );
        }
    }
}

#[test]
#[ignore = "needs gcc for i686-linux-gnu"]
fn stack_shows_a_32_bit_process() {
    let dir = with_both();
    let mut narrow =
        dir.command("./narrow long").stdout(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(narrow.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let printed = dir.run(&format!("unwind stack --format json --pid {}", narrow.id()));
    narrow.kill().and_then(|()| narrow.wait()).unwrap();
    let threads = json_lines(&printed.out);
    assert!(functions(&threads[0]).contains(&"main") && threads[0]["stop"] == "complete");
    assert_eq!(printed.err, "");
}
