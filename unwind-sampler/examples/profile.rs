//! Profiles a small workload: native code, labels, an interpreter and generated code, on three
//! threads. It prints the hottest stacks and writes a flame graph.

#[path = "support/codegen.rs"]
mod codegen;

use std::collections::BTreeMap;
use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{fs, thread};

use codegen::{Function, Style};
use unwind_sampler::stack_merge::{self, Label, Tier, stack_marker};
use unwind_sampler::unwind_profile::{Format, Profile};
use unwind_sampler::{JitRange, Options, Recording, Sampler, label, register_jit};

fn main() -> Result<(), Box<dyn Error>> {
    println!("Sampling three threads for 3 seconds...");
    let sampler = Sampler::start(Options::new())?;
    run_workload(Duration::from_secs(3))?;
    let recording = sampler.stop();

    let profile = recording.to_profile("unwind-sampler example");
    print_summary(&recording, &profile);
    fs::create_dir_all("target")?;
    println!();
    for (format, path, how) in [
        (Format::Svg, "target/profile.svg", "a flame graph: open it in a browser"),
        (Format::Firefox, "target/profile.json.gz", "load it at https://profiler.firefox.com"),
        (Format::Folded, "target/profile.folded", "text for inferno, speedscope or grep"),
    ] {
        profile.save(format, path).map_err(|error| format!("cannot write {path}: {error}"))?;
        println!("Wrote {path:<23} {how}");
    }
    Ok(())
}

fn print_summary(recording: &Recording, profile: &Profile) {
    let samples = recording.samples();
    let complete = samples.iter().filter(|sample| sample.stack().stop().is_complete()).count();
    println!(
        "{} samples at {:.0} Hz of CPU time; {:.2}% reached their root; {} lost",
        samples.len(),
        recording.achieved_frequency(),
        100.0 * complete as f64 / samples.len().max(1) as f64,
        recording.losses().samples(),
    );

    // The files have every frame. Here, the standard library's would hide the story.
    let is_library = |name: &str| {
        let path = name.trim_start_matches(['<', '&', '[']);
        ["std::", "core::", "alloc::"].iter().any(|prefix| path.starts_with(prefix))
    };
    let mut stacks = BTreeMap::<_, u64>::new();
    for stack in profile.hottest_stacks() {
        let ours = stack.names().iter().skip_while(|name| !name.starts_with("profile::job::"));
        let names: Vec<_> = ours.filter(|name| !is_library(name)).copied().collect();
        *stacks.entry((stack.thread_name(), names)).or_default() += stack.weight();
    }
    let mut stacks: Vec<_> = stacks.into_iter().collect();
    stacks.sort_by_key(|&(_, weight)| std::cmp::Reverse(weight));
    println!("\nHottest stacks, without the standard library's frames:");
    for ((thread, names), weight) in stacks.iter().take(6) {
        println!(
            "\n{:5.1}%  thread {thread}",
            100.0 * *weight as f64 / profile.total_weight() as f64
        );
        for (depth, name) in names.iter().enumerate() {
            println!("        {:depth$}{name}", "");
        }
    }
}

fn run_workload(duration: Duration) -> std::io::Result<()> {
    let end = Instant::now() + duration;
    let jobs: [(&str, fn()); 3] =
        [("database", job::answer_queries), ("renderer", job::draw), ("scripts", job::run_script)];
    thread::scope(|scope| {
        for (name, job) in jobs {
            thread::Builder::new().name(name.into()).spawn_scoped(scope, move || {
                while Instant::now() < end {
                    black_box(job)();
                }
            })?;
        }
        Ok(())
    })
}

mod job {
    use super::*;

    pub(super) fn answer_queries() {
        for (sql, rows) in [("SELECT * FROM orders", 60_000), ("SELECT * FROM users", 20_000)] {
            label!("query", category: "database", text: sql);
            black_box(sort_rows(scan_table(rows)));
        }
    }

    pub(super) fn draw() {
        label!("frame", category: "graphics");
        let pixels = (0..120 * 80).map(|at| shade(f64::from(at % 120), f64::from(at / 120)));
        black_box(pixels.sum::<u32>());
    }

    pub(super) fn run_script() {
        label!("script", category: "scripts", text: "report.toy");
        interpret(&MAIN);
    }
}

#[inline(never)]
fn scan_table(rows: u64) -> Vec<u64> {
    (0..rows)
        .map(|row| row.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17) % 1_000_003)
        .collect()
}

#[inline(never)]
fn sort_rows(mut rows: Vec<u64>) -> Vec<u64> {
    rows.sort_unstable();
    rows
}

/// One pixel of the Mandelbrot set.
#[inline(never)]
fn shade(column: f64, row: f64) -> u32 {
    let (mut x, mut y, mut steps) = (0.0f64, 0.0f64, 0);
    while x * x + y * y < 4.0 && steps < 200 {
        (x, y) = (x * x - y * y + column / 40.0 - 2.0, 2.0 * x * y + row / 40.0 - 1.0);
        steps += 1;
    }
    steps
}

/// A function of the toy language.
struct Script {
    name: &'static str,
    lines: &'static [Statement],
}

enum Statement {
    Call(&'static Script),
    CallNative(usize),
    /// A loop that is hot enough to be compiled.
    HotLoop(usize),
}

static MAIN: Script =
    Script { name: "toy:main", lines: &[Statement::Call(&LOAD), Statement::Call(&SUMMARIZE)] };
static LOAD: Script = Script { name: "toy:load", lines: &[Statement::CallNative(200_000)] };
static SUMMARIZE: Script = Script { name: "toy:summarize", lines: &[Statement::HotLoop(900_000)] };

#[inline(never)]
fn interpret(script: &Script) {
    stack_marker!();
    let frame = stack_merge::current().push(Label::interpreted(script.name, 1));
    for (line, statement) in (1..).zip(script.lines) {
        frame.set_line(line);
        match *statement {
            Statement::Call(callee) => interpret(callee),
            Statement::CallNative(bytes) => _ = black_box(checksum(bytes)),
            Statement::HotLoop(count) => _ = black_box(compiled_loop().call(count, checksum)),
        }
    }
}

/// Generates machine code on first use, and tells the sampler of it.
fn compiled_loop() -> &'static Function {
    static COMPILED: std::sync::OnceLock<Function> = std::sync::OnceLock::new();
    COMPILED.get_or_init(|| {
        let function = Function::compile(Style::Bare);
        let range = JitRange::new(function.range(), "jit:summarize_loop");
        register_jit(range.with_tier(Tier::Optimized).with_bytes(function.code));
        function
    })
}

/// A native built-in, which both the interpreter and the generated code call.
#[inline(never)]
extern "C" fn checksum(bytes: usize) -> usize {
    (0..bytes / 2).fold(17, |sum: usize, byte| (sum ^ byte).wrapping_mul(31).rotate_left(3))
}
