//! Text and numbers for a terminal.

use std::borrow::Cow;

/// Escapes control characters. Names come from files and from other programs, and must not be able
/// to end a line or send commands to the terminal.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_unprintable = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_unprintable(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// Formats a share. It never rounds to `100.00%` or `0.00%`, which would hide the rare sample.
pub(crate) fn percent(part: u64, whole: u64) -> String {
    let share = 100.0 * part as f64 / whole.max(1) as f64;
    format!("{:.2}%", if part == 0 || part == whole { share } else { share.clamp(0.01, 99.99) })
}

pub(crate) fn file_name(path: &std::path::Path) -> Cow<'_, str> {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_hides_no_sample() {
        let shares = [0, 1, 500_000, 999_999, 1_000_000].map(|part| percent(part, 1_000_000));
        assert_eq!(shares, ["0.00%", "0.01%", "50.00%", "99.99%", "100.00%"]);
    }
}
