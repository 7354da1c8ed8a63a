//! The frames at which walks have run over their budget, until somebody finishes their analysis.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::world::FrameKey;

/// A frame may push another out of its place. The next walk that stops there notes it again.
static FRAMES: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

/// **A signal handler may call this.**
pub(super) fn note(frame: FrameKey) {
    let hash = (frame.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
    FRAMES[usize::from(hash)].store(frame.0, Relaxed);
}

pub(super) fn take() -> impl Iterator<Item = FrameKey> {
    let noted = FRAMES.iter().filter(|place| place.load(Relaxed) != 0);
    noted.map(|place| FrameKey(place.swap(0, Relaxed))).filter(|frame| frame.0 != 0)
}
