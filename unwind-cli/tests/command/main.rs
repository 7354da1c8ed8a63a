//! Runs the `unwind` binary as a user would.

#[allow(dead_code)]
#[path = "../../../unwind-perf/tests/reading/builder.rs"]
mod builder;
mod built;
#[cfg(target_os = "linux")]
mod recorded;
mod test_dir;
