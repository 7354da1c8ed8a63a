//! Runs the `unwind` binary as a user would.

#[allow(dead_code)]
#[path = "../../../unwind-perf/tests/reading/builder.rs"]
mod builder;
mod built;
#[cfg(target_os = "linux")]
mod built_with_binaries;
mod choosing;
#[cfg(all(target_os = "linux", feature = "debuginfod"))]
mod debuginfod;
#[allow(dead_code)]
#[path = "../../../unwind-perf/tests/reading/events_builder.rs"]
mod events_builder;
#[cfg(target_os = "linux")]
mod recorded;
#[cfg(target_os = "linux")]
mod remote;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod runtimes;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod tables;
mod test_dir;
