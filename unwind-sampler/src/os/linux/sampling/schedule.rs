//! Which threads are sampled, by which timer, and how much time each signal stands for.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::timer::{Sender, Target, Timer};
use crate::os::linux::{clock, thread};
use crate::sampler::{Clock, Pace, Session};
use crate::sync::{IdMap, Published};
use crate::walk::{Lease, is_pinned};

/// The process-wide timer also interrupts threads that have their own, so it is kept slow.
const MIN_PROCESS_INTERVAL: u64 = 4_000_000;
const SHARED_PACES: usize = 256;

/// What the handler shares with the sampler's thread and the user's. Times are in nanoseconds.
pub(super) struct Schedule {
    pub(super) session: Arc<Session>,
    /// By id, the threads that have been selected or left out.
    threads: Published<IdMap<Choice>>,
    /// Samples the threads that are not among those, while some come and go quickly.
    pub(super) process_timer: Option<Timer>,
    /// The paces of threads that have no timer of their own, by the last bits of their ids.
    shared_paces: Box<[Pace]>,
    /// How many selected threads there are for each CPU, and at least 1.
    threads_per_cpu: AtomicU32,
    cpus: usize,
}

#[derive(Clone)]
pub(super) enum Choice {
    LeftOut,
    Selected(Arc<Selection>),
}

pub(super) struct Selection {
    /// There is none under [`Clock::External`].
    timer: Option<Timer>,
    pace: Pace,
    /// Under [`Clock::Wall`], the end of the last interval that has been given to the pace.
    counted_until: AtomicU64,
}

/// A signal that is to become a sample.
pub(super) struct Turn<'a> {
    pub(super) weight: u64,
    payer: Payer<'a>,
}

/// Whom the cost of a sample is charged to. It is only borrowed, since a handler must never hold
/// the last count of a selection.
enum Payer<'a> {
    Nobody,
    Pace(&'a Pace),
    WallTimer(&'a Selection),
}

impl Turn<'_> {
    pub(super) fn is_paced(&self) -> bool {
        !matches!(self.payer, Payer::Nobody)
    }
}

impl Schedule {
    pub(super) fn new(session: Arc<Session>, has_process_timer: bool) -> Self {
        let mut schedule = Self {
            session,
            threads: Published::new(),
            process_timer: None,
            shared_paces: (0..SHARED_PACES).map(|_| Pace::default()).collect(),
            threads_per_cpu: 1.into(),
            cpus: std::thread::available_parallelism().map_or(1, usize::from),
        };
        let (signal, interval) = (schedule.session.options.signal, schedule.process_interval());
        let timer =
            || Timer::new(libc::CLOCK_PROCESS_CPUTIME_ID, Target::Process, signal, interval).ok();
        schedule.process_timer = has_process_timer.then(timer).flatten();
        schedule
    }

    fn interval(&self) -> u64 {
        self.session.interval
    }

    pub(super) fn process_interval(&self) -> u64 {
        self.interval().max(MIN_PROCESS_INTERVAL)
    }

    pub(super) fn choices(&self) -> Arc<IdMap<Choice>> {
        self.threads.get().unwrap_or_default()
    }

    /// **A signal handler may call this.**
    #[inline(always)]
    pub(super) fn with_choices(
        &self,
        lease: &mut Lease,
        work: impl FnOnce(&mut Lease, Option<&IdMap<Choice>>),
    ) {
        // SAFETY: both sweeps in this file ask `is_pinned`.
        unsafe { lease.with_pinned(&self.threads, work) };
    }

    /// Starts sampling a thread, unless `is_settled` says that its present choice should stand. Its
    /// first sample also stands for the time that has been `missed`.
    pub(super) fn select(
        &self,
        tid: u32,
        missed: u64,
        is_settled: fn(&Choice) -> bool,
    ) -> io::Result<()> {
        if self.choices().get(tid.into()).is_some_and(is_settled) {
            return Ok(());
        }
        // An even spread of phases gives short-lived threads their due on average, and keeps
        // threads from being interrupted all at once.
        let delay = self.interval() * u64::from(1 + (tid.wrapping_mul(0x9e37_79b9) >> 24)) / 256;
        let (timer, first) = (self.timer_for(tid)?, clock::now() + delay);
        let counted_until = first.saturating_sub(self.interval()).into();
        let selection = Arc::new(Selection { timer, pace: Pace::after(missed), counted_until });
        let is_selected = self.change(|threads| {
            let is_open = !threads.get(tid.into()).is_some_and(is_settled);
            threads.insert(tid.into(), Choice::Selected(selection.clone()));
            is_open
        });
        match (&selection.timer, self.session.options.clock) {
            (Some(timer), Clock::Wall) if is_selected => timer.start_at(first),
            (Some(timer), _) if is_selected => timer.start_after(delay),
            _ => {}
        }
        Ok(())
    }

