//! Follows the host's threads as they start and exit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, mem, process};

use super::schedule::Schedule;
use super::timer::Timer;
use crate::os::linux::last_thread::{TASKS, thread_count};
use crate::os::linux::{clock, thread};
use crate::sampler::Clock;
use crate::world;

/// A thread that exits before it has lived this long is short-lived.
const GROWN_AGE: Duration = Duration::from_millis(100);
/// A thread that has run this long gets its own timer, whatever its age.
const GROWN_CPU_TIME: Duration = Duration::from_millis(10);
/// How long the process-wide timer runs on after the last short-lived thread.
const PROCESS_TIMER_SPELL: Duration = Duration::from_secs(1);

/// It belongs to the sampler's thread.
///
/// A thread's own timer never reports what it did after its last tick, which is most of a short life.
/// So while the host has short-lived threads, new ones are left to the process-wide timer at first.
/// That timer runs only then. When it fires in the same tick as a thread's own, the kernel hands its
/// signal to another thread, and wakes that one if it sleeps.
pub(crate) struct ThreadFollower {
    schedule: Arc<Schedule>,
    /// The threads that may yet turn out to be short-lived, and when each was first seen.
    young: HashMap<u32, Instant>,
    /// Those to which the system has refused a timer.
    refused: HashSet<u32>,
    /// When a short-lived thread was last found to have exited.
    last_short_life: Option<Instant>,
    can_list_threads: bool,
}

impl ThreadFollower {
    /// Selects the threads that there are now, if all are wanted.
    pub(super) fn new(schedule: Arc<Schedule>) -> Self {
        let mut follower = Self {
            schedule,
            young: HashMap::new(),
            refused: HashSet::new(),
            last_short_life: None,
            can_list_threads: thread_count().is_some(),
        };
        if follower.wants_new_threads() {
            listed_threads().into_iter().for_each(|tid| follower.select(tid, 0));
            follower.schedule.count_selected_threads();
        }
        follower
    }

    fn wants_new_threads(&self) -> bool {
        let options = &self.schedule.session.options;
        options.all_threads && options.clock != Clock::External
    }

    /// The process-wide timer, if there is one and some threads need it.
    fn needed_process_timer(&self) -> Option<&Timer> {
        let is_needed = !self.can_list_threads
            || !self.refused.is_empty()
            || self.last_short_life.is_some_and(|then| then.elapsed() < PROCESS_TIMER_SPELL);
        self.schedule.process_timer.as_ref().filter(|_| is_needed)
    }

    pub(crate) fn leave_out_this_thread(&mut self) {
        self.schedule.leave_out(thread::tid());
    }

    /// Waits for this long, or until the queue needs emptying.
    pub(crate) fn pass_time(&mut self, length: Duration) {
        self.schedule.session.alarm.sleep(length);
    }

    /// Runs a job of the sampler's thread with the process-wide timer stopped. That thread blocks the
    /// signal, so the kernel would hand it to a thread of the host's, and wake it if it sleeps.
    pub(crate) fn work_unsampled(&mut self, job: impl FnOnce(&mut Self)) {
        let left = self.schedule.process_timer.as_ref().map_or(0, Timer::stop);
        job(self);
        if let Some(timer) = self.needed_process_timer() {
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
            let is_unchosen = |tid: &u32| chosen.get((*tid).into()).is_none();
            self.refused.retain(|tid| is_unchosen(tid) && thread::is_alive(*tid));
            if self.young.extract_if(|&tid, _| !thread::is_alive(tid)).count() > 0 {
                self.last_short_life = Some(Instant::now());
            }
            let waiting = self.young.keys().filter(|tid| is_unchosen(tid)).count();
            if thread_count() != Some((alive.len() + waiting + self.refused.len()) as u64) {
                let threads = listed_threads().into_iter().chain(sampled);
                for tid in threads.filter(|tid| is_unchosen(tid) && !self.refused.contains(tid)) {
                    self.young.entry(tid).or_insert_with(Instant::now);
                }
            }
            self.select_young_threads(is_unchosen);
        }
        self.schedule.count_selected_threads();
    }

    fn select_young_threads(&mut self, is_unchosen: impl Fn(&u32) -> bool) {
        let are_covered = self.needed_process_timer().is_some();
        let has_cpu_clock = self.schedule.session.options.clock == Clock::Cpu;
        for (tid, since) in mem::take(&mut self.young) {
            let is_grown = since.elapsed() >= GROWN_AGE;
            if is_unchosen(&tid) {
                let cpu_time = clock::read(clock::cpu_clock(tid));
                if !are_covered {
                    self.select(tid, if has_cpu_clock { cpu_time } else { 0 });
                } else if is_grown || Duration::from_nanos(cpu_time) >= GROWN_CPU_TIME {
                    self.select(tid, 0);
                }
            }
            if !is_grown && !self.refused.contains(&tid) {
                self.young.insert(tid, since);
            }
        }
    }

    fn select(&mut self, tid: u32, missed: u64) {
        // What the user has chosen meanwhile stands.
        if self.schedule.select(tid, missed, |_| true).is_err() && thread::is_alive(tid) {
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
