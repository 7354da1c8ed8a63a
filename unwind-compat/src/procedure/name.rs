//! The names of a function and of its file.

use std::ffi::{c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use unwind_sampler::Mapping;
use unwind_sampler::on_demand::{Cursor, with_mapping_at};

use crate::address_space::{AddressSpace, is_local};
use crate::cursor::{CursorRoom, with_cursor};
use crate::export::export;
use crate::status::{Error, status};

/// Gives a name for an address, and the address in the process from which offsets count.
type Namer = for<'a> fn(Mapping<'a>, u64) -> Option<(&'a [u8], u64)>;

fn function(mapping: Mapping<'_>, address: u64) -> Option<(&[u8], u64)> {
    let (start, name) = mapping.module().elf_symbol_at(mapping.file_address(address))?;
    Some((name, mapping.bias().to_process(start)))
}

fn file(mapping: Mapping<'_>, _: u64) -> Option<(&[u8], u64)> {
    let start = mapping.range().start.wrapping_sub(mapping.file_offset());
    Some((mapping.module().path().as_os_str().as_bytes(), start))
}

/// Where the caller wants a name and an offset.
struct Reply {
    buffer: *mut c_char,
    size: usize,
    offset: *mut usize,
}

impl Reply {
    /// # Safety
    ///
    /// The buffer must be null or have `size` bytes, and the offset must be null or valid.
    unsafe fn new(buffer: *mut c_char, size: usize, offset: *mut usize) -> Self {
        Self { buffer, size: if buffer.is_null() { 0 } else { size }, offset }
    }

    fn for_frame(self, cursor: &Cursor, namer: Namer) -> Result<c_int, Error> {
        self.fill(cursor.frame().lookup_address(), cursor.frame().address(), namer)
    }

    fn for_address(self, space: *const AddressSpace, address: usize, namer: Namer) -> c_int {
        status(|| match is_local(space) {
            true => self.fill(address as u64, address as u64, namer),
            false => Err(Error::Invalid),
        })
    }

    fn fill(self, lookup_address: u64, address: u64, namer: Namer) -> Result<c_int, Error> {
        self.write_name(b"");
        let fits = with_mapping_at(lookup_address, |mapping| {
            let (name, start) = namer(mapping, lookup_address)?;
            // SAFETY: `new` was promised this.
            if let Some(offset) = unsafe { self.offset.as_mut() } {
                *offset = address.wrapping_sub(start) as usize;
            }
            Some(self.write_name(name))
        });
        if fits.flatten().ok_or(Error::NoInfo)? { Ok(0) } else { Err(Error::NoMemory) }
    }

    /// Writes as much as fits before a terminator, and says whether that was all.
    fn write_name(&self, name: &[u8]) -> bool {
        let Some(room) = self.size.checked_sub(1) else { return false };
        let length = name.len().min(room);
        // SAFETY: `new` was promised `size` bytes, which is more than `length`.
        unsafe {
            self.buffer.copy_from_nonoverlapping(name.as_ptr().cast(), length);
            self.buffer.add(length).write(0);
        }
        length == name.len()
    }
}

export! {
    fn get_proc_name(cursor: *mut CursorRoom, buffer: *mut c_char, size: usize, offset: *mut usize) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { with_cursor(cursor, |at| Reply::new(buffer, size, offset).for_frame(at, function)) }
    }

    fn get_elf_filename(cursor: *mut CursorRoom, buffer: *mut c_char, size: usize, offset: *mut usize) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { with_cursor(cursor, |at| Reply::new(buffer, size, offset).for_frame(at, file)) }
    }

    fn get_proc_name_by_ip(
        space: *const AddressSpace, address: usize, buffer: *mut c_char, size: usize, offset: *mut usize
    ) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { Reply::new(buffer, size, offset) }.for_address(space, address, function)
    }

    fn get_elf_filename_by_ip(
        space: *const AddressSpace, address: usize, buffer: *mut c_char, size: usize, offset: *mut usize
    ) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { Reply::new(buffer, size, offset) }.for_address(space, address, file)
    }
}
