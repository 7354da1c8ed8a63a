//! The work of the sampler's own thread: it empties the queue, finishes what handlers had no time
//! for, and follows threads and libraries. Where there are no handlers, it also takes the samples.

use std::time::Duration;

use super::gather::Gatherer;
use super::ration::RationedJob;
use super::{Session, ThreadFollower};
use crate::os::{Ending, LastThreadCheck, tracker};
use crate::{walk, world};

const TICK: Duration = Duration::from_millis(10);

pub(super) fn run(
    session: &Session,
    mut threads: ThreadFollower,
    last_thread: &LastThreadCheck,
) -> Ending {
    let [mut follow, mut watch_loader, mut survey] = [(); 3].map(|()| RationedJob::new());
    let mut gatherer = Gatherer::default();
    threads.leave_out_this_thread();
    while !session.is_stopping() {
        if last_thread.is_alone() {
            return Ending::HostHasGone;
        }
        threads.work_unsampled(|threads| {
            gatherer.drain(session);
            follow.run_if_due(|| threads.follow(gatherer.threads.drain()));
            watch_loader.run_if_due(|| {
                if tracker::has_missed_a_library() {
                    tracker::refresh();
                }
            });
            if gatherer.has_met_unknown_code {
                survey.run_if_due(|| {
                    gatherer.has_met_unknown_code = false;
                    tracker::refresh();
                });
            }
            walk::finish_analyses();
            world::sweep();
        });
        threads.pass_time(TICK);
    }
    Ending::Stopped
}
