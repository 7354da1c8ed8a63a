//! The stack of a thread that goes on waiting, so that it need not be woken for each sample.

use std::ops::Range;

use unwind_core::{Frame, Stop};

use crate::os::memory;
use crate::os::proc::{Blocked, Task};

/// A deeper stack is cheaper to walk again than to keep.
const MOST_BYTES: u64 = 256 << 10;

pub(super) struct Sleeper {
    call: Blocked,
    /// The stack from the youngest frame to the oldest.
    bytes: Vec<u8>,
    pub(super) frames: Vec<Frame>,
    pub(super) stop: Stop,
}

impl Sleeper {
    /// Call it while the thread is stopped. `call` is where it was seen to wait just before.
    pub(super) fn new(task: Task, call: Blocked, frames: &[Frame], stop: Stop) -> Option<Self> {
        let (sp, top) = (frames.first()?.sp().exact()?, frames.last()?.sp().lower_bound()?);
        let is_same_call = sp == call.sp && top.checked_sub(sp)? <= MOST_BYTES;
        is_same_call.then(|| Self {
            call,
            bytes: stack(task, sp..top),
            frames: frames.to_vec(),
            stop,
        })
    }

    /// Whether the thread waits in the same call, with not a byte of its stack changed.
    pub(super) fn is_unchanged(&self, task: Task, call: &Blocked) -> bool {
        *call == self.call && stack(task, call.sp..call.sp + self.bytes.len() as u64) == self.bytes
    }
}

fn stack(task: Task, range: Range<u64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    memory::copy(task.tid, range, &mut bytes);
    bytes
}
