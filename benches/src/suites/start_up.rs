//! From nothing to a first stack, each time in a new process.
//!
//! That covers opening the files, making the cache, and every page fault on the way.

use std::cell::LazyCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};
use unwind_core::{Method, Registers};
use unwind_process::{AddressSpace, Module};

use crate::allocator::peak_heap;
use crate::harness::Harness;
use crate::peers::{Library, OUR_REPLAYER, Ours, REPLAYERS, Replayer};
use crate::recordings::Sample;

/// The environment variable that tells a child what to time. Its lines hold the unwinder's name,
/// the stack's addresses, and then one library each.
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
        for &(peer, _) in REPLAYERS {
            let (sides, mut heap) = ([OUR_REPLAYER.0, peer], [0; 2]);
            let pass = |side: usize| {
                let mut child = Command::new(std::env::current_exe().unwrap());
                let output =
                    child.env(PLAN, format!("{}\n{}", sides[side], *plan)).output().unwrap();
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                let (time, bytes) =
                    str::from_utf8(&output.stdout).unwrap().split_once(' ').unwrap();
                heap[side] = bytes.parse::<usize>().unwrap() >> 10;
                time.parse().unwrap()
            };
            if let Some([ours, theirs]) = harness.compare(work, sides, pass) {
                let note = format!("heap {} KiB, theirs {} KiB", heap[0], heap[1]);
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
    let (_, new) = REPLAYERS.iter().chain([&OUR_REPLAYER]).find(|(name, _)| *name == who).unwrap();
    let addresses: Vec<u64> =
        lines.next().unwrap().split(' ').map(|word| word.parse().unwrap()).collect();
    let libraries: Vec<Library> =
        lines.enumerate().map(|(index, path)| (path.into(), bias(index))).collect();
    let sample = sample(&addresses);

    let start = Instant::now();
    let heap = peak_heap(|| {
        let mut replayer = new(&libraries);
        assert_eq!(replayer.unwind(&sample), DEPTH);
        std::mem::forget(replayer);
    });
    print!("{} {heap}", start.elapsed().as_nanos());
    true
}

fn bias(index: usize) -> u64 {
    (index as u64 + 1) << 32
}

/// A stack on which each function has just been entered. A return address is looked up one byte
/// earlier, so it is one more than the function's.
fn sample(functions: &[u64]) -> Sample<unwind_core::X86_64> {
    let stack = functions[1..].iter().flat_map(|start| (start + 1).to_le_bytes()).collect();
    Sample { registers: Registers::new(functions[0], 0x7000), stack }
}

/// Spreads the frames evenly over the libraries, or over the functions of a single one.
fn plan(paths: &[PathBuf]) -> String {
    let mut addresses = Vec::new();
    let parts = DEPTH.div_ceil(paths.len());
    for (index, path) in paths.iter().enumerate().step_by((paths.len() / (2 * DEPTH)).max(1)) {
        let functions = functions(path, bias(index));
        addresses.extend(functions.iter().step_by((functions.len() / parts).max(1)).take(parts));
    }
    let addresses: Vec<_> = addresses[..DEPTH].iter().map(u64::to_string).collect();
    let paths: Vec<_> = paths.iter().map(|path| path.to_str().unwrap()).collect();
    format!("{}\n{}", addresses.join(" "), paths.join("\n"))
}

/// The exported functions that have DWARF tables, in order.
fn functions(path: &Path, bias: u64) -> Vec<u64> {
    let module = Module::open(path).unwrap();
    let mut space = AddressSpace::new();
    space.add_module(&module, unwind_core::LoadBias::new(bias)).unwrap();
    let mut dwarf = Ours::new(&space, Some(Method::Dwarf));

    let file = ElfFile64::<LittleEndian>::parse(module.bytes().unwrap()).unwrap();
    let symbols =
        file.dynamic_symbols().filter(|s| s.kind() == SymbolKind::Text && s.is_definition());
    let mut starts: Vec<_> = symbols.map(|symbol| bias + symbol.address()).collect();
    starts.retain(|&start| dwarf.unwind(&sample(&[start, start])) == 2);
    starts.sort_unstable();
    starts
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
