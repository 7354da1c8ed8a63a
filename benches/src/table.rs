//! The results, as Markdown.

use std::fmt;

#[derive(Default)]
pub(crate) struct Table {
    rows: Vec<Row>,
    skipped: Vec<String>,
}

/// Times are in nanoseconds.
pub(crate) struct Row {
    work: String,
    ours: f64,
    peer: Option<(String, f64)>,
    note: String,
}

impl Table {
    pub(crate) fn row(&mut self, work: &str, ours: f64) -> &mut Row {
        self.rows.push(Row { work: work.to_owned(), ours, peer: None, note: String::new() });
        self.rows.last_mut().unwrap()
    }

    /// Says that some rows are missing, and why.
    pub(crate) fn skip(&mut self, work: &str, reason: &str) {
        self.skipped.push(format!("Skipped {work}: {reason}"));
    }
}

impl Row {
    pub(crate) fn beside(&mut self, peer: &str, time: f64) -> &mut Self {
        self.peer = Some((peer.to_owned(), time));
        self
    }

    pub(crate) fn note(&mut self, note: impl Into<String>) {
        self.note = note.into();
    }

    fn cells(&self) -> [String; 6] {
        let [peer, theirs, ratio] =
            self.peer.as_ref().map_or_else(Default::default, |(peer, theirs)| {
                [peer.clone(), time(*theirs), format!("{:.2}x", theirs / self.ours)]
            });
        [self.work.clone(), time(self.ours), peer, theirs, ratio, self.note.clone()]
    }
}

fn time(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let (scale, unit) =
        units.into_iter().find(|&(scale, _)| nanoseconds >= scale).unwrap_or((1.0, "ns"));
    let value = nanoseconds / scale;
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = ["Work", "Ours", "Beside", "Theirs", "Theirs / ours", "Notes"];
        let mut lines = vec![head.map(String::from), head.map(|_| "---".to_owned())];
        lines.extend(self.rows.iter().map(Row::cells));
        let width =
            |column: usize| lines.iter().map(|cells| cells[column].chars().count()).max().unwrap();
        for cells in &lines {
            let (note, padded) = cells.split_last().unwrap();
            for (column, cell) in padded.iter().enumerate() {
                write!(f, "| {cell:0$} ", width(column))?;
            }
            writeln!(f, "| {note} |")?;
        }
        self.skipped.iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}
