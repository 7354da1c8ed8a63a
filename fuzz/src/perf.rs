//! The files that perf and JIT compilers write.

use std::io::Cursor;

use unwind_core::{Arch, CodeMap, Frame, for_architecture};
use unwind_perf::{JitSymbols, Options, Recording};
use unwind_process::Workspace;

/// The only place where a recording's files are looked for. The seeds put their programs there.
pub const SYSROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/sysroot");
/// Where the seeds' generated code lies.
pub const JIT_START: u64 = 0x1_0000;

/// Reads the input as a file and as a pipe.
pub fn perf_data(input: &[u8]) {
    let as_file = Recording::from_bytes(input.to_vec());
    let as_pipe = Recording::from_reader(Cursor::new(input.to_vec()));
    for recording in [as_file, as_pipe].into_iter().flatten() {
        for_architecture!(recording.architecture(), A => unwind_all::<A>(recording));
    }
}

fn unwind_all<A: Arch>(recording: Recording) {
    let options = Options::new().with_sysroot(SYSROOT).with_build_id_cache(SYSROOT);
    let Ok(mut samples) = recording.samples::<A>(&options) else { return };
    let (mut workspace, mut buffer) = (Workspace::<A>::inline(), [Frame::default(); 64]);
    while let Ok(Some(sample)) = samples.next_sample() {
        let is_code = |address| sample.address_space().code_at(address).is_some();
        let (frames, _) = sample.unwind(&mut workspace, &mut buffer);
        for frame in frames.iter().skip(1).filter(|_| !sample.stack().is_empty()) {
            assert!(is_code(frame.lookup_address()) || is_code(frame.address()), "{frame:?}");
        }
        sample.kernel_frames().for_each(|frame| _ = frame.symbol());
    }
    while let Some(warning) = samples.next_warning() {
        assert!(!warning.to_string().is_empty());
    }
}

pub fn perf_map(input: &[u8]) {
    check_symbols(&JitSymbols::from_perf_map(input));
}

pub fn jitdump(input: &[u8]) {
    for time in [5, u64::MAX] {
        if let Ok(symbols) = JitSymbols::from_jitdump(input, time) {
            check_symbols(&symbols);
        }
    }
}

fn check_symbols(symbols: &JitSymbols) {
    for address in (JIT_START..JIT_START + 0x400).step_by(24).chain([0, u64::MAX - 1, u64::MAX]) {
        if let Some(symbol) = symbols.find(address) {
            let range = symbol.range();
            assert!(range.contains(&address));
            assert!(symbol.code().is_none_or(|code| code.len() as u64 <= range.end - range.start));
        }
    }
}
