//! Binaries that can be had only from a running process that has them mapped.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use unwind_process::Module;
use unwind_process::linux::MapsEntry;

use super::identity::MappedFile;

/// The most that is copied out of a process for one binary.
const MAX_COPIED_BYTES: u64 = 1 << 30;

/// A 32-bit process has another vDSO than ours.
pub(super) fn vdso(file: &MappedFile<'_>) -> Option<Module> {
    let (directory, maps) = living_thread(file.mmap.pid)?;
    let entry = MapsEntry::parse_all(&maps).find(|it| it.range().start == file.mmap.start)?;
    Module::from_bytes(file.path, copy(&directory.join("mem"), &[entry])?).ok()
}

/// A file that has been deleted or replaced.
pub(super) fn deleted(file: &MappedFile<'_>) -> Option<Module> {
    let inode = file.mmap.inode?.number;
    let (directory, maps) = living_thread(file.mmap.pid)?;
    let is_its = |entry: &MapsEntry<'_>| {
        entry.inode() == inode && entry.name().as_bytes().starts_with(file.mmap.path)
    };
    let mappings: Vec<_> = MapsEntry::parse_all(&maps).filter(is_its).collect();
    let (first, path) = (mappings.first()?.range(), file.path.to_str()?);
    let path = path.strip_suffix(" (deleted)").unwrap_or(path);

    // Only a privileged user may open any mapping's file, but everybody may open the program's.
    let links = [format!("map_files/{:x}-{:x}", first.start, first.end), "exe".into()];
    let is_same = |link: &_| {
        fs::metadata(link).is_ok_and(|it| it.is_file() && file.has_its_inode(&it) == Some(true))
    };
    let mut links = links.into_iter().map(|link| directory.join(link)).filter(is_same);
    match links.find_map(|link| File::open(link).ok()) {
        Some(opened) => Module::from_file(path, &opened).ok(),
        None => Module::from_bytes(path, copy(&directory.join("mem"), &mappings)?).ok(),
    }
}

/// The folder in `/proc` of one of a process's threads, and its maps. The first may have ended.
fn living_thread(pid: i32) -> Option<(PathBuf, Vec<u8>)> {
    fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten().find_map(|thread| {
        let directory = Path::new("/proc").join(thread.file_name());
        let maps = fs::read(directory.join("maps")).ok().filter(|maps| !maps.is_empty())?;
        Some((directory, maps))
    })
}

/// The parts of the file that are mapped. They hold its code, its tables and its exported names.
fn copy(memory: &Path, mappings: &[MapsEntry<'_>]) -> Option<Vec<u8>> {
    let in_file = |entry: &MapsEntry<'_>| {
        let end = entry.file_offset().checked_add(entry.range().end - entry.range().start)?;
        (end <= MAX_COPIED_BYTES).then_some(entry.file_offset() as usize..end as usize)
    };
    let mut bytes = vec![0; mappings.iter().filter_map(in_file).map(|part| part.end).max()?];
    let mut memory = File::open(memory).ok()?;
    // A page that two segments share has been relocated in the later one, so the earlier one wins.
    for entry in mappings.iter().rev() {
        memory.seek(SeekFrom::Start(entry.range().start)).ok()?;
        // The gaps between segments may reach past the file's end, and cannot be read there.
        let _ = memory.read_exact(&mut bytes[in_file(entry)?]);
    }
    Some(bytes)
}
