//! The code map.

use core::ops::Range;

use unwind_core::{Code, CodeMap, Version};

use crate::exception_return::ADDRESSES;

/// Another code map, in which all is Thumb code, and EXC_RETURN counts as an address of code.
#[derive(Debug)]
pub struct Firmware<'a, C: ?Sized>(&'a C);

impl<'a, C: ?Sized> Firmware<'a, C> {
    /// `code` has the image.
    pub const fn new(code: &'a C) -> Self {
        Self(code)
    }
}

impl<C: CodeMap + ?Sized> CodeMap for Firmware<'_, C> {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        if ADDRESSES.contains(&address) {
            Some(Code::module(ADDRESSES))
        } else {
            self.0.code_at(address)
        }
    }

    fn version(&self) -> Version {
        self.0.version()
    }

    fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        self.0.changed_range(index)
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        self.0.function_at(address)
    }

    fn whole_function_at(&self, address: u64) -> Option<Range<u64>> {
        self.0.whole_function_at(address)
    }

    fn is_thumb(&self, _: u64) -> Option<bool> {
        Some(true)
    }

    fn is_unmapped(&self, address: u64) -> bool {
        self.0.is_unmapped(address)
    }

    fn entry_point(&self, address: u64) -> Option<u64> {
        self.0.entry_point(address)
    }

    fn is_program(&self, address: u64) -> bool {
        self.0.is_program(address)
    }
}
