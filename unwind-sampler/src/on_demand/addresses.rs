//! A stack as bare addresses.

use unwind_core::{Cause, Frame, Registers, Stop};

use super::cursor::machine_address;
use super::survey;
use crate::arch::{Native, registers_here};
use crate::error::Unavailable;
use crate::walk::{LibraryCheck, LiveWalk, Output, cached_callers};

/// Puts the return address of each caller of the calling function in `buffer`, youngest first, and
/// counts them. This is the quickest way to a stack.
///
/// They are the addresses that C's `backtrace` gives, so on ARM they have their Thumb bits.
///
/// # Errors
///
/// With too many walks under way, or too little memory to set up.
#[inline(always)]
pub fn callers(buffer: &mut [usize]) -> Result<usize, Unavailable> {
    let here = registers_here();
    // SAFETY: they are those of this very function.
    match unsafe { cached_callers(&here, buffer) } {
        Some(count) => Ok(count),
        // A copy, so that only this arm needs the registers in memory.
        None => by_walk(&{ here }, 1, buffer),
    }
}

/// Like [`callers`], from the frame that `registers` of the current thread describe, with that frame.
///
/// # Errors
///
/// As for [`callers`].
pub fn addresses(
    registers: &Registers<Native>,
    buffer: &mut [usize],
) -> Result<usize, Unavailable> {
    by_walk(registers, 0, buffer)
}

#[inline(never)]
fn by_walk(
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
            // One frame more caches the rule of the last, by which the shortcut knows it for code.
            let wanted = (free.len() + 1).saturating_add(to_skip).min(room.len());
            let found = walk.fill_part(room.get_mut(..wanted).unwrap_or_default());
            let sound = check.count_sound(found);
            let kept = found.get(to_skip..sound).unwrap_or_default();
            let has_more = kept.len() > free.len();
            for (place, frame) in free.iter_mut().zip(kept) {
                *place = machine_address(frame);
            }
            self.count += kept.len().min(free.len());
            to_skip = to_skip.saturating_sub(sound);
            if sound < wanted || has_more {
                return walk.stop().unwrap_or(Stop::Short(Cause::BufferFull));
            }
        }
    }
}
