//! Tests on this process's live stacks. Each case runs on the main thread of a process of its own.
//!
//! Arguments that are not flags select the cases whose names hold them. `--no-fork` runs them
//! in this very process.

#![allow(clippy::undocumented_unsafe_blocks, reason = "these call C as its manual says")]

mod allocator;
mod assembly;
#[path = "../../examples/support/codegen.rs"]
mod codegen;
mod cost;
mod fork_handlers;
mod forks;
#[path = "../../examples/support/frame_sizes.rs"]
mod frame_sizes;
mod host;
mod jit;
#[cfg(not(target_env = "musl"))]
mod libraries;
mod sampling;
mod soak_workload;
mod stacks;
mod support;
mod walks;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use support::Failure;

type Case = (&'static str, fn());

/// How often a case is run if it keeps ending in [`support::retry_unless`]. Any other failure is final.
const ATTEMPTS: usize = 4;

macro_rules! cases {
    ($($(#[$only:meta])* $case:path),* $(,)?) => {
        pub(crate) const CASES: &[crate::Case] =
            &[$($(#[$only])* (concat!(module_path!(), "::", stringify!($case)), $case)),*];
    };
}
pub(crate) use cases;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let filters: Vec<_> = arguments.iter().filter(|argument| !argument.starts_with('-')).collect();
    let groups = [
        walks::CASES,
        sampling::CASES,
        stacks::CASES,
        cost::CASES,
        host::CASES,
        forks::CASES,
        jit::CASES,
        #[cfg(not(target_env = "musl"))]
        libraries::CASES,
    ];
    let is_selected = |(name, _): &Case| {
        !has("--ignored") && (filters.is_empty() || filters.iter().any(|&f| name.contains(f)))
    };
    let cases: Vec<_> = groups.concat().into_iter().filter(is_selected).collect();
    if has("--list") {
        cases.iter().for_each(|(name, _)| println!("{name}: test"));
        return ExitCode::SUCCESS;
    }
    if has("--no-fork") {
        cases.iter().for_each(|(_, case)| case());
        return ExitCode::SUCCESS;
    }
    let failed = cases.iter().filter(|case| !passes(case)).count();
    println!("\n{} passed; {failed} failed", cases.len() - failed);
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn passes(case: &Case) -> bool {
    let mut outcomes = (0..ATTEMPTS).map(|_| attempt(case));
    outcomes.find(|outcome| *outcome != Err(Failure::Shortfall)) == Some(Ok(()))
}

fn attempt(&(name, case): &Case) -> Result<(), Failure> {
    let began = Instant::now();
    // In a group of its own, whatever a case leaves behind can be ended with it.
    let child = support::fork(|| {
        unsafe { libc::setpgid(0, 0) };
        case();
    });
    let limit = if std::env::var_os("SOAK_SAMPLES").is_some() { 3600 } else { 120 };
    let outcome = support::wait(child, Duration::from_secs(limit));
    unsafe { libc::kill(-child, libc::SIGKILL) };
    let text = outcome.map_or_else(|how| format!("FAILED ({how:?})"), |()| "ok".into());
    println!("test {name} ... {text} in {:.1?}", began.elapsed());
    outcome
}
