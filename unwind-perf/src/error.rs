//! What ends the reading of a recording, and what only spoils part of it.

use std::io;
use std::path::PathBuf;

use unwind_core::Architecture;
use unwind_process::LoadError;

/// Why a recording cannot be read. Each message says what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file or pipe is missing or cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// There is not a single byte.
    #[error("it is empty; check that `perf record` ran without an error")]
    Empty,
    /// It does not start as a perf.data does.
    #[error("not a perf.data file; make one with `perf record --call-graph dwarf -- COMMAND`")]
    NotPerfData,
    /// The header, without which no record can be read, is damaged.
    #[error("its header is damaged ({0}); copy the file again, or record again")]
    #[non_exhaustive]
    Header(&'static str),
    /// No event has stacks.
    #[error("recorded without call graphs; record again with `perf record --call-graph dwarf`")]
    NoCallGraphs,
    /// The stacks are the processor's branch records.
    #[error("recorded with `--call-graph lbr`, which is not supported; use `--call-graph dwarf`")]
    BranchRecords,
    /// It comes from the named kind of machine.
    #[error(
        "recorded on {0}, but only little-endian x86, ARM and RISC-V can be unwound; \
         use `perf script` for this recording"
    )]
    UnsupportedArchitecture(String),
    /// [`Recording::samples`](crate::Recording::samples) or
    /// [`LiveSamples::new`](crate::LiveSamples::new) was given the wrong type.
    #[error("recorded on {0}, which is not the architecture that its samples were asked for in")]
    WrongArchitecture(Architecture),
    /// It was made with `-z`, and the `zstd` feature is off.
    #[error("it is compressed, and this build lacks the `zstd` feature; record without `-z`")]
    Compressed,
    /// A file that should be a jitdump is not one that can be read.
    #[error("not a usable jitdump: {0}")]
    #[non_exhaustive]
    JitDump(&'static str),
    /// [`LiveSamples`](crate::LiveSamples) was given a damaged event or record.
    #[error("not a usable event or record: {0}")]
    #[non_exhaustive]
    LiveInput(&'static str),
}

/// Something that is missing from a recording's stacks or names. Each is reported once.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// The end of the recording is missing.
    #[error("the recording is cut short; every whole sample is used")]
    CutShort,
    /// perf never wrote the final header.
    #[error(
        "perf did not finish this recording (it was killed, or is still running); every whole \
         sample is used, but binaries cannot be checked against build ids"
    )]
    Unfinished,
    /// Reading ended at a record that makes no sense.
    #[error("the recording is corrupt at byte {offset} ({cause}); the samples before it are used")]
    #[non_exhaustive]
    Corrupt {
        /// Where the record starts in the file.
        offset: u64,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// Some records did not fit their own layout.
    #[error("{records} malformed records were skipped")]
    #[non_exhaustive]
    Malformed {
        /// How many.
        records: u64,
    },
    /// The kernel dropped samples or other records.
    #[error(
        "{samples} samples were lost while recording; give perf a larger buffer (-m), a lower \
         frequency (-F) or a smaller stack copy"
    )]
    #[non_exhaustive]
    Lost {
        /// How many.
        samples: u64,
    },
    /// A stack ran into a binary that is missing or has changed.
    #[error(
        "{0}; its unwind tables and symbols are not used (restore the build that ran, at that \
         path or in a sysroot)"
    )]
    Binary(LoadError),
    /// A stack ran into a binary that is used, although it may not be the one that ran.
    #[error(
        "{}: {evidence}, and no build id can show that it is the file that ran; unless it is a \
         copy, its names and stacks are wrong (`perf record --buildid-mmap` records every id)",
        path.display()
    )]
    #[non_exhaustive]
    UncheckedBinary {
        /// The file that is used.
        path: PathBuf,
        /// Why it may be another.
        evidence: &'static str,
    },
    /// A stack ran into a binary whose end is missing.
    #[error(
        "{}: the file is cut short, so names and unwind tables may be missing; copy it again",
        path.display()
    )]
    #[non_exhaustive]
    BinaryCutShort {
        /// The file that is used.
        path: PathBuf,
    },
    /// Never given: processes of both word sizes are unwound.
    #[error(
        "some processes have another word size than the rest of the recording; their stacks hold \
         only the sampled instruction"
    )]
    OtherWordSize,
    /// No symbols were found for the kernel that ran.
    #[error(
        "kernel frames have no names: neither perf's build-id cache nor /proc/kallsyms has the \
         addresses of the kernel that ran (see kernel.kptr_restrict)"
    )]
    NoKernelSymbols,
    /// A perf map or jitdump is wholly or partly unusable.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    JitFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and what follows from that.
        problem: String,
    },
}
