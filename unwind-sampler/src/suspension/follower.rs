//! The sampler's own side: it follows the host's threads, and samples them in rounds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::watched::{Tools, Watched};
use crate::os::interface::Thread;
use crate::os::{Handle, clock, is_thread_alive, thread};
use crate::sampler::Session;
use crate::sync::{IdMap, Published};

/// Asking many threads for their CPU times is slow. It is followed by a rest this many times as long.
const REST_PER_SEARCH: u64 = 4;
/// A round may also have been slow because the whole process was stopped.
const LONGEST_REST: u64 = 100_000_000;

/// By id, whether the user has selected a thread or left it out.
pub(super) struct Choices(Published<IdMap<bool>>);

impl Choices {
    pub(super) fn new() -> Self {
        Self(Published::new())
    }

    pub(super) fn set(&self, tid: u32, is_selected: bool) {
        self.change(|choices| choices.insert(tid.into(), is_selected));
    }

    fn change(&self, change: impl Fn(&mut IdMap<bool>)) {
        self.0.update(|choices| {
            change(choices);
            true
        });
        self.0.sweep_if_due(|_| false);
    }

    fn current(&self) -> Arc<IdMap<bool>> {
        self.0.get().unwrap_or_default()
    }
}

pub(crate) struct ThreadFollower {
    session: Arc<Session>,
    choices: Arc<Choices>,
    threads: BTreeMap<u32, Watched>,
    tools: Tools,
    /// The sampler's own, once it runs.
    own_id: Option<u32>,
    next_round: u64,
    cpus: usize,
}

impl ThreadFollower {
    pub(super) fn new(session: Arc<Session>, choices: Arc<Choices>) -> Self {
        let clock = session.options.clock;
        let watch = |handle: Handle| (handle.id(), Watched::from_now(handle, clock));
        Self {
            threads: Handle::list().into_iter().map(watch).collect(),
            tools: Tools::new(),
            own_id: None,
            next_round: clock::now() + session.interval,
            cpus: std::thread::available_parallelism().map_or(1, usize::from),
            session,
            choices,
        }
    }

    pub(crate) fn leave_out_this_thread(&mut self) {
        Handle::prepare_to_sample();
        self.own_id = Some(thread::tid());
    }

    pub(crate) fn work_unsampled(&mut self, job: impl FnOnce(&mut Self)) {
        job(self);
    }

    /// Forgets the threads that have exited, and finds the new ones.
    pub(crate) fn follow(&mut self, _: impl IntoIterator<Item = u32>) {
        let (mut before, clock) = (std::mem::take(&mut self.threads), self.session.options.clock);
        let listed = Handle::list();
        if matches!(&listed[..], [only] if Some(only.id()) == self.own_id) {
            // This thread must not keep the process alive.
            self.session.ask_to_stop();
        }
        for handle in listed {
            let id = handle.id();
            if Some(id) != self.own_id {
                let watched =
                    before.remove(&id).unwrap_or_else(|| Watched::from_start(handle, clock));
                self.threads.insert(id, watched);
            }
        }
        // Another thread may get the same id.
        for (id, _) in self.choices.current().iter() {
            if !self.threads.contains_key(&(id as u32)) && !is_thread_alive(id as u32) {
                self.choices.change(|choices| choices.remove(id));
            }
        }
    }

    /// Samples for this long, or until the queue needs emptying.
    pub(crate) fn pass_time(&mut self, length: Duration) {
        let end = clock::now() + length.as_nanos() as u64;
        loop {
            let wait = self.next_round.min(end).saturating_sub(clock::now());
            let was_rung = self.session.alarm.sleep(Duration::from_nanos(wait));
            if was_rung || self.next_round > end {
                return;
            }
            let (began, paced, now) = (clock::now(), self.sample_all(), clock::now());
            let rest = REST_PER_SEARCH * (now - began).saturating_sub(paced);
            // A round that is late is not made up for, since the weights do that.
            self.next_round =
                (self.next_round + self.session.interval).max(now + rest.min(LONGEST_REST));
        }
    }

    /// Gives the time that the samples took, which their threads' paces have been charged.
    fn sample_all(&mut self) -> u64 {
        let (choices, session) = (self.choices.current(), &*self.session);
        let is_selected =
            |id: u32| choices.get(id.into()).copied().unwrap_or(session.options.all_threads);
        let selected = self.threads.keys().filter(|&&id| is_selected(id)).count();
        let threads_per_cpu = selected.div_ceil(self.cpus) as u32;
        let mut paced = 0;
        for (&id, watched) in &mut self.threads {
            if is_selected(id) {
                paced += watched.sample_if_due(session, &mut self.tools, threads_per_cpu);
            } else {
                watched.leave_out();
            }
        }
        paced
    }
}
