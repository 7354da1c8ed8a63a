//! Programs of other runtimes, each with a known chain of calls.
//!
//! They need `--release`: an unoptimised recorder reads generated code long after the sample.
//! With `--nocapture`, the tests print the figures of `docs/runtimes.md`.

mod fibers;
mod generated;
mod go;
mod samples;

use crate::test_dir::TestDir;

/// A directory with copies of these files of `programs/`.
fn with_programs(names: &[&str]) -> TestDir {
    let dir = TestDir::new();
    for name in names {
        let source =
            format!("{}/tests/command/runtimes/programs/{name}", env!("CARGO_MANIFEST_DIR"));
        dir.write(name, std::fs::read(source).unwrap());
    }
    dir
}
