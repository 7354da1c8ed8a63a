//! Messages on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::text::printable;

static PROGRESS_BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints one line, such as `warning: …`. Unlike `eprintln!`, it does not panic if standard error
/// is closed.
pub(crate) fn print_message(level: &str, message: impl Display) {
    let message = message.to_string();
    let _ = PROGRESS_BARS.suspend(|| writeln!(io::stderr(), "{level}: {}", printable(&message)));
}

/// A line that counts samples and seconds, which is drawn if standard error is a terminal.
#[cfg(target_os = "linux")]
pub(crate) fn sample_counter() -> ProgressBar {
    let style =
        ProgressStyle::with_template("recording: {pos} samples in {elapsed}; Ctrl-C ends it");
    let bar = ProgressBar::no_length()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    let bar = PROGRESS_BARS.add(bar.with_finish(ProgressFinish::AndClear));
    bar.enable_steady_tick(std::time::Duration::from_millis(250));
    bar
}

/// A bar for work on so many bytes, which is drawn if standard error is a terminal.
pub(crate) fn progress_bar(total_bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match total_bytes {
        Some(size) => (ProgressBar::new(size), "{wide_bar} {bytes}/{total_bytes}, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {bytes}"),
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    PROGRESS_BARS.add(bar.with_style(style).with_finish(ProgressFinish::AndClear))
}
