//! A stack as bare addresses.

use unwind_core::{Cause, Frame, Registers, Stop};

use super::cursor::machine_address;
use super::survey;
use crate::arch::Native;
use crate::error::Unavailable;
use crate::walk::{LibraryCheck, LiveWalk, Output};

/// Puts the addresses of the current thread's stack in `buffer`, youngest first, and counts them.
/// It starts at `registers`, and leaves out `skip` frames.
///
/// They are the addresses that C's `backtrace` gives, so on ARM a return address has its Thumb bit.
///
/// # Errors
///
/// With too many walks under way, or too little memory to set up.
#[inline(never)]
pub fn addresses(
    registers: &Registers<Native>,
    skip: usize,
    buffer: &mut [usize],
) -> Result<usize, Unavailable> {
    let mut output = Addresses { skip, buffer, count: 0 };
    survey::walk(registers, &mut output)?;
    Ok(output.count)
}

struct Addresses<'a> {
    /// The walk's own option for this would keep those frames off its fast path.
    skip: usize,
    buffer: &'a mut [usize],
    count: usize,
}

impl Output for Addresses<'_> {
    #[inline(always)]
    fn delivered(&self) -> usize {
        0
    }

    #[inline(always)]
    fn take(
        &mut self,
        mut walk: LiveWalk<'_, '_>,
        check: &mut LibraryCheck<'_>,
        room: &mut [Frame],
    ) -> Stop {
        let mut to_skip = self.skip;
        self.count = 0;
        loop {
            let free = self.buffer.get_mut(self.count..).unwrap_or_default();
            let wanted = free.len().saturating_add(to_skip).min(room.len());
            let found = walk.fill_part(room.get_mut(..wanted).unwrap_or_default());
            let sound = check.count_sound(found);
            let kept = found.get(to_skip..sound).unwrap_or_default();
            for (place, frame) in free.iter_mut().zip(kept) {
                *place = machine_address(frame);
            }
            (self.count, to_skip) = (self.count + kept.len(), to_skip.saturating_sub(sound));
            if sound < wanted || kept.len() == free.len() {
                return walk.stop().unwrap_or(Stop::Short(Cause::BufferFull));
            }
        }
    }
}
