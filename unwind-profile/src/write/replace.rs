//! Writes a file wholly or not at all.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    static WRITES: AtomicU32 = AtomicU32::new(0);

    let old = fs::metadata(path).ok();
    // A rename would put a file in the place of `/dev/stdout` or a pipe.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&mut File::create(path)?);
    }
    // A symbolic link is followed, so that the rename replaces its target and not the link.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let number = WRITES.fetch_add(1, Ordering::Relaxed);
    let temporary = path.with_file_name(format!(".profile-{}-{number}.tmp", std::process::id()));

    let mut file = File::create_new(&temporary)?;
    if let Some(old) = old {
        // Not every file system has permissions.
        let _ = file.set_permissions(old.permissions());
    }
    let written = write(&mut file);
    drop(file);
    written.and_then(|()| fs::rename(&temporary, &path)).inspect_err(|_| {
        let _ = fs::remove_file(&temporary);
    })
}
