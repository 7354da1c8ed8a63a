//! Windows modules, whose code may lie in anonymous memory.
//!
//! A PE file's sections seldom start on a page of the file, so Wine maps only the header, and reads
//! the rest into anonymous memory. The header's place says where every section is.

use std::ops::Range;

use unwind_core::LoadBias;

use super::range_map::RangeMap;
use crate::Module;

#[derive(Clone, Default)]
pub(super) struct LoadedImages(RangeMap<(Module, LoadBias)>);

impl LoadedImages {
    /// Notes a module whose header is at `address`, and gives the addresses that it takes.
    pub(super) fn add(&mut self, address: u64, module: &Module) -> Option<Range<u64>> {
        let range = address..address.checked_add(module.image().loaded_size?)?;
        let bias = LoadBias::new(address.wrapping_sub(module.base_address().get()));
        self.forget(&range, |_| true);
        self.0.insert(range.clone(), (module.clone(), bias));
        Some(range)
    }

    /// The image that holds the start of `range`, unless that is its header.
    pub(super) fn around(&self, range: &Range<u64>) -> Option<(Module, LoadBias)> {
        let (image, found) = self.0.entry_at(range.start)?;
        (image.start < range.start && range.end <= image.end).then(|| found.clone())
    }

    /// Forgets the images whose headers something has replaced.
    pub(super) fn forget_headers_in(&mut self, range: &Range<u64>) {
        self.forget(range, |image| range.contains(&image.start));
    }

    /// Forgets those of the images that overlap `range` that are gone.
    pub(super) fn forget(&mut self, range: &Range<u64>, is_gone: impl Fn(&Range<u64>) -> bool) {
        let overlapping = self.0.overlapping(range.clone()).map(|(image, _)| image);
        for image in overlapping.filter(is_gone).collect::<Vec<_>>() {
            self.0.remove(image);
        }
    }
}
