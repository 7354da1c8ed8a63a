//! Keeps samples from taking more than their share of a thread's time.
//!
//! Each sample puts the thread's sampler in debt, and the time that passes pays that off. While the
//! debt is too high, samples are skipped, and the next one weighs what they would have.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Samples take at most one part in this many. The promise is one in four, and the difference is for
/// costs that the handler cannot measure.
const TIME_PER_COST: u64 = 5;
/// What the kernel is taken to spend on a timer's signal.
const SIGNAL_COST: u64 = 5_000;
/// The debt that is allowed, so that a few slow samples, such as the first ones, cost no others.
const ALLOWANCE: u64 = 25_000_000;
/// A process that was suspended within a handler must not go unsampled for long.
const MAX_REST: u64 = 1_000_000_000;

/// All times are nanoseconds of the sampler's clock. **A signal handler may use it.**
#[derive(Default)]
pub(crate) struct Pace {
    debt: AtomicU64,
    /// The time that no sample stands for yet.
    unweighed: AtomicU64,
    /// When the last signal came from a timer of the host's.
    last_signal: AtomicU64,
}

impl Pace {
    /// For a thread that has already spent this much time unsampled.
    pub(crate) fn after(missed: u64) -> Self {
        Self { unweighed: missed.into(), ..Self::default() }
    }

    /// Notes that time has passed. Gives the weight of a sample now, unless that must be skipped.
    pub(crate) fn admit(&self, elapsed: u64) -> Option<u64> {
        self.admit_after(elapsed, elapsed)
    }

    /// The same for a signal at the time `now` whose `weight` says nothing of how much has passed.
    pub(crate) fn admit_at(&self, now: u64, weight: u64) -> Option<u64> {
        self.admit_after(now.saturating_sub(self.last_signal.swap(now, Relaxed)), weight)
    }

    fn admit_after(&self, elapsed: u64, weight: u64) -> Option<u64> {
        self.unweighed.fetch_add(weight, Relaxed);
        let debt = self.change_debt(|debt| debt.saturating_sub(elapsed));
        (debt <= ALLOWANCE).then(|| self.unweighed.swap(0, Relaxed))
    }

    /// Notes what a sample has cost, for a thread that shares its CPU among this many that are
    /// sampled. Gives the time that must pass before the next sample.
    pub(crate) fn charge(&self, cost: u64, threads_per_cpu: u32) -> u64 {
        let owed = cost
            .saturating_add(SIGNAL_COST)
            .saturating_mul(TIME_PER_COST * u64::from(threads_per_cpu));
        let debt = self.change_debt(|debt| debt.saturating_add(owed).min(ALLOWANCE + MAX_REST));
        debt.saturating_sub(ALLOWANCE)
    }

    /// Threads that share a pace may lose each other's changes, which only blurs it a little.
    fn change_debt(&self, change: impl FnOnce(u64) -> u64) -> u64 {
        let debt = change(self.debt.load(Relaxed));
        self.debt.store(debt, Relaxed);
        debt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: u64 = 100_000;

    /// Samples for a second, and gives how many samples were taken, and their weight.
    fn sample_at(cost: u64) -> (u64, u64) {
        let pace = Pace::default();
        let weights =
            (0..10_000).filter_map(|_| pace.admit(INTERVAL).inspect(|_| _ = pace.charge(cost, 1)));
        weights.fold((0, 0), |(count, total), weight| (count + 1, total + weight))
    }

    #[test]
    fn cheap_samples_are_all_taken() {
        assert_eq!(sample_at(10_000), (10_000, 1_000_000_000));
    }

    #[test]
    fn costly_samples_take_a_fifth_of_the_time_and_weigh_all_of_it() {
        for cost in [50_000, 1_000_000] {
            let (count, weight) = sample_at(cost);
            assert!((180_000_000..210_000_000).contains(&(count * cost)), "{count}");
            assert!((990_000_000..=1_000_000_000).contains(&weight), "{weight}");
        }
    }
}
