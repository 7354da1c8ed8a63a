//! Times on the command line.

use anyhow::{Context, Result};

const SECOND: u64 = 1_000_000_000;

/// One end of the span that `--from` and `--to` give. All times are in nanoseconds.
#[derive(Clone, Copy)]
pub(super) enum Bound {
    /// A number with a unit.
    AfterStart(u64),
    /// A bare number, which may be meant on the recording's clock or from its start.
    Bare(u64),
}

impl Bound {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let text = text.trim().trim_end_matches(':');
        let units = [("ns", 0), ("us", 3), ("ms", 6), ("s", 9)];
        let with_unit =
            units.iter().find_map(|&(unit, digits)| Some((text.strip_suffix(unit)?, digits)));
        let bound = match with_unit {
            Some((number, digits)) => shift_point(number.trim_end(), digits).map(Self::AfterStart),
            // No recording lasts for years, so a whole number as large as this is in nanoseconds.
            None => match text.parse() {
                Ok(nanoseconds @ 100_000_000..) => Some(Self::Bare(nanoseconds)),
                _ => shift_point(text, 9).map(Self::Bare),
            },
        };
        bound.context("expected a time as `unwind script` prints it, or one such as 2s or 500ms")
    }

    /// The time on the recording's clock, whose first sample is at `start`.
    pub(super) fn on_clock(self, start: u64) -> u64 {
        match self {
            Self::Bare(time) if time >= start / 2 => time,
            Self::Bare(offset) | Self::AfterStart(offset) => start.saturating_add(offset),
        }
    }
}

/// Seconds with a point, or else nanoseconds.
pub(crate) fn parse_time(text: &str) -> Result<u64> {
    let text = text.trim_end_matches(':');
    let nanoseconds = shift_point(text, if text.contains('.') { 9 } else { 0 });
    nanoseconds.context("expected seconds, such as 512.405261, or nanoseconds")
}

pub(crate) fn seconds(nanoseconds: u64) -> String {
    format!("{}.{:09}", nanoseconds / SECOND, nanoseconds % SECOND)
}

/// A decimal number times ten to the power of `digits`. A float would lose the nanoseconds.
fn shift_point(number: &str, digits: usize) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let has_digits = number.contains(|c: char| c.is_ascii_digit());
    format!("{whole}{fraction:0<digits$.digits$}").parse().ok().filter(|_| has_digits)
}
