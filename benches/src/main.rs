//! Times this toolkit beside other unwinders, and ends with a table of ratios.
//!
//! `cargo bench -p unwind-benches [-- FILTER]`; `docs/performance.md` gives the method.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("the benchmarks need Linux on x86-64");

mod allocator;
mod clock;
mod harness;
mod peers;
mod recordings;
mod suites;
mod table;

use suites::{frame_pointers, jit, labels, live, methods, recorded, signal, start_up, tool};

fn main() {
    if start_up::serve_as_child() {
        return;
    }
    let mut bench = harness::Bench::from_args();
    // First, while this process is small: a child's peak memory starts at its parent's.
    tool::run(&mut bench);
    recorded::run(&mut bench);
    methods::run(&mut bench);
    live::run(&mut bench);
    frame_pointers::run(&mut bench);
    signal::run(&mut bench);
    labels::run(&mut bench);
    jit::run(&mut bench);
    start_up::run(&mut bench);
    println!("{}", bench.table);
}
