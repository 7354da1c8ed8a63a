//! Text from files and users, made fit for formats that are read line by line.

use std::borrow::Cow;

use unwind_process::Module;

/// `name` without anything that would end a frame or a line, or that XML forbids.
pub(crate) fn folded_name(name: &str) -> Cow<'_, str> {
    let is_unprintable =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
    let name = name.trim_matches(|c: char| c.is_whitespace() && !is_unprintable(c));
    if name.is_empty() {
        return "[unnamed]".into();
    }
    if !name.contains(|c| c == ';' || is_unprintable(c)) {
        return name.into();
    }
    let mut escaped = String::new();
    for c in name.chars() {
        match c {
            ';' => escaped.push(':'),
            c if is_unprintable(c) => escaped.extend(c.escape_default()),
            c => escaped.push(c),
        }
    }
    escaped.into()
}

/// As [`folded_name`], for the start of a line, where `# ` would begin a comment.
pub(crate) fn folded_thread_name(name: &str) -> Cow<'_, str> {
    let name = folded_name(name);
    match name.strip_prefix("# ") {
        Some(rest) => format!("#{NO_BREAK_SPACE}{rest}").into(),
        None => name,
    }
}

/// Looks like a space, but does not separate fields.
pub(crate) const NO_BREAK_SPACE: char = '\u{a0}';

/// The last part of a module's path.
pub(crate) fn library_name(module: &Module) -> String {
    let path = module.path();
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
