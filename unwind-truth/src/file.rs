//! A recording as bytes.

use serde::Deserialize;

use crate::recording::{BLOCK, Contents, MAX_STACK_COPY, StackCopy, StoredSample};
use crate::{Error, Image, Recording};

/// How many stacks a sample may hold: the thread's own, and its alternate stacks.
const MAX_STACKS: usize = 64;
/// Bounds the unpacked bytes, and again the lists made of them, which may be twenty times as large.
const MAX_UNPACKED: usize = 1 << 30;
const MAGIC: &[u8] = b"unwind-truth\n";
const VERSION: u8 = 1;

impl Recording {
    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    ///
    /// # Errors
    /// If the bytes are not a recording, are of a later version or damaged, or unpack to more
    /// than 1 GiB.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let packed = match bytes.strip_prefix(MAGIC) {
            Some([VERSION, packed @ ..]) => packed,
            Some([version, ..]) => return Err(Error::Version(*version)),
            _ => return Err(Error::NotARecording),
        };
        miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, MAX_UNPACKED)
            .ok()
            .and_then(|unpacked| Reader { rest: &unpacked, room: MAX_UNPACKED }.contents())
            .filter(Contents::is_consistent)
            .map(Self::new)
            .ok_or(Error::Damaged)
    }

    /// The recording as a file's contents.
    pub fn to_bytes(&self) -> Vec<u8> {
        let unpacked =
            postcard::to_allocvec(&self.contents).expect("numbers and vectors always serialise");
        [MAGIC, &[VERSION], &miniz_oxide::deflate::compress_to_vec_zlib(&unpacked, 9)].concat()
    }
}

/// Reads the fields in the order of their declaration, with one budget for all lists.
struct Reader<'a> {
    rest: &'a [u8],
    /// How much more the lists may take in memory.
    room: usize,
}

impl<'a> Reader<'a> {
    fn contents(&mut self) -> Option<Contents> {
        Some(Contents {
            machine: self.value()?,
            images: self.list(Self::image)?,
            callers: self.list(Self::value)?,
            blocks: self.bytes()?,
            samples: self.list(Self::sample)?,
        })
    }

    fn image(&mut self) -> Option<Image> {
        Some(Image {
            name: String::from_utf8(self.bytes()?).ok()?,
            bias: self.value()?,
            segments: self.list(Self::value)?,
            bytes: self.bytes()?,
        })
    }

    fn sample(&mut self) -> Option<StoredSample> {
        Some(StoredSample {
            registers: self.list(Self::value)?,
            stacks: self.list(Self::stack)?,
            caller: self.value()?,
        })
    }

    fn stack(&mut self) -> Option<StackCopy> {
        Some(StackCopy { start: self.value()?, blocks: self.list(Self::value)? })
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let count = self.value().filter(|&count: &usize| count <= self.rest.len())?;
        self.room = self.room.checked_sub(count.checked_mul(size_of::<T>())?)?;
        let mut list = Vec::with_capacity(count);
        for _ in 0..count {
            list.push(item(self)?);
        }
        Some(list)
    }

    fn bytes(&mut self) -> Option<Vec<u8>> {
        let bytes: &[u8] = self.value()?;
        self.room = self.room.checked_sub(bytes.len())?;
        Some(bytes.to_vec())
    }

    /// Reads a value of a fixed size. One that allocates would escape the budget.
    fn value<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let (value, rest) = postcard::take_from_bytes(self.rest).ok()?;
        self.rest = rest;
        Some(value)
    }
}

impl Contents {
    /// Whether every index is in range and every chain of callers ends.
    fn is_consistent(&self) -> bool {
        let is_below =
            |index: Option<u32>, limit| index.is_none_or(|index| (index as usize) < limit);
        let is_copy = |copy: &StackCopy| {
            copy.blocks.len() <= MAX_STACK_COPY as usize / BLOCK + 2
                && copy.blocks.iter().all(|&block| is_below(Some(block), self.blocks.len() / BLOCK))
        };
        let is_sample = |sample: &StoredSample| {
            sample.registers.len() == self.machine.register_count_and_sp().0
                && is_below(sample.caller, self.callers.len())
                && sample.stacks.len() <= MAX_STACKS
                && sample.stacks.iter().all(is_copy)
        };
        self.callers.iter().enumerate().all(|(index, caller)| is_below(caller.parent, index))
            && self.samples.iter().all(is_sample)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_share_one_budget() {
        // x86-64, no images, callers or blocks, then two samples with one register each.
        let rest = &[0, 0, 0, 0, 2, 1, 7, 0, 0, 1, 7, 0, 0];
        let needed = 2 * (size_of::<StoredSample>() + 8);
        assert_eq!(Reader { rest, room: needed }.contents().unwrap().samples.len(), 2);
        assert!(Reader { rest, room: needed - 1 }.contents().is_none());
    }
}
