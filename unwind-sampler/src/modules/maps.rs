//! The kernel's list of this process's mappings.

use std::fs;
use std::ops::Range;

pub(super) struct Region {
    pub(super) range: Range<u64>,
    pub(super) is_executable: bool,
    pub(super) file_offset: u64,
    pub(super) path: Vec<u8>,
}

impl Region {
    /// Whether the file at `path` is the one that was mapped.
    pub(super) fn has_file(&self) -> bool {
        self.path.starts_with(b"/") && !self.path.ends_with(b" (deleted)")
    }
}

/// By rising address; empty without `/proc`.
pub(super) fn regions() -> Vec<Region> {
    // The first is empty once the main thread has exited, and emulators only fake the first.
    let text = ["/proc/self/maps", "/proc/thread-self/maps"]
        .into_iter()
        .find_map(|path| fs::read(path).ok().filter(|text| !text.is_empty()));
    text.unwrap_or_default().split(|&byte| byte == b'\n').filter_map(parse).collect()
}

fn parse(line: &[u8]) -> Option<Region> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let (range, access, offset, _device, _inode) = (text()?, text()?, text()?, text()?, text()?);
    let (start, end) = range.split_once('-')?;
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    Some(Region {
        range: hex(start)?..hex(end)?,
        is_executable: access.contains('x'),
        file_offset: hex(offset)?,
        path: fields.next().unwrap_or_default().trim_ascii_start().to_vec(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_hold_spaces_and_any_bytes() {
        let line = b"7f00-8000 r-xp 00002000 fe:01 77      /a b/\xff.so (deleted)";
        let region = parse(line).unwrap();
        assert_eq!((region.range.clone(), region.file_offset), (0x7f00..0x8000, 0x2000));
        assert_eq!(region.path, b"/a b/\xff.so (deleted)");
        assert!(region.is_executable && !region.has_file());
        assert!(parse(b"1000-2000 rw-p 00000000 00:00 0").unwrap().path.is_empty());
    }
}
