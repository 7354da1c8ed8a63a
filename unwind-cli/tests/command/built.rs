//! Recordings that are built in place, so that these tests need no perf.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use crate::builder::{Builder, CALLCHAIN};
use crate::test_dir::{TestDir, assert_has, collapse, functions, succeeded, weights};

/// Above any real pid, so that /tmp has no map for it.
const PID: u32 = 77_000_002;

fn jit_recording(thread: &[u8], map: &[u8], stacks: &[&[u64]]) -> TestDir {
    let mut builder = Builder::new();
    builder.exec(1, PID, thread).map(1, PID, 0x1000, "//anon").map(
        1,
        PID,
        0x2000,
        "/no such/lib.so",
    );
    for (index, stack) in stacks.iter().enumerate() {
        builder.sample(1_500_000_000 + 1000 * index as u64, PID, PID, stack);
    }
    let dir = TestDir::new();
    dir.write("perf.data", builder.file()).write(&format!("perf-{PID}.map"), map);
    dir
}

fn plain_recording(samples: usize) -> TestDir {
    jit_recording(b"app", b"1000 10 f\n1010 10 g\n", &vec![&[0x1004, 0x1018][..]; samples])
}

#[test]
fn script_has_the_layout_of_perf_script() {
    let expected = "app 77000002     1.500000:         10 cpu-clock: \n\
        \t            1004 f+0x4 (/tmp/perf-77000002.map)\n\
        \t            1017 g+0x7 (/tmp/perf-77000002.map)\n\
        \t               0 [incomplete: no unwind information] ([unknown])\n\n";
    assert_eq!(plain_recording(1).run("unwind script").out, expected);
}

#[test]
fn json_has_the_documented_keys() {
    let dir = jit_recording(b"app", b"1000 10 JS:*f /a.js:3:9\n", &[&[0x1004, 0x2018]]);
    let expected = serde_json::json!({
        "index": 0, "pid": PID, "tid": PID, "thread": "app", "time": 1_500_000_000,
        "event": "cpu-clock", "period": 10, "stop": "no_unwind_info",
        "frames": [
            {"address": "0x1004", "kind": "ip", "method": "registers", "module": "/tmp/perf-77000002.map",
             "function": "f", "file": "/a.js", "line": 3, "tier": "optimized"},
            {"address": "0x2018", "kind": "return", "method": "frame_pointer", "guessed": true,
             "module": "/no such/lib.so", "file_address": "0x17", "function": "lib.so+0x17"},
        ],
    });
    assert_eq!(dir.samples(""), [expected]);
    assert!(dir.samples("--no-symbols")[0]["frames"][0].get("function").is_none());
}

#[test]
fn the_summary_gives_the_share_of_stacks_with_a_guess() {
    let dir = jit_recording(b"app", b"", &[&[0x1004], &[0x1004], &[0x1004], &[0x1004, 0x2018]]);
    assert_has(&dir.run("unwind report").out, "25.00% of stacks hold a guessed frame");
}

#[test]
fn tiers_fold_and_no_jit_address_is_bare() {
    let map = b"1000 10 JS:~f /a.js:1:1\n1010 10 JS:*f /a.js:1:1\n";
    let dir =
        jit_recording(b"app", map, &[&[0x1004], &[0x1014], &[0x1800, 0x1008], &[0x1800, 0x1900]]);
    let root = "app;[incomplete: no unwind information]";
    let folded = dir.run("unwind report --format folded").out;
    assert_eq!(folded, format!("{root};[jit code] 10\n{root};f 30\n"));
    assert_eq!(collapse(&dir.run("unwind script").out), weights(&folded));
    assert_has(&dir.run("unwind report --format folded --split-tiers").out, ";f [optimized] 10\n");
    assert_has(&dir.run("unwind report").out, "50.00% hold generated code without a name");
}

#[test]
fn a_run_of_unnamed_code_keeps_its_oldest_frame_unless_jit_code_called_it() {
    // Leaf first. 0x10.. is named JIT code, 0x18.. is unnamed, and 0x20.. is a library.
    let stack = [0x1800, 0x1811, 0x2021, 0x1831, 0x1005, 0x1851, 0x1861, 0x1015, 0x1871, 0x1881];
    let text =
        jit_recording(b"app", b"1000 10 f\n1010 10 [jit code]\n", &[&stack]).run("unwind script");
    let shown: Vec<_> =
        text.out.lines().skip(1).filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(shown, ["1810", "20", "1004", "1014", "1880", "0"], "{}", text.out);
}

