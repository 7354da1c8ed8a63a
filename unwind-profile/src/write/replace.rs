//! Writes a file wholly or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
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

    write_new(&temporary, write)?;
    if let Some(old) = old {
        // Not every file system has permissions.
        let _ = fs::set_permissions(&temporary, old.permissions());
    }
    fs::rename(&temporary, &path).inspect_err(|_| _ = fs::remove_file(&temporary))
}

/// Makes a file whose name appears as late as can be, since a program that is interrupted or
/// killed removes nothing.
fn write_new(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(mut file) = nameless::create_beside(path) {
        write(&mut file)?;
        return nameless::link(&file, path);
    }
    // Encoding takes nearly all the time.
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    File::create_new(path)?.write_all(&bytes).inspect_err(|_| _ = fs::remove_file(path))
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    /// `None` if the file system has no such files, or there is no `/proc` to name them through.
    pub(super) fn create_beside(path: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = open(path.with_file_name("."), flags, Mode::from_raw_mode(0o666)).ok()?.into();
        in_proc(&file).exists().then_some(file)
    }

    pub(super) fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, in_proc(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn in_proc(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}
