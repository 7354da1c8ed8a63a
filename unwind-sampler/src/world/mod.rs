//! Everything that a walk needs to know of the process, and how that changes under running walks.

mod fingerprint;
mod finished;
mod libraries;
mod publish;
mod snapshot;
mod survey;

pub(crate) use self::fingerprint::Fingerprint;
pub(crate) use self::finished::{FinishedAnalysis, FrameKey};
pub(crate) use self::libraries::{LateLibrary, Libraries, Library, LibraryId, Source, overlap};
pub(crate) use self::publish::{current, sweep, update, update_if};
pub(crate) use self::snapshot::{Registration, WORLD, World};
pub(crate) use self::survey::{Change, Survey};
