//! The source lines of one function in a jitdump.

use crate::cursor::Cursor;

/// In place of a file's name, this stands for that of the entry before.
const SAME_FILE: &[u8] = b"\xff";

/// The lines that lie in a function's own file.
///
/// The others are those of inlined functions, whose names a jitdump lacks. Their code counts as part
/// of the line before, so that a function stays in one file.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct LineTable {
    file: Box<str>,
    /// Where in the code each line starts, from the lowest offset up.
    rows: Box<[(u64, u32)]>,
}

impl LineTable {
    /// Reads a count and that many entries, as far as they are whole. Addresses become offsets from
    /// `start`. Unless `own_file` is known, it is that of the first entry.
    pub(super) fn parse(bytes: &[u8], start: u64, own_file: Option<&str>) -> Option<Self> {
        let mut bytes = Cursor::new(bytes);
        let mut file = &b""[..];
        let entries = (0..bytes.u64()?).map_while(|_| {
            let (address, line, _discriminator) = (bytes.u64()?, bytes.u32()?, bytes.u32()?);
            file = Some(bytes.c_string()?).filter(|&name| name != SAME_FILE).unwrap_or(file);
            Some((file, address, line))
        });
        let mut entries = entries.peekable();
        let own_file = own_file.map(str::as_bytes).or_else(|| Some(entries.peek()?.0))?;
        let own = entries.filter(|&(file, _, line)| file == own_file && line != 0);
        let mut rows: Box<[_]> = own
            .filter_map(|(_, address, line)| Some((address.checked_sub(start)?, line)))
            .collect();
        rows.sort_by_key(|&(offset, _)| offset);
        (!rows.is_empty()).then(|| Self { file: String::from_utf8_lossy(own_file).into(), rows })
    }

    pub(super) fn file(&self) -> &str {
        &self.file
    }

    pub(super) fn line_at(&self, offset: u64) -> Option<u32> {
        let started = self.rows.partition_point(|&(start, _)| start <= offset);
        self.rows[..started].last().map(|&(_, line)| line)
    }
}
