//! Follows the host's threads as they start and exit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, process};

use super::schedule::Schedule;
use crate::os::linux::last_thread::{TASKS, thread_count};
use crate::os::linux::{clock, thread};
use crate::sampler::Clock;
use crate::world;

/// A thread's own timer never reports what it did after its last tick, which is most of a short
/// life. So new threads are left to the process-wide timer until they have run or lived this long.
const GROWN_CPU_TIME: Duration = Duration::from_millis(10);
const GROWN_AGE: Duration = Duration::from_millis(100);

/// It belongs to the sampler's thread.
pub(crate) struct ThreadFollower {
    schedule: Arc<Schedule>,
    /// The threads that are left to the process-wide timer, and when each was first seen.
    young: HashMap<u32, Instant>,
    /// Those to which the system has refused a timer.
    refused: HashSet<u32>,
}

impl ThreadFollower {
    /// Selects the threads that there are now, if all are wanted.
    pub(super) fn new(schedule: Arc<Schedule>) -> Self {
        let mut follower = Self { schedule, young: HashMap::new(), refused: HashSet::new() };
        if follower.wants_new_threads() {
            listed_threads().into_iter().for_each(|tid| follower.select(tid));
            follower.schedule.count_selected_threads();
        }
        follower
    }

    fn wants_new_threads(&self) -> bool {
        let options = &self.schedule.session.options;
        options.all_threads && options.clock != Clock::External
    }

    pub(crate) fn leave_out_this_thread(&self) {
        self.schedule.leave_out(thread::tid());
    }

    /// Runs a job of the sampler's thread with the process-wide timer stopped. That thread blocks the
    /// signal, so the kernel would hand it to a thread of the host's, and wake it if it sleeps.
    pub(crate) fn work_unsampled(&mut self, job: impl FnOnce(&mut Self)) {
        let left = self.schedule.process_timer.as_ref().map(|timer| timer.stop());
        job(self);
        if let (Some(timer), Some(left)) = (&self.schedule.process_timer, left) {
            timer.start_after(if left == 0 { self.schedule.process_interval() } else { left });
        }
    }

    /// Forgets the threads that have exited, and selects new ones if all are wanted. `sampled` are
    /// some that were seen lately, which matters without `/proc`.
    pub(crate) fn follow(&mut self, sampled: impl IntoIterator<Item = u32>) {
        let (alive, gone): (Vec<_>, Vec<_>) = self
            .schedule
            .choices()
            .iter()
            .map(|(tid, _)| tid)
            .partition(|&tid| thread::is_alive(tid as u32));
        self.schedule.forget(&gone);
        if self.wants_new_threads() {
            let chosen = self.schedule.choices();
            let is_unchosen = |tid: u32| chosen.get(tid.into()).is_none();
            self.young.retain(|&tid, _| is_unchosen(tid) && thread::is_alive(tid));
            self.refused.retain(|&tid| is_unchosen(tid) && thread::is_alive(tid));
            if thread_count() != Some((alive.len() + self.young.len() + self.refused.len()) as u64)
            {
                let threads = listed_threads().into_iter().chain(sampled);
                for tid in threads.filter(|&tid| is_unchosen(tid) && !self.refused.contains(&tid)) {
                    self.young.entry(tid).or_insert_with(Instant::now);
                }
            }
            self.select_the_grown();
        }
        self.schedule.count_selected_threads();
    }

    fn select_the_grown(&mut self) {
        let is_grown = |&tid: &u32, since: &mut Instant| {
            self.schedule.process_timer.is_none()
                || Duration::from_nanos(clock::read(clock::cpu_clock(tid))) >= GROWN_CPU_TIME
                || since.elapsed() >= GROWN_AGE
        };
        let grown: Vec<_> = self.young.extract_if(is_grown).collect();
        grown.into_iter().for_each(|(tid, _)| self.select(tid));
    }

    fn select(&mut self, tid: u32) {
        // What the user has chosen meanwhile stands.
        if self.schedule.select(tid, |_| true).is_err() && thread::is_alive(tid) {
            self.refused.insert(tid);
            self.schedule.session.losses.threads.fetch_add(1, Relaxed);
        }
    }
}

fn listed_threads() -> Vec<u32> {
    let Ok(entries) = fs::read_dir(TASKS) else {
        let world = world::current().unwrap_or_default();
        return world.threads.iter().map(|(_, thread)| thread.tid).chain([process::id()]).collect();
    };
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}
