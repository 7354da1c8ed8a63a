//! A further place for files, which the user of this crate provides.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};

/// Finds files by their build id, as a debuginfod client does.
///
/// A [`Loader`](crate::Loader) asks it only for what is not on the disk, and never during a walk.
/// It may ask for one file several times. A file of another build is not used. `wanted_for` is the
/// module's path, for messages.
pub trait BuildIdStore: Debug + Send + Sync + RefUnwindSafe {
    /// Where on this machine the debug file of that build is.
    fn debug_file(&self, build_id: &[u8], wanted_for: &Path) -> Option<PathBuf>;

    /// Where on this machine the executable or library itself is.
    fn binary(&self, build_id: &[u8], wanted_for: &Path) -> Option<PathBuf> {
        let _ = (build_id, wanted_for);
        None
    }
}
