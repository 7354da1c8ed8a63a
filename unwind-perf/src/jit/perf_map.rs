//! `/tmp/perf-PID.map`: lines of a hexadecimal start, a hexadecimal size and a name.

use std::ops::Range;

pub(super) enum Line<'a> {
    Symbol(Range<u64>, &'a [u8]),
    Blank,
    Malformed,
}

pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    text.split(move |&byte| byte == line_end).map(|line| match line.trim_ascii() {
        [] => Line::Blank,
        line => symbol(line).unwrap_or(Line::Malformed),
    })
}

fn symbol(line: &[u8]) -> Option<Line<'_>> {
    let (start, rest) = hex_field(line)?;
    let (size, name) = hex_field(rest)?;
    Some(Line::Symbol(start..start.checked_add(size)?, name))
}

fn hex_field(text: &[u8]) -> Option<(u64, &[u8])> {
    let (field, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    let field = str::from_utf8(field).ok()?;
    let digits = field.strip_prefix("0x").or(field.strip_prefix("0X")).unwrap_or(field);
    Some((u64::from_str_radix(digits, 16).ok()?, rest.trim_ascii_start()))
}
