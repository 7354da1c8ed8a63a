//! Debian's profilers, unchanged: once with libunwind, and once with our library preloaded.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use crate::build::{Folder, compat, output_of};

/// A weight for each stack, whose frames are youngest first and do not depend on load addresses.
type Stacks = BTreeMap<Vec<String>, u64>;

/// One run of a profiler.
struct Run<'a> {
    folder: &'a Folder,
    program: &'a [&'a str],
    /// Our library, or nothing.
    preload: &'a str,
}

impl Run<'_> {
    fn profile(&self, launcher: &[&str], profiler: &str, variables: &[(&str, &str)]) {
        let mut command = Command::new("timeout");
        command.current_dir(self.folder.path("")).args(["--signal=KILL", "200", "env"]);
        command.arg(format!("LD_PRELOAD={} {profiler}", self.preload));
        command.args(variables.iter().map(|(name, value)| format!("{name}={value}")));
        command.args(["PYTHONHASHSEED=0", "LD_DEBUG=bindings", "LD_DEBUG_OUTPUT=bindings"]);
        assert!(output_of(command.args(launcher).args(self.program)).contains("passed\n"));
        self.assert_who_unwound();
    }

    /// Equal stacks would prove nothing if the profiler had used another unwinder in both runs.
    fn assert_who_unwound(&self) {
        let library =
            if self.preload.is_empty() { "libunwind.so.8" } else { "libunwind_compat.so" };
        let mut calls = Vec::new();
        for entry in fs::read_dir(self.folder.path("")).unwrap().map(Result::unwrap) {
            if entry.file_name().to_string_lossy().starts_with("bindings") {
                let text = fs::read_to_string(entry.path()).unwrap();
                let walks =
                    |line: &&str| line.contains("`unw_backtrace'") || line.contains("_step'");
                let lines = text.lines().filter(walks).filter_map(|line| line.split_once(" to "));
                let outside = lines.filter(|(user, _)| !user.contains("libunwind"));
                calls.extend(outside.map(|(_, provider)| provider.contains(library)));
                fs::remove_file(entry.path()).unwrap();
            }
        }
        assert!(!calls.is_empty() && !calls.contains(&false), "{library} was not used");
    }

    fn take(&self, name: &str) -> Vec<u8> {
        let bytes = fs::read(self.folder.path(name)).unwrap();
        fs::remove_file(self.folder.path(name)).unwrap();
        bytes
    }
}

fn heaptrack(run: &Run<'_>) -> Stacks {
    run.profile(&["heaptrack", "-o", "recording"], "", &[]);
    let paths = ["recording.zst", "recording.gz"].map(|name| run.folder.path(name));
    let mut print = Command::new("heaptrack_print");
    print.arg(paths.iter().find(|path| path.exists()).unwrap());
    output_of(print.args(["-p0", "-a0", "-T0", "-F"]).arg(run.folder.path("folded")));
    let mut stacks = Stacks::new();
    for line in String::from_utf8(run.take("folded")).unwrap().lines() {
        let (frames, count) = line.rsplit_once("; ").unwrap();
        // A frame without a name is an address, of which only the place in its page is stable.
        let stable = |frame: &str| match frame.strip_prefix("0x") {
            Some(rest) => format!("{:x}", hex(rest.split(' ').next().unwrap()) % 4096),
            None => frame.to_owned(),
        };
        *stacks.entry(frames.rsplit(';').map(stable).collect()).or_default() +=
            count.parse::<u64>().unwrap();
    }
    stacks
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

/// Gives each address as a file and an offset, by the memory map that ends a profile of gperftools.
fn locate(samples: Vec<(Vec<u64>, u64)>, maps: &str) -> Stacks {
    let mappings = maps.lines().filter_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let (start, end) = fields.first()?.split_once('-')?;
        Some((hex(start)..hex(end), hex(fields[2]), *fields.get(5)?))
    });
    let mappings: Vec<_> = mappings.collect();
    let place = |address: u64| {
        let found = mappings.iter().find(|(range, ..)| range.contains(&address));
        found.map_or("?".into(), |(range, offset, path)| {
            format!("{path}+{:x}", address - range.start + offset)
        })
    };
    let mut stacks = Stacks::new();
    for (addresses, weight) in samples {
        *stacks.entry(addresses.into_iter().map(place).collect()).or_default() += weight;
    }
    stacks
}

