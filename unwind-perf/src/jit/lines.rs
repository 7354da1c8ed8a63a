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
        let (count, mut file) = (bytes.u64()?, &b""[..]);
        let fixed_name = own_file.filter(|own| has_names_as_long_as(own, count, bytes.rest()));
        let entries = (0..count).map_while(|_| {
            let (address, line, _discriminator) = (bytes.u64()?, bytes.u32()?, bytes.u32()?);
            let name = match fixed_name {
                Some(own) => {
                    let name = bytes.take(own.len() as u64 + 1)?.split_last()?.1;
                    if is_text(name) { name } else { own.as_bytes() }
                }
                None => bytes.c_string()?,
            };
            file = if name == SAME_FILE { file } else { name };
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

/// Whether every entry's name takes as much room as `own_file` would.
///
/// Node 20 writes names from memory that it has freed. They are of the right length, but hold any
/// bytes, zeroes included.
fn has_names_as_long_as(own_file: &str, count: u64, entries: &[u8]) -> bool {
    const FIELDS_LEN: u64 = 16;
    let len = count.saturating_mul(FIELDS_LEN + own_file.len() as u64 + 1);
    // A record is padded to a multiple of 8 bytes.
    (entries.len() as u64).checked_sub(len).is_some_and(|padding| padding < 8)
}

fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control))
}
