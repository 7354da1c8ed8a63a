//! A sampler's samples, and the files that are made of them.

use std::ffi::c_char;

use unwind_profile::Format;
use unwind_sampler::Recording;

use self::uwc_format::*;
use crate::boundary::argument::{self, choice, required, text};
use crate::boundary::growable::{self, Growable};
use crate::boundary::handle::{self, Handle};
use crate::boundary::{Error, UWC_ERROR_ARGUMENT, UWC_ERROR_FILE, call, uwc_status};

/// The samples of one stretch of time, with the libraries, labels and JIT names of their moments.
pub struct uwc_recording(pub(super) Recording);

impl Handle for uwc_recording {
    const TAG: [u8; 8] = *b"uwc reco";
}

/// What a recording holds, and what it lacks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_totals {
    size: usize,
    samples: u64,
    /// Those whose stop is `UWC_STOP_COMPLETE`.
    complete_samples: u64,
    /// Those that found no room, or were skipped to leave their thread its time.
    lost_samples: u64,
    /// Threads to which the system refused a timer.
    lost_threads: u64,
    /// How long the recording lasted.
    nanoseconds: u64,
}

// SAFETY: it starts with its size, and has only numbers.
unsafe impl Growable for uwc_totals {}

/// A kind of profile file.
#[repr(C)]
pub enum uwc_format {
    /// The one that the path's extension asks for.
    UWC_FORMAT_BY_NAME = 0,
    /// A line of text for each stack: ".folded", ".collapsed" or ".txt".
    UWC_FORMAT_FOLDED = 1,
    /// A flame graph: ".svg".
    UWC_FORMAT_SVG = 2,
    /// For the Firefox Profiler: ".json".
    UWC_FORMAT_FIREFOX = 3,
    /// ".pprof" or ".pb".
    UWC_FORMAT_PPROF = 4,
}

const FORMATS: [(u32, Option<Format>); 5] = [
    (UWC_FORMAT_BY_NAME as u32, None),
    (UWC_FORMAT_FOLDED as u32, Some(Format::Folded)),
    (UWC_FORMAT_SVG as u32, Some(Format::Svg)),
    (UWC_FORMAT_FIREFOX as u32, Some(Format::Firefox)),
    (UWC_FORMAT_PPROF as u32, Some(Format::Pprof)),
];

/// Counts the samples. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_recording_totals(
    recording: *const uwc_recording,
    totals: *mut uwc_totals,
) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| unsafe {
        let uwc_recording(recording) = handle::get(recording, "recording")?;
        let stops = recording.samples().iter().map(|sample| sample.stack().stop());
        let answer = uwc_totals {
            size: 0,
            samples: stops.len() as u64,
            complete_samples: stops.filter(|stop| stop.is_complete()).count() as u64,
            lost_samples: recording.losses().samples(),
            lost_threads: recording.losses().threads(),
            nanoseconds: recording.duration().as_nanos() as u64,
        };
        Ok(growable::write(totals, &answer, "totals")?)
    })
}

/// Names every frame, and writes a profile in a `uwc_format`, gzipped if `path` ends in ".gz". After an
/// error an older file is as it was. `title` may be null. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_recording_save(
    recording: *const uwc_recording,
    path: *const c_char,
    format: u32,
    title: *const c_char,
) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| unsafe {
        let uwc_recording(recording) = handle::get(recording, "recording")?;
        let path = required(argument::path(path), "path")?;
        let Some(format) = choice(format, &FORMATS, "format")?.or(Format::from_path(&path)) else {
            let advice = "end it in .folded, .svg, .json or .pprof, or give a format";
            return Err(Error::new(
                UWC_ERROR_ARGUMENT,
                format_args!("{}: {advice}", path.display()),
            ));
        };
        let profile = recording.to_profile(text(title).as_deref().unwrap_or("profile"));
        profile.save(format, &path).map_err(|error| {
            Error::new(UWC_ERROR_FILE, format_args!("cannot save {}: {error}", path.display()))
        })
    })
}

/// Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_recording_free(recording: *mut uwc_recording) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { handle::free(recording, "recording") }
}
