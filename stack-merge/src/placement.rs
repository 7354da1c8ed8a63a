//! Which native frame holds an address on the stack.
//!
//! Where the frames do not decide, an entry moves toward the root: it may then enclose a frame that
//! it should follow, but never follows a frame that it should enclose.

use unwind_core::{Frame, FrameKind, StackPointer};

/// The largest red zone of any ABI. Where there is none, nothing lives there, and a signal's
/// handler has its frames further down on every system.
const RED_ZONE: u64 = 288;
/// How large a frame is believed to be when its caller's SP does not tell.
pub(crate) const OUTERMOST_FRAME: u64 = 64 << 10;

/// Where an address lies. Frames are numbered from the leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    In(usize),
    /// In the gap between this frame and the next older one.
    Above(usize),
    /// Past the end of the walk, or on a stack that it did not visit.
    Elsewhere,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NativeStack<'a> {
    pub(crate) frames: &'a [Frame],
    reached_root: bool,
    /// Whether every frame's bottom is known and no lower than its callee's.
    is_sorted: bool,
}

impl<'a> NativeStack<'a> {
    pub(crate) fn new(frames: &'a [Frame], reached_root: bool) -> Self {
        let rises = |below, frame| bottom(frame).filter(|&bottom| bottom >= below);
        Self { frames, reached_root, is_sorted: frames.iter().try_fold(0, rises).is_some() }
    }

    pub(crate) fn place(&self, address: u64) -> Place {
        self.find(address).unwrap_or(Place::Elsewhere)
    }

    /// Whether `address` is a little beyond the youngest frame.
    pub(crate) fn is_below_leaf(&self, address: u64) -> bool {
        let sp = self.frames.first().and_then(|leaf| leaf.sp().lower_bound());
        sp.and_then(|sp| sp.checked_sub(address)).is_some_and(|d| (1..OUTERMOST_FRAME).contains(&d))
    }

    fn find(&self, address: u64) -> Option<Place> {
        let mut index = self.nearest_below(address)?;
        let sp = self.frames.get(index)?.sp().lower_bound()?;
        if address < sp {
            return Some(Place::In(index));
        }
        // Any of the callers whose SP is unknown may hold it as well.
        let is_unknown = |frame: &Frame| frame.sp() == StackPointer::Unknown;
        while self.frames.get(index + 1).is_some_and(is_unknown) {
            index += 1;
        }
        let is_near = address - sp < OUTERMOST_FRAME;
        let Some(caller) = self.frames.get(index + 1) else {
            return (self.reached_root && is_near).then_some(Place::In(index));
        };
        let is_held = is_near || caller.sp().lower_bound().is_some_and(|top| address < top);
        is_held.then_some(if caller.gap().is_some() {
            Place::Above(index)
        } else {
            Place::In(index)
        })
    }

    /// The frame whose bottom is nearest at or below `address`. Going by distance, and not by the
    /// frames' order, works for a walk that crosses several stacks, wherever those lie.
    ///
    /// Of two frames with the same SP the older is chosen, since the younger takes no room.
    fn nearest_below(&self, address: u64) -> Option<usize> {
        if self.is_sorted {
            return self
                .frames
                .partition_point(|frame| bottom(frame) <= Some(address))
                .checked_sub(1);
        }
        let bottoms = self
            .frames
            .iter()
            .enumerate()
            .filter_map(|(index, frame)| Some((bottom(frame)?, index)));
        bottoms.filter(|&(bottom, _)| bottom <= address).max().map(|(_, index)| index)
    }
}

#[inline]
fn bottom(frame: &Frame) -> Option<u64> {
    let red_zone = if frame.kind() == FrameKind::Instruction { RED_ZONE } else { 0 };
    Some(frame.sp().lower_bound()?.saturating_sub(red_zone))
}
