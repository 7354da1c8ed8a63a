//! The text of `/proc/PID/maps`.

use std::ops::Range;

use super::MappingName;

/// One line of `/proc/PID/maps`.
///
/// To unwind a process, give the whole text to
/// [`AddressSpace::map_proc_maps`](crate::AddressSpace::map_proc_maps) instead.
///
/// ```
/// use unwind_process::linux::MapsEntry;
///
/// let text = b"7f00-8000 r-xp 00002000 fe:01 77    /usr/lib/libc.so.6\n";
/// let entry = MapsEntry::parse_all(text).next().unwrap();
/// assert_eq!((entry.range(), entry.file_offset()), (0x7f00..0x8000, 0x2000));
/// ```
#[derive(Debug, Clone)]
pub struct MapsEntry<'a> {
    range: Range<u64>,
    is_executable: bool,
    file_offset: u64,
    device: (u32, u32),
    inode: u64,
    name: MappingName<'a>,
}

impl<'a> MapsEntry<'a> {
    /// Every line of `text`, in order. Malformed lines are skipped.
    pub fn parse_all(text: &'a [u8]) -> impl Iterator<Item = Self> {
        text.split(|&byte| byte == b'\n').filter_map(Self::parse)
    }

    /// Reads `start-end permissions offset device inode name`. The name may hold spaces.
    fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let ((start, end), permissions, offset) = (text()?.split_once('-')?, text()?, text()?);
        let (major, minor) = text().and_then(|device| device.split_once(':')).unwrap_or_default();
        let inode = text().and_then(|inode| inode.parse().ok()).unwrap_or(0);
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        Some(Self {
            range: hex(start)?..hex(end)?,
            is_executable: permissions.contains('x'),
            file_offset: hex(offset)?,
            device: (hex(major).unwrap_or(0) as u32, hex(minor).unwrap_or(0) as u32),
            inode,
            name: MappingName::new(fields.next().unwrap_or_default().trim_ascii_start()),
        })
    }

    /// Its addresses in the process.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Whether it may be run as code.
    pub fn is_executable(&self) -> bool {
        self.is_executable
    }

    /// Where in the mapped file its first byte lies.
    pub fn file_offset(&self) -> u64 {
        self.file_offset
    }

    /// The major and the minor number of the device that holds the file.
    pub fn device(&self) -> (u32, u32) {
        self.device
    }

    /// The file's inode, or 0 if there is no file.
    pub fn inode(&self) -> u64 {
        self.inode
    }

    /// What is mapped.
    pub fn name(&self) -> MappingName<'a> {
        self.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_spaces_and_any_bytes() {
        let text = b"7f00-8000 r-xp 00002000 fe:01 77      /a b/\xff.so (deleted)\n\
                     not a mapping\n\
                     1000-2000 rw-p 00000000 00:00 0\n";
        let entries = MapsEntry::parse_all(text)
            .map(|e| (e.range(), e.is_executable(), e.file_offset(), e.name().as_bytes()));
        assert!(entries.eq([
            (0x7f00..0x8000, true, 0x2000, &b"/a b/\xff.so (deleted)"[..]),
            (0x1000..0x2000, false, 0, &b""[..]),
        ]));
    }
}
