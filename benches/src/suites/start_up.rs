//! From nothing to a first stack, each time in a new process.
//!
//! That covers opening the files, making the cache, and every page fault on the way.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{fs, iter};

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use unwind_core::{Arch, FileAddress, Registers, RowKind, X86_64};
use unwind_process::Module;

use crate::harness::Harness;
use crate::peers::{Library, OUR_REPLAYER, replayers};
use crate::recordings::Sample;

/// The environment variable that tells a child what to time. Its lines hold the unwinder's name,
/// the address and size of each frame, and then one library each.
const PLAN: &str = "UNWIND_BENCH_START_UP";
const DEPTH: usize = 32;
const MODULES: usize = 1000;

pub(crate) fn run(harness: &mut Harness) {
    let works = [
        ("start-up with librustc_driver", rustc_driver as fn() -> _),
        ("start-up with 1,000 modules", system_libraries),
    ];
    for (work, paths) in works {
        let plan = LazyCell::new(|| plan(&paths()));
        for (peer, _) in replayers() {
            let (sides, mut touched) = ([OUR_REPLAYER.0, peer], [0_usize; 2]);
            let pass = |side: usize| {
                let mut child = Command::new(std::env::current_exe().unwrap());
                let output =
                    child.env(PLAN, format!("{}\n{}", sides[side], *plan)).output().unwrap();
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                let (time, kibibytes) =
                    str::from_utf8(&output.stdout).unwrap().split_once(' ').unwrap();
                touched[side] = kibibytes.parse().unwrap();
                time.parse().unwrap()
            };
            if let Some([ours, theirs]) = harness.compare(work, sides, pass) {
                let note = format!("touched {} KiB, theirs {} KiB", touched[0], touched[1]);
                harness.table.row(work, ours).beside(peer, theirs).note(note);
            }
        }
    }
}

/// If this process was started to time one start-up, does that and returns `true`.
pub(crate) fn serve_as_child() -> bool {
    let Ok(plan) = std::env::var(PLAN) else { return false };
    let mut lines = plan.lines();
    let who = lines.next().unwrap();
    let (_, new) = replayers().chain([OUR_REPLAYER]).find(|(name, _)| *name == who).unwrap();
    let numbers: Vec<u64> =
        lines.next().unwrap().split(' ').map(|word| word.parse().unwrap()).collect();
    let libraries: Vec<Library> =
        lines.enumerate().map(|(index, path)| (path.into(), bias(index))).collect();
    let sample = sample(numbers.as_chunks().0);

    let (before, start) = (touched_kibibytes(), Instant::now());
    let mut replayer = new(&libraries);
    assert_eq!(replayer.unwind(&sample), DEPTH);
    let time = start.elapsed().as_nanos();
    print!("{time} {}", touched_kibibytes() - before);
    std::mem::forget(replayer);
    true
}

/// The memory that this process has written to, on the heap and on the stack.
fn touched_kibibytes() -> usize {
    let text = fs::read_to_string("/proc/self/smaps_rollup").unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix("Anonymous:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

fn bias(index: usize) -> u64 {
    (index as u64 + 1) << 32
}

/// A stack of frames that are empty but for their return addresses.
fn sample(frames: &[[u64; 2]]) -> Sample<X86_64> {
    let with_return_address = |(&[_, size], &[caller, _]): (&[u64; 2], &[u64; 2])| {
        iter::repeat_n(0, size as usize - 8).chain(caller.to_le_bytes())
    };
    let stack = frames.iter().zip(&frames[1..]).flat_map(with_return_address).collect();
    Sample { registers: Registers::new(frames[0][0], 0x7000), stack }
}

/// Spreads the frames evenly over the libraries, or over the functions of a single one.
fn plan(paths: &[PathBuf]) -> String {
    let mut frames = Vec::new();
    let parts = DEPTH.div_ceil(paths.len());
    for (index, path) in paths.iter().enumerate().step_by((paths.len() / (2 * DEPTH)).max(1)) {
        let calls = calls(path, bias(index));
        frames.extend(calls.iter().step_by((calls.len() / parts).max(1)).take(parts));
    }
    let frames =
        frames[..DEPTH].iter().map(|&[address, size]: &[u64; 2]| format!("{address} {size}"));
    let paths: Vec<_> = paths.iter().map(|path| path.to_str().unwrap()).collect();
    format!("{}\n{}", frames.collect::<Vec<_>>().join(" "), paths.join("\n"))
}

/// For exported functions, in order: the return address of a call, and the size of the frame there.
fn calls(path: &Path, bias: u64) -> Vec<[u64; 2]> {
    const CALL: u8 = 0xe8;
    let module = Module::open(path).unwrap();
    let file = ElfFile64::<LittleEndian>::parse(module.bytes().unwrap()).unwrap();
    let first_call = |symbol: ElfSymbol64<'_, '_, LittleEndian>| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let code = section.data_range(symbol.address(), symbol.size()).ok()??;
        let after = symbol.address() + code.iter().position(|&byte| byte == CALL)? as u64 + 5;
        let size = |address| {
            module.unwind_entry_at(FileAddress::new(address))?;
            let RowKind::Rule(rule) = module.row_at(FileAddress::new(address))?.kind() else {
                return None;
            };
            (rule.caller_sp().0 == X86_64::SP).then_some(rule.caller_sp().1 as u64)
        };
        // The first frame is looked up at its own address, and the others one byte before.
        let size = size(after - 1).filter(|&before| before > 8 && size(after) == Some(before))?;
        Some([bias + after, size])
    };
    let mut calls: Vec<_> = file.dynamic_symbols().filter_map(first_call).collect();
    calls.sort_unstable();
    calls
}

fn rustc_driver() -> Vec<PathBuf> {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let directory = Path::new(str::from_utf8(&sysroot).unwrap().trim()).join("lib");
    libraries_in(&directory, "librustc_driver").into_iter().take(1).collect()
}

/// The libraries in the C library's directory, repeated if there are too few.
fn system_libraries() -> Vec<PathBuf> {
    let space = unwind_sampler::address_space();
    let libc = space.mapping_at(libc::getpid as *const () as u64).unwrap().module().path();
    libraries_in(libc.parent().unwrap(), "lib").into_iter().cycle().take(MODULES).collect()
}

fn libraries_in(directory: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let mut paths: Vec<_> = entries
        .filter(|entry| {
            entry
                .file_name()
                .to_str()
                .is_some_and(|name| name.starts_with(prefix) && name.contains(".so"))
        })
        .map(|entry| entry.path())
        .filter(|path| !path.is_symlink() && Module::open(path).is_ok())
        .collect();
    paths.sort();
    paths
}
