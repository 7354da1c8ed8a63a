//! Hands samples to the user, once their frames can be named.
//!
//! HotSpot writes its perf map only as it exits. So its samples wait until then.

use std::thread;
use std::time::Duration;

use stack_merge::JitCode;
use unwind_core::{Arch, Frame};
use unwind_process::{AddressSpace, Runtime};

use super::held::Held;
use crate::Stack;
use crate::live::code::LiveCode;
use crate::os::proc;

/// Once this much waits, further samples go without names.
const MOST_BYTES: usize = 512 << 20;
/// Perf maps are looked at again only after a while, which is less than this.
const MAP_DELAY: Duration = Duration::from_millis(20);

pub(super) struct Outlet<'a, A: Arch> {
    visit: &'a mut dyn FnMut(&Stack<'_>),
    waiting: Vec<Held<A>>,
    bytes: usize,
}

impl<'a, A: Arch> Outlet<'a, A> {
    pub(super) fn new(visit: &'a mut dyn FnMut(&Stack<'_>)) -> Self {
        Self { visit, waiting: Vec::new(), bytes: 0 }
    }

    /// `space` is the stack's own.
    pub(super) fn pass(&mut self, stack: &Stack<'_>, space: &AddressSpace<A>) {
        let is_unnamed = |address| stack.contains(address) && stack.function(address, 0).is_none();
        if space.runtime() == Some(Runtime::HotSpot)
            && self.bytes < MOST_BYTES
            && stack.frames.iter().map(Frame::lookup_address).any(is_unnamed)
        {
            let held = Held::new(stack, space);
            self.bytes += held.bytes();
            self.waiting.push(held);
        } else {
            (self.visit)(stack);
        }
    }

    /// Hands over the samples of the processes that have ended, or `all`.
    pub(super) fn release(&mut self, all: bool, code: &mut LiveCode<A>) {
        let mut ended: Vec<_> = self.waiting.iter().map(|held| held.task.pid).collect();
        ended.sort_unstable();
        ended.dedup();
        ended.retain(|&pid| all || proc::has_ended(pid));
        if ended.is_empty() {
            return;
        }
        thread::sleep(MAP_DELAY);
        self.waiting.retain(|held| {
            let has_ended = ended.contains(&held.task.pid);
            if has_ended {
                self.bytes -= held.bytes();
                (self.visit)(&held.stack(code));
            }
            !has_ended
        });
    }
}
