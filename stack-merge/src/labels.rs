//! A copy of a label stack.

use core::fmt;
use core::iter::FusedIterator;

use crate::{Label, record};

/// A copy of a label stack: an iterator over its entries, oldest first.
///
/// If any were [lost](Self::lost), the last item is a label called `[labels lost]`.
#[derive(Clone, Default)]
pub struct Labels<'a> {
    /// The number of lost labels as a `u64`, then the records.
    bytes: &'a [u8],
    unread: Option<&'a [u8]>,
}

impl<'a> Labels<'a> {
    /// Reads what [`as_bytes`](Self::as_bytes) gave, in this version of the crate.
    ///
    /// Any bytes are safe. The labels end at the first one that is damaged.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self { bytes, unread: bytes.get(record::UNIT..) }
    }

    /// The whole copy, to put into a queue of samples. It points to nothing else, and is empty for
    /// an empty stack.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// How many of the youngest labels fitted neither on the stack nor into the copy.
    pub fn lost(&self) -> u64 {
        self.bytes.first_chunk().map_or(0, |count| u64::from_le_bytes(*count))
    }
}

impl<'a> Iterator for Labels<'a> {
    type Item = Label<'a>;

    fn next(&mut self) -> Option<Label<'a>> {
        let unread = self.unread.take()?;
        match record::decode(unread) {
            Some((label, rest)) => {
                self.unread = Some(rest);
                Some(label)
            }
            None => (self.lost() > 0 || !unread.is_empty()).then_some(Label::new("[labels lost]")),
        }
    }
}

impl FusedIterator for Labels<'_> {}

impl fmt::Debug for Labels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
