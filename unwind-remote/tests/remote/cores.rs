//! Core files of gcore, of the kernel and of qemu-user.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use unwind_remote::{Core, Error, Options};

use crate::target::{Program, describe};

const CRASHED: &str = "crash raise_signal main _start: complete";

fn stacks(core: &Core, options: &Options) -> (Vec<String>, String) {
    let mut stacks = Vec::new();
    let warnings = core.for_each_stack(options, |stack| stacks.push(describe(stack)));
    (stacks, warnings.iter().map(|warning| format!("{warning}\n")).collect())
}

fn by_gcore(program: &Program, arguments: &str) -> PathBuf {
    let running = program.start(arguments);
    running.expect_state('S');
    let (prefix, pid) = (program.folder.path().join("core"), running.child.id().to_string());
    assert!(
        Command::new("gcore").arg("-o").arg(&prefix).arg(&pid).output().unwrap().status.success()
    );
    prefix.with_extension(pid)
}

/// Lets the program crash in its signal handler, and gives the core whose name starts with `prefix`.
fn by_crash(program: &Program, runner: &str, prefix: &str) -> PathBuf {
    let script = format!("ulimit -c 65536; exec {runner} ./target crash");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &script])
        .current_dir(&program.folder)
        .stderr(Stdio::null())
        .status()
        .unwrap();
    let mut files = fs::read_dir(&program.folder).unwrap().map(|entry| entry.unwrap());
    files.find(|it| it.file_name().to_string_lossy().starts_with(prefix)).expect("a core").path()
}

#[test]
#[ignore = "needs gcore"]
fn gcore_gives_every_thread() {
    let program = Program::new();
    let core = Core::open(by_gcore(&program, "deadlock 5")).unwrap();
    let (stacks, warnings) = stacks(&core, &Options::new());
    assert_eq!((&*stacks[0], &*warnings), ("rest main _start: complete", ""));
    assert_eq!(stacks[1..], ["take_lock: complete"; 5]);
    assert_eq!((core.pid(), core.threads()[0].name()), (core.threads()[0].tid(), "target"));
}

#[test]
#[ignore = "needs gcore"]
#[cfg(target_arch = "x86_64")]
fn generated_code_is_read_from_the_core() {
    let program = Program::new();
    let core = Core::open(by_gcore(&program, "generated")).unwrap();
    let expected = "rest [no module] run_generated_code main _start: complete";
    assert_eq!(stacks(&core, &Options::new()).0, [expected]);
}

#[test]
#[ignore = "needs kernel.core_pattern to be `core`"]
fn the_kernel_gives_a_crash_in_a_signal_handler() {
    let program = Program::new();
    let path = by_crash(&program, "", "core");
    let core = Core::open(&path).unwrap();
    assert_eq!(
        (stacks(&core, &Options::new()), core.signal()),
        ((vec![CRASHED.into()], "".into()), Some(11))
    );

    // The main thread's stack comes last.
    let bytes = fs::read(&path).unwrap();
    let (short, warnings) =
        stacks(&Core::from_bytes(bytes[..bytes.len() / 2].to_vec()).unwrap(), &Options::new());
    assert!(
        short == ["crash: stack_copy_ended"] && warnings.contains("cut short"),
        "{short:?} {warnings}"
    );
    for length in (0..bytes.len()).step_by(1009) {
        if let Ok(core) = Core::from_bytes(bytes[..length].to_vec()) {
            assert_eq!(stacks(&core, &Options::new()).0.len(), 1);
        }
    }

    let moved = program.folder.path().join("old/target");
    fs::create_dir(moved.parent().unwrap())
        .and_then(|()| fs::rename(&program.path, &moved))
        .unwrap();
    program.build("cc -O0");
    let (unnamed, warnings) = stacks(&core, &Options::new());
    assert!(unnamed[0].starts_with(':') && warnings.contains("build id"), "{unnamed:?} {warnings}");
    assert_eq!(stacks(&core.with_executable(moved), &Options::new()).0, [CRASHED]);
}

#[test]
#[ignore = "needs qemu-user, and gcc for each of these targets"]
fn qemu_gives_the_other_architectures() {
    for (target, flags, qemu) in [
        ("aarch64-linux-gnu", "-mbranch-protection=standard", "qemu-aarch64 -cpu max"),
        ("arm-linux-gnueabihf", "-mthumb", "qemu-arm"),
        ("i686-linux-gnu", "-fpie", "qemu-i386"),
    ] {
        let program = Program::built_by(&format!("{target}-gcc {flags}"));
        let core =
            Core::open(by_crash(&program, &format!("{qemu} -L /usr/{target}"), "qemu_")).unwrap();
        let options = Options::new().with_sysroot(format!("/usr/{target}"));
        let (found, warnings) = stacks(&core, &options);
        // qemu keeps its signal trampoline in a page of its own.
        let found = found[0].replace("[no module] ", "");
        assert_eq!((&*found, &*warnings, core.signal()), (CRASHED, "", Some(11)), "{target}");
    }
}

#[test]
#[ignore = "needs gcc for i686-linux-gnu, and kernel.core_pattern to be `core`"]
#[cfg(target_arch = "x86_64")]
fn the_kernel_gives_an_i686_process() {
    let program = Program::built_by("i686-linux-gnu-gcc -static");
    let core = Core::open(by_crash(&program, "", "core")).unwrap();
    let (found, warnings) = stacks(&core, &Options::new());
    assert!(found[0].starts_with("crash ") && found[0].ends_with(" _start: complete"), "{found:?}");
    assert!(
        found[0].contains(" raise_signal main ") && warnings.is_empty(),
        "{found:?} {warnings}"
    );
}

#[test]
fn other_files_are_refused_with_the_reason() {
    let reason = |bytes: Vec<u8>| match Core::from_bytes(bytes) {
        Err(Error::BadCore(reason)) => reason,
        other => panic!("{other:?}"),
    };
    let program = fs::read(std::env::current_exe().unwrap()).unwrap();
    assert_eq!(reason(program[..40].into()), "its headers are damaged or cut short");
    assert_eq!(reason(program), "it is a program or a library");
    assert_eq!([reason(vec![]), reason(b"hello".into())], ["it is empty", "it is no ELF file"]);
    assert!(reason(vec![0x28, 0xb5, 0x2f, 0xfd]).contains("compressed"));
}