#[test]
fn scripts_functions_are_kept_apart_and_summarised() {
    let map =
        b"1000 10 py::run:/app/db.py\n1010 10 py::run:/app/web.py\n1020 10 py::main:/app/a.py\n";
    let stacks =
        [&[0x2000, 0x1004, 0x1024][..], &[0x2000, 0x1014, 0x1024], &[0x2000, 0x1014, 0x1024]];
    let dir = jit_recording(b"app", map, &stacks);
    let report = dir.run("unwind report").out;
    assert_has(&report, "66.67%   66.67%  run [web.py]\n  33.33%   33.33%  run [db.py]\n");
    assert_has(&report, "0.00%  100.00%  main  (a.py)\n");
    assert_eq!(collapse(&dir.run("unwind script").out).len(), 2);
}

#[test]
fn advice_names_nothing_that_was_done_already() {
    let dir = jit_recording(b"app", b"1000 10 f\n", &[&[0x1800], &[0x2000], &[0x1004; 127]]);
    let report = dir.run("unwind report --sysroot .").out;
    for advice in ["own list leaves it out", "in the sysroot", "kernel.perf_event_max_stack"] {
        assert_has(&report, advice);
    }
    assert!(!report.contains("--sysroot") && !report.contains("perf map"), "{report}");
    fs::remove_file(dir.path(&format!("perf-{PID}.map"))).unwrap();
    assert_has(&dir.run("unwind report").out, "no perf map or jitdump was found");
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_that_is_interrupted_leaves_no_file() {
    let stacks: Vec<_> = (0..30_000).map(|n| [0x2000 + n % 4096, 0x2001 + n / 4096]).collect();
    let dir =
        jit_recording(b"app", b"", &stacks.iter().map(|stack| &stack[..]).collect::<Vec<_>>());
    fs::create_dir(dir.path("out")).unwrap();
    let mut child =
        dir.command("unwind report -o out/a.json.gz").stderr(Stdio::null()).spawn().unwrap();
    let (descriptors, out) =
        (format!("/proc/{}/fd", child.id()), dir.path("out").canonicalize().unwrap());
    let is_writing = || {
        let mut open = fs::read_dir(&descriptors).unwrap().flatten();
        open.any(|file| fs::read_link(file.path()).is_ok_and(|path| path.starts_with(&out)))
    };
    while !is_writing() {
        assert!(child.try_wait().unwrap().is_none(), "the write was never seen");
    }
    // What survives this signal also survives Ctrl-C.
    child.kill().unwrap();
    child.wait().unwrap();
    let mut left = fs::read_dir(out).unwrap().map(|file| file.unwrap().file_name());
    assert!(left.all(|name| name == "a.json.gz"));
}

#[test]
fn odd_names_stay_text() {
    let dir = jit_recording(b"#a;\n\"\xff", b"1000 10 <b>;\"\x1b[0m\r\xff\n", &[&[0x1004, 0x2018]]);
    let sample = &dir.samples("")[0];
    assert_eq!(sample["thread"], "#a;\n\"\u{fffd}");
    assert_eq!(functions(sample)[0], "<b>;\"\x1b[0m\r\u{fffd}");
    let stacks = collapse(&dir.run("unwind script").out);
    let (stack, weight) = stacks.first_key_value().unwrap();
    assert_eq!((stack.split(';').count(), *weight), (4, 10), "{stack}");
    for command in ["unwind script", "unwind report", "unwind report --format folded"] {
        assert!(!dir.run(command).out.contains(['\x1b', '\r']), "{command}");
    }
}

#[test]
fn the_name_of_the_output_picks_the_format() {
    let dir = plain_recording(3);
    let gzip = &b"\x1f\x8b"[..];
    for (arguments, name, start) in [
        ("-o a.svg", "a.svg", &b"<?xml"[..]),
        ("-o a.folded", "a.folded", b"app;"),
        ("-o a.json", "a.json", b"{"),
        ("-o a.json.gz", "a.json.gz", gzip),
        ("-o a.pprof", "a.pprof", gzip),
        ("--format folded -o b.svg", "b.svg", b"app;"),
        ("--format svg", "profile.svg", b"<?xml"),
    ] {
        assert_has(&dir.run(&format!("unwind report {arguments}")).err, name);
        assert!(fs::read(dir.path(name)).unwrap().starts_with(start), "{arguments}");
    }
}

#[test]
fn each_refusal_names_its_cause_and_leaves_files_alone() {
    let dir = plain_recording(1);
    let flat = Builder { fields: Builder::new().fields & !CALLCHAIN, ..Builder::new() };
    dir.write("text", "not a recording").write("flat", flat.file()).write("old.svg", "old");
    dir.write("idle", Builder::new().round().file());
    dir.write("s390", Builder { machine: "s390x", ..Builder::new() }.round().file());
    for (arguments, cause) in [
        ("script absent", "absent: no such file"),
        ("script text", "text: not a perf.data"),
        ("script .", "not a perf.data"),
        ("script -", "standard input: it is empty"),
        ("script flat", "--call-graph dwarf"),
        ("script s390", "s390x"),
        ("report idle -o old.svg", "no samples"),
        ("script --pid 5", "matches --pid"),
        ("script --event cycles", "it has cpu-clock"),
        ("script --sysroot absent", "not a directory"),
        ("report -o a.png", "give --format"),
        ("report -o absent/a.svg", "no such directory"),
        ("report --format folded -o perf.data", "the recording itself"),
        ("compare", "--call-graph dwarf"),
        ("explain", "--call-graph dwarf"),
        ("explain text", "give --address"),
        ("explain text --address 10", "ELF"),
    ] {
        assert_has(&dir.fail(&format!("unwind {arguments}")), cause);
    }
    assert_eq!(fs::read(dir.path("old.svg")).unwrap(), b"old");
}

#[test]
fn an_address_takes_no_option_that_is_for_a_recording() {
    let dir = TestDir::new();
    for option in [
        "--pid 1",
        "--tid 1",
        "--thread a",
        "--from 1",
        "--to 1",
        "--event cycles",
        "--sysroot .",
        "--buildid-dir .",
    ] {
        let mut command = dir.command(&format!("unwind explain a --address 10 {option}"));
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{option}");
        assert_has(&String::from_utf8_lossy(&output.stderr), "cannot be used with");
    }
}

#[test]
fn the_longest_callchain_that_a_record_holds_comes_out_whole() {
    let dir = jit_recording(b"app", b"1000 10 f\n", &[&[0x1004; 8184]]);
    assert_eq!(functions(&dir.samples("")[0]), ["f"; 8184]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let dir = plain_recording(20_000);
    let mut child =
        dir.command("unwind script").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(succeeded(child.wait_with_output().unwrap()).err, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let dir = plain_recording(1);
    for command in ["unwind script", "unwind report", "unwind report --format folded"] {
        let output =
            dir.command(command).stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{command}");
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn explain_gives_the_rule_at_an_address_with_and_without_tables() {
    let dir = TestDir::new();
    let source = ".globl _start\n_start: .cfi_startproc\n.cfi_undefined rip\ncall f\nud2\n.cfi_endproc\n\
        .org 0x10\nf: .cfi_startproc\npush %rbx\n.cfi_adjust_cfa_offset 8\npop %rbx\n\
        .cfi_adjust_cfa_offset -8\nret\n.cfi_endproc\n.org 0x20\nbare: add $40, %rsp\nret\n";
    dir.write("a.s", source).run("cc -nostdlib -static -Wl,-Ttext=0x500000 a.s -o a");
    let explain = |address| dir.run(&format!("unwind explain a --address {address}")).out;
    assert_has(&explain("500000"), "This is a root");
    assert_has(&explain("0x500011"), "rule (dwarf): sp = rsp+16");
    assert_has(&explain("500020"), "500020:  add rsp, 0x28");
    assert_has(&explain("500020"), "rule (code_analysis): sp = rsp+48");
    assert_has(&dir.fail("unwind explain a --address 10"), "has no code at 0x10");
}