fn gperftools_heap(run: &Run<'_>) -> Stacks {
    run.profile(&[], "libtcmalloc.so.4", &[("HEAPPROFILE", "profile")]);
    let text = String::from_utf8(run.take("profile.0001.heap")).unwrap();
    let (rows, maps) = text.split_once("MAPPED_LIBRARIES:").unwrap();
    // A row is `live: bytes [allocations: bytes] @ addresses`.
    let samples = rows.lines().skip(1).filter_map(|row| {
        let (counts, addresses) = row.split_once('@')?;
        let allocations = counts.split(['[', ':']).nth(2)?.trim().parse().unwrap();
        Some((addresses.split_whitespace().map(hex).collect(), allocations))
    });
    locate(samples.collect(), maps)
}

fn gperftools_cpu(run: &Run<'_>) -> Stacks {
    let variables = [("CPUPROFILE", "profile"), ("CPUPROFILE_FREQUENCY", "1000")];
    run.profile(&[], "libprofiler.so.0", &variables);
    let bytes = run.take("profile");
    let (mut rest, mut samples) = (&bytes[..], Vec::new());
    let mut word = || u64::from_ne_bytes(rest.split_off(..8).unwrap().try_into().unwrap());
    // A record is a count, a depth and that many addresses. The first and the last have no count.
    while samples.len() < 2 || !matches!(samples.last(), Some((_, 0))) {
        let (count, depth) = (word(), word());
        samples.push(((0..depth).map(|_| word()).collect(), count));
    }
    samples.retain(|(_, count)| *count > 0);
    locate(samples, &String::from_utf8_lossy(rest))
}

/// Gives `check` libunwind's stacks and ours, for each of the two programs.
fn compare(profiler: fn(&Run<'_>) -> Stacks, check: fn(&Stacks, &Stacks)) {
    let folder = Folder::new();
    folder.build("workload.cc", "workload", &[]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compat/programs/workload.py");
    for program in [&["./workload"][..], &["/usr/bin/python3", "-B", script]] {
        let [theirs, ours] =
            ["", &compat()].map(|preload| profiler(&Run { folder: &folder, program, preload }));
        println!("{program:?}: {} stacks with libunwind, {} with ours", theirs.len(), ours.len());
        check(&theirs, &ours);
    }
}

fn total<'a>(stacks: impl IntoIterator<Item = (&'a Vec<String>, &'a u64)>) -> u64 {
    stacks.into_iter().map(|(_, weight)| weight).sum()
}

/// Each of libunwind's stacks is one of ours, or the start of one.
fn same_allocations(theirs: &Stacks, ours: &Stacks) {
    let is_ours = |stack: &Vec<String>| {
        ours.range(stack.clone()..).next().is_some_and(|(next, _)| next.starts_with(stack))
    };
    let missing: Vec<_> = theirs.iter().filter(|(stack, _)| !is_ours(stack)).collect();
    assert!(total(theirs) > 4000 && theirs.len() > 100);
    assert!(missing.is_empty(), "{} are missing, such as {:#?}", missing.len(), missing.first());
    assert!(total(ours).abs_diff(total(theirs)) < total(theirs) / 1000);
}

/// No two runs have the same samples, so this compares where their stacks end.
fn same_roots(theirs: &Stacks, ours: &Stacks) {
    let oldest =
        |stack: &[String], count| stack[1..].iter().rev().take(count).cloned().collect::<Vec<_>>();
    let weight_of = |stacks: &Stacks, end: &[String]| {
        total(stacks.iter().filter(|(stack, _)| oldest(stack, end.len()) == end))
    };
    assert!(total(theirs) > 30 && total(ours) > 30);
    for end in theirs.keys().map(|stack| oldest(stack, 4)) {
        let is_common = weight_of(theirs, &end) * 4 > total(theirs);
        assert!(!is_common || weight_of(ours, &end) > 0, "none of ours ends with {end:#?}");
    }
    // gperftools walks once as it starts, and takes no stack for a sample that interrupts that.
    assert!(total(ours.iter().filter(|(stack, _)| stack.len() == 1)) <= 5);
    // Stacks start in the program, in the C library for a thread, or in the loader.
    for stack in ours.keys().filter(|stack| stack.len() > 1) {
        let root = stack.last().unwrap();
        let is_root = |other: &Vec<String>| other.last() == Some(root);
        assert!(theirs.keys().any(is_root) || root.contains("/ld-linux"), "{stack:#?}");
    }
}

#[test]
#[ignore = "needs heaptrack, python3 and a C++ compiler"]
fn heaptrack_gives_the_same_stacks() {
    compare(heaptrack, same_allocations);
}

#[test]
#[ignore = "needs gperftools, python3 and a C++ compiler"]
fn the_heap_profiler_of_gperftools_gives_the_same_stacks() {
    compare(gperftools_heap, same_allocations);
}

#[test]
#[ignore = "needs gperftools, python3 and a C++ compiler"]
fn the_cpu_profiler_of_gperftools_gives_whole_stacks() {
    compare(gperftools_cpu, same_roots);
}
