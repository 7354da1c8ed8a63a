//! Runs measurements under criterion, and keeps their results for the table.

use std::time::Duration;

use criterion::measurement::{Measurement, ValueFormatter, WallTime};
use criterion::{Criterion, SamplingMode};

use crate::table::Table;

pub(crate) struct Harness {
    criterion: Criterion<NanosecondsPerUnit>,
    pub(crate) table: Table,
}

impl Harness {
    pub(crate) fn from_args() -> Self {
        let criterion = Criterion::default()
            .with_measurement(NanosecondsPerUnit(WallTime))
            .sample_size(10)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_millis(1500))
            .configure_from_args();
        Self { criterion, table: Table::default() }
    }

    /// The median of what `pass` returns, which is nanoseconds per unit of work.
    ///
    /// If the command line's filter leaves it out, `pass` is never called.
    pub(crate) fn measure(
        &mut self,
        work: &str,
        who: &str,
        mut pass: impl FnMut() -> f64,
    ) -> Option<f64> {
        let mut results = Vec::new();
        let mut group = self.criterion.benchmark_group(work);
        group.sampling_mode(SamplingMode::Flat).bench_function(who, |bencher| {
            bencher.iter_custom(|passes| {
                (0..passes).map(|_| pass()).inspect(|&time| results.push(time)).sum()
            });
        });
        median(results)
    }

    /// Measures two sides and gives the median of each. `pass` is told which side to run, 0 or 1.
    /// The sides take turns, so that a machine whose speed drifts favours neither.
    pub(crate) fn compare(
        &mut self,
        work: &str,
        sides: [&str; 2],
        mut pass: impl FnMut(usize) -> f64,
    ) -> Option<[f64; 2]> {
        self.measure(work, &format!("{} beside {}", sides[0], sides[1]), || pass(0));
        let mut firsts = Vec::new();
        let second = self.measure(work, sides[1], || {
            firsts.push(pass(0));
            pass(1)
        });
        Some([median(firsts)?, second?])
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Lets criterion report a frame's fractions of a nanosecond, which a `Duration` cannot hold.
struct NanosecondsPerUnit(WallTime);

impl Measurement for NanosecondsPerUnit {
    type Intermediate = <WallTime as Measurement>::Intermediate;
    type Value = f64;

    fn start(&self) -> Self::Intermediate {
        self.0.start()
    }

    fn end(&self, start: Self::Intermediate) -> f64 {
        self.0.to_f64(&self.0.end(start))
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self.0.formatter()
    }
}
