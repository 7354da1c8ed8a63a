//! Times this toolkit beside other unwinders, and ends with a table of ratios.
//!
//! `cargo bench -p unwind-benches [-- FILTER]`; `docs/performance.md` gives the method.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("the benchmarks need Linux on x86-64");

mod allocator;
mod clock;
mod guests;
mod harness;
mod peers;
mod recordings;
mod suites;
mod table;

use suites::{
    cached_steps, drop_in, frame_pointers, jit, labels, live, methods, other_systems, recorded,
    signal, slowest_handler, start_up, tool,
};

fn main() {
    if start_up::serve_as_child() {
        return;
    }
    let mut harness = harness::Harness::from_args();
    // A child's peak memory starts at its parent's, so this runs while the process is still small.
    tool::run(&mut harness);
    recorded::run(&mut harness);
    other_systems::run(&mut harness);
    methods::run(&mut harness);
    cached_steps::run(&mut harness);
    live::run(&mut harness);
    drop_in::run(&mut harness);
    frame_pointers::run(&mut harness);
    signal::run(&mut harness);
    slowest_handler::run(&mut harness);
    labels::run(&mut harness);
    jit::run(&mut harness);
    start_up::run(&mut harness);
    println!("{}", harness.table);
}
