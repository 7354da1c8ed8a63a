//! The recorder, the file format, the contract check, and the default chain under all three.

#[cfg(target_os = "linux")]
mod accuracy;
#[cfg(target_os = "linux")]
#[path = "../../examples/accuracy/cases.rs"]
mod cases;
mod contract;
mod format;
mod guests;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod recorder;
mod released_files;
#[cfg(target_os = "linux")]
mod rows;

use unwind_truth::{CountingAllocator, Recording};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn committed_bytes(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/recordings/{name}.truth", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn committed(name: &str) -> Recording {
    Recording::from_bytes(&committed_bytes(name)).unwrap()
}
