//! The bodies of the fuzz targets. Each takes a fuzzer's bytes, and panics on a fault.

pub mod code;
pub mod core_file;
pub mod dwarf;
pub mod ehabi;
pub mod go;
pub mod guests;
pub mod merge;
pub mod perf;
pub mod recorded;
pub mod sframe;
pub mod whole_file;

use arbitrary::{Arbitrary, Unstructured};
use unwind_core::Arch;
use unwind_truth::{CountingAllocator, Scenario, Violation};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// How many bytes of an input choose the samples. The rest is a table, a file or code.
pub const HEAD: usize = 256;

fn split(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.len().min(HEAD))
}

fn scenario<A: Arch>(bytes: &[u8]) -> Scenario<A> {
    Scenario::arbitrary_take_rest(Unstructured::new(bytes)).expect("any bytes will do")
}

#[track_caller]
fn enforce(result: Result<(), Violation>) {
    if let Err(violation) = result {
        panic!("{violation}");
    }
}