    fn timer_for(&self, tid: u32) -> io::Result<Option<Timer>> {
        let options = &self.session.options;
        let clock = match options.clock {
            _ if !thread::is_alive(tid) => {
                return Err(io::Error::other(format!("there is no thread {tid}")));
            }
            Clock::Cpu => clock::cpu_clock(tid),
            Clock::Wall => libc::CLOCK_MONOTONIC,
            Clock::External => return Ok(None),
        };
        Timer::new(clock, Target::Thread(tid), options.signal, self.interval()).map(Some)
    }

    pub(super) fn leave_out(&self, tid: u32) {
        // The timer is deleted only once no handler can be using it, which may be a little later.
        self.choices().get(tid.into()).into_iter().for_each(Choice::stop_timer);
        self.change(|threads| {
            threads.insert(tid.into(), Choice::LeftOut);
            true
        });
    }

    pub(super) fn forget(&self, tids: &[u64]) {
        self.change(|threads| {
            tids.iter().for_each(|&tid| threads.remove(tid));
            !tids.is_empty()
        });
        self.threads.sweep(is_pinned);
    }

    fn change(&self, change: impl FnMut(&mut IdMap<Choice>) -> bool) -> bool {
        let is_changed = self.threads.update(change);
        self.threads.sweep_if_due(is_pinned);
        is_changed
    }

    pub(super) fn count_selected_threads(&self) {
        let selected = self.choices().iter().filter(|(_, choice)| choice.is_selected()).count();
        self.threads_per_cpu.store(selected.div_ceil(self.cpus).max(1) as u32, Relaxed);
    }

    pub(super) fn stop_timers(&self) {
        self.process_timer.iter().for_each(|timer| _ = timer.stop());
        self.choices().iter().for_each(|(_, choice)| choice.stop_timer());
    }

    /// Decides whether a signal that reached thread `tid` at the time `now` is a sample.
    /// **This runs in the signal handler.**
    pub(super) fn turn_of<'a>(
        &'a self,
        tid: u32,
        choices: Option<&'a IdMap<Choice>>,
        sender: Sender,
        now: u64,
    ) -> Option<Turn<'a>> {
        let options = &self.session.options;
        let choice = choices.and_then(|choices| choices.get(tid.into()));
        let takes_any_signal = options.clock == Clock::External
            && choice.map_or(options.all_threads, Choice::is_selected);
        let shared = self.shared_paces.get(tid as usize % SHARED_PACES)?;
        let (pace, weight) = match (sender, choice) {
            // Whoever calls for each sample also sets their pace.
            (Sender::Call, _) if takes_any_signal => {
                return Some(Turn { weight: self.interval(), payer: Payer::Nobody });
            }
            (Sender::HostsTimer, _) if takes_any_signal => {
                (shared, shared.admit_at(now, self.interval()))
            }
            _ if options.clock == Clock::External => return None,
            (Sender::ProcessTimer { intervals }, None) => {
                (shared, shared.admit(intervals.saturating_mul(self.process_interval())))
            }
            (Sender::ThreadTimer { intervals }, Some(Choice::Selected(selection))) => {
                let pace = &selection.pace;
                if options.clock == Clock::Wall {
                    let weight = pace.admit(self.wall_time_until(now, selection)?)?;
                    return Some(Turn { weight, payer: Payer::WallTimer(selection) });
                }
                (pace, pace.admit(intervals.saturating_mul(self.interval())))
            }
            _ => return None,
        };
        if weight.is_none() {
            self.session.losses.skipped.fetch_add(1, Relaxed);
        }
        Some(Turn { weight: weight?, payer: Payer::Pace(pace) })
    }

    /// The whole intervals that have passed since the last call, if any have. The timer's own count
    /// of them does not survive a pause.
    fn wall_time_until(&self, now: u64, selection: &Selection) -> Option<u64> {
        let passed = now.checked_sub(selection.counted_until.load(Relaxed))?;
        let elapsed =
            Some(passed - passed.checked_rem(self.interval())?).filter(|&time| time > 0)?;
        selection.counted_until.fetch_add(elapsed, Relaxed);
        Some(elapsed)
    }

    /// Charges the `cost` of a sample to its thread, and pauses a timer that would not let the thread
    /// rest. **This runs in the signal handler.**
    pub(super) fn charge(&self, turn: &Turn<'_>, cost: u64) {
        match turn.payer {
            Payer::WallTimer(Selection { timer: Some(timer), pace, counted_until }) => {
                // Threads that wait are sampled too, and all together must leave the CPUs their share.
                let rest = pace.charge(cost, self.threads_per_cpu.load(Relaxed));
                let skipped = rest.saturating_sub(1).checked_div(self.interval()).unwrap_or(0);
                if skipped > 0 {
                    timer.start_at(counted_until.load(Relaxed) + (skipped + 1) * self.interval());
                    self.session.losses.skipped.fetch_add(skipped, Relaxed);
                }
            }
            Payer::Pace(pace) => _ = pace.charge(cost, 1),
            Payer::WallTimer(_) | Payer::Nobody => {}
        }
    }
}

impl Choice {
    pub(super) fn is_selected(&self) -> bool {
        matches!(self, Self::Selected(_))
    }

    fn stop_timer(&self) {
        if let Self::Selected(selection) = self {
            selection.timer.iter().for_each(|timer| _ = timer.stop());
        }
    }
}
