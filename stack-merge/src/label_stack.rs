//! The labels and resume points of one thread or fiber.

use core::fmt;
use core::marker::PhantomData;

use unwind_core::ResumePoint;

use crate::record::{HEADER_OFFSET, Header, STRINGS_OFFSET, UNIT, padded};
use crate::word_stack::{Pushed, WordStack, load, store, store_bytes, words};
use crate::{Label, Labels};

const LABEL_BYTES: usize = 64 << 10;
const MAX_RESUME_POINTS: usize = 256;
const RESUME_POINT_BYTES: usize = 4 * UNIT;
const NO_REGISTER: u64 = u64::MAX;

/// The labels and resume points of one thread or fiber.
///
/// One thread pushes. It may be read at any instruction of that thread: by its signal handler, or
/// by another thread while it is suspended. Two writers, or a read while the writer runs, may give
/// wrong labels but are still safe. A signal handler that pushes while it interrupts a push is a
/// second writer.
///
/// It holds 256 resume points and 64 KiB of labels. A label takes 16 bytes, plus its name, text and
/// category, each rounded up to 8. A name or text is cut at 2,047 bytes and a category at 255. A
/// label that does not fit is [counted](Labels::lost).
pub struct LabelStack {
    labels: WordStack<{ words(LABEL_BYTES) }>,
    resume_points: WordStack<{ words(MAX_RESUME_POINTS * RESUME_POINT_BYTES) }>,
}

/// Pops its entry, and any younger ones, when it is dropped.
///
/// It stays on its thread:
///
/// ```compile_fail,E0277
/// static STACK: stack_merge::LabelStack = stack_merge::LabelStack::new();
/// let guard = STACK.push(stack_merge::Label::new("here"));
/// std::thread::spawn(move || drop(guard));
/// ```
#[must_use = "the entry is popped when the guard is dropped"]
pub struct Guard<'a> {
    pushed: Pushed<'a>,
    is_label: bool,
    not_send: PhantomData<*const ()>,
}

impl LabelStack {
    /// An empty stack. It is 72 KiB large, so make it a `static` or use `boxed`.
    pub const fn new() -> Self {
        Self { labels: WordStack::new(), resume_points: WordStack::new() }
    }

    /// Pushes a copy of `label`, strings included.
    #[inline(always)]
    pub fn push(&self, label: Label<'_>) -> Guard<'_> {
        let (header, [name, text, category]) = Header::of(&label);
        let text_offset = STRINGS_OFFSET + padded(name.len());
        let category_offset = text_offset + padded(text.len());
        let pushed = self.labels.push(
            category_offset + padded(category.len()),
            #[inline(always)]
            |record| {
                store(record, 0, label.address);
                store(record, HEADER_OFFSET, header.0);
                store_bytes(record, STRINGS_OFFSET, name);
                store_bytes(record, text_offset, text);
                store_bytes(record, category_offset, category);
            },
        );
        Guard { pushed, is_label: true, not_send: PhantomData }
    }

    /// Notes a native frame that is about to call JIT code, so that a walk can go on from it.
    #[inline]
    pub fn push_resume_point(&self, point: ResumePoint) -> Guard<'_> {
        let pushed = self.resume_points.push(RESUME_POINT_BYTES, |record| {
            store(record, 0, point.return_address());
            store(record, UNIT, point.sp());
            store(record, 2 * UNIT, point.frame_pointer().unwrap_or(NO_REGISTER));
            store(record, 3 * UNIT, point.thumb_frame_pointer().unwrap_or(NO_REGISTER));
        });
        Guard { pushed, is_label: false, not_send: PhantomData }
    }

    /// Copies the labels into `buffer`. The youngest that do not fit there count as lost.
    ///
    /// The copy needs 8 bytes more than the labels take on the stack. A signal handler may call
    /// this.
    pub fn labels<'b>(&self, buffer: &'b mut [u8]) -> Labels<'b> {
        if self.labels.is_empty() {
            return Labels::default();
        }
        let (words, used, mut lost) = self.labels.read();
        let room = buffer.len().saturating_sub(UNIT);
        let (mut kept, mut end) = (used, 0);
        if used > room {
            kept = 0;
            while end < used {
                end += Header(load(words, end + HEADER_OFFSET)).record_size();
                if end <= room { kept = end } else { lost += 1 }
            }
        }
        let Some(([count, records @ ..], _)) =
            buffer.get_mut(..UNIT + kept).map(<[u8]>::as_chunks_mut)
        else {
            return Labels::default();
        };
        *count = (lost as u64).to_le_bytes();
        for (index, chunk) in records.iter_mut().enumerate() {
            *chunk = load(words, index * UNIT).to_le_bytes();
        }
        Labels::from_bytes(buffer.get(..UNIT + kept).unwrap_or_default())
    }

    /// Copies the resume points into `buffer`, youngest first and as many as fit.
    ///
    /// A signal handler may call this.
    pub fn resume_points<'b>(&self, buffer: &'b mut [ResumePoint]) -> &'b [ResumePoint] {
        let (words, used, _) = self.resume_points.read();
        let count = used / RESUME_POINT_BYTES;
        for (point, index) in buffer.iter_mut().zip((0..count).rev()) {
            let field = |field: usize| load(words, index * RESUME_POINT_BYTES + field * UNIT);
            *point = ResumePoint::new(field(0), field(1));
            if field(2) != NO_REGISTER {
                *point = point.with_frame_pointer(field(2));
            }
            if field(3) != NO_REGISTER {
                *point = point.with_thumb_frame_pointer(field(3));
            }
        }
        buffer.get(..count).unwrap_or(buffer)
    }

    #[cfg(feature = "std")]
    pub(crate) fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.resume_points.is_empty()
    }

    #[cfg(feature = "std")]
    pub(crate) fn clear(&self) {
        self.labels.clear();
        self.resume_points.clear();
    }
}

impl Guard<'_> {
    /// Moves an interpreted frame to another line.
    #[inline]
    pub fn set_line(&self, line: u32) {
        self.update(|header| header.with_line(line));
    }

    /// Changes what [`Label::with_replaced`] says of an interpreted frame.
    #[inline]
    pub fn set_replaced(&self, replaced: bool) {
        self.update(|header| header.with_kind(header.kind().with_replaced(replaced)));
    }

    #[inline]
    fn update(&self, change: impl FnOnce(Header) -> Header) {
        if self.is_label {
            self.pushed.update(HEADER_OFFSET, |header| change(Header(header)).0);
        }
    }
}

impl Default for LabelStack {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for LabelStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LabelStack").finish_non_exhaustive()
    }
}

impl fmt::Debug for Guard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}
