//! A code map made of slices.

use crate::{Code, CodeMap, Version};

/// A fixed code map of a few stretches of code, which are searched in order.
///
/// Each one that is made is an address space of its own, so keep it for as long as its rules
/// should stay cached.
#[derive(Clone, Copy, Debug)]
pub struct CodeSlices<'a> {
    regions: &'a [Code<'a>],
    entry_point: Option<u64>,
    version: Version,
}

impl<'a> CodeSlices<'a> {
    /// An address space in which these regions, and nothing else, are code.
    pub fn new(regions: &'a [Code<'a>]) -> Self {
        Self { regions, entry_point: None, version: Version::unique() }
    }

    /// This address space, with the address (and Thumb bit) at which its program starts.
    #[must_use]
    pub fn with_entry_point(self, address: u64) -> Self {
        Self { entry_point: Some(address), ..Self::new(self.regions) }
    }
}

impl CodeMap for CodeSlices<'_> {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        self.regions.iter().find(|code| code.range().contains(&address)).copied()
    }

    fn version(&self) -> Version {
        self.version
    }

    fn pointer_auth_mask(&self) -> Option<u64> {
        self.regions.iter().find_map(|code| code.abi().pointer_auth_mask())
    }

    fn entry_point(&self, address: u64) -> Option<u64> {
        let region = self.code_at(address)?.range();
        self.entry_point.filter(|entry| region.contains(entry))
    }
}
