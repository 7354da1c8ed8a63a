//! Keeps the jobs of the sampler's own thread to a small share of a CPU.

use std::time::{Duration, Instant};

use crate::os::clock;

/// Each run is paid for by this many times as long a wait.
const REST_FACTOR: u32 = 50;
/// The wait that may be owed. The first runs are slow, as their code is paged in, and to rest after
/// them would miss the threads that the host starts meanwhile.
const ALLOWANCE: Duration = Duration::from_secs(1);
const MAX_REST: Duration = Duration::from_secs(1);

/// A job that is done again and again.
pub(crate) struct RationedJob {
    paid_until: Instant,
}

impl RationedJob {
    pub(crate) fn new() -> Self {
        Self { paid_until: Instant::now() }
    }

    pub(crate) fn run_if_due(&mut self, job: impl FnOnce()) {
        if self.is_due(Instant::now()) {
            let before = clock::own_cpu_time();
            job();
            let cost = Duration::from_nanos(clock::own_cpu_time().saturating_sub(before));
            self.charge(cost, Instant::now());
        }
    }

    fn is_due(&self, now: Instant) -> bool {
        self.paid_until <= now + ALLOWANCE
    }

    fn charge(&mut self, cost: Duration, now: Instant) {
        let paid_until = self.paid_until.max(now) + cost * REST_FACTOR;
        self.paid_until = paid_until.min(now + ALLOWANCE + MAX_REST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often the job runs in 1,000 ticks of 10 ms, if its nth run takes `cost(n)` microseconds.
    fn runs(cost: impl Fn(u32) -> u64) -> u32 {
        let (mut job, start, mut runs) = (RationedJob::new(), Instant::now(), 0);
        for now in (0..1000).map(|tick| start + Duration::from_millis(10 * tick)) {
            if job.is_due(now) {
                job.charge(Duration::from_micros(cost(runs)), now);
                runs += 1;
            }
        }
        runs
    }

    #[test]
    fn a_few_slow_runs_delay_no_others() {
        assert_eq!(runs(|run| if run < 3 { 5000 } else { 50 }), 1000);
    }

    #[test]
    fn a_job_that_is_always_slow_takes_a_fiftieth_of_the_time() {
        assert_eq!(runs(|_| 5000), 40 + 4);
    }
}
