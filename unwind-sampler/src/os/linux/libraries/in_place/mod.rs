//! Reads a library where the loader has put it, so that it unwinds from the moment it is loaded.
//!
//! A signal handler may call all of this. It needs no earlier set-up and no allocator, only room
//! for its copies.

mod eh_frame;
mod exidx;
mod index;

use std::cell::RefCell;
use std::ffi::c_int;
use std::{ptr, slice};

use object::elf;
use unwind_core::{Answer, Arch, Architecture, Step, Unwinder};
use unwind_dwarf::{CallFrameInfo, DwarfScratch};
use unwind_process::Scratch;

use super::elf::{HeaderBuffer, LoadedElf};
use super::link_map;
use crate::arch::Native;
use crate::os::memory::PAGE;
use crate::os::unix::pages::Pages;
use crate::world::{LateLibrary, LibraryId};

/// The start of glibc's `struct dl_find_object`, with room for the rest on any architecture.
#[derive(Default)]
#[repr(C)]
struct FoundObject {
    flags: u64,
    start: usize,
    rest: [u64; 16],
}

type FindObject = unsafe extern "C" fn(address: usize, result: &mut FoundObject) -> c_int;

// A weak reference, which is null before glibc 2.35. `dlsym` would take the loader's lock.
std::arch::global_asm!(
    ".ifndef unwind_sampler_find_object",
    ".weak _dl_find_object, unwind_sampler_find_object",
    ".hidden unwind_sampler_find_object",
    ".pushsection .data.rel.ro.unwind_sampler_find_object, \"aw\"",
    ".balign 8",
    "unwind_sampler_find_object: .dc.a _dl_find_object",
    ".popsection",
    ".endif",
);

#[inline(never)]
fn find_object() -> Option<FindObject> {
    unsafe extern "C" {
        static unwind_sampler_find_object: Option<FindObject>;
    }
    // SAFETY: the assembly above defines it, and the loader has filled it in before any code ran.
    unsafe { unwind_sampler_find_object }
}

/// Whether the C library can tell a signal handler which library holds an address.
pub(super) fn is_available() -> bool {
    find_object().is_some()
}

fn start_of_library_at(address: u64) -> Option<usize> {
    let mut found = FoundObject::default();
    // SAFETY: glibc documents the function as safe in a handler, and the result has room enough.
    let status = unsafe { find_object()?(address.try_into().ok()?, &mut found) };
    (status == 0).then_some(found.start)
}

/// Whether `library` is still the one at `address`. Where the loader confirms that its fingerprint
/// lies in the first page of the one that is there, that is read directly, to spare a system call.
///
/// # Safety
///
/// Whichever library lies there now must stay loaded during the call.
pub(crate) unsafe fn is_in_place_while_in_use(library: &LibraryId, address: u64) -> bool {
    let bytes = library.fingerprint.addresses();
    match start_of_library_at(address) {
        Some(start) if start <= bytes.start && bytes.end - start <= PAGE => {
            let first = ptr::with_exposed_provenance(bytes.start);
            // SAFETY: the first page of a loaded library is readable, and the caller keeps it loaded.
            library.fingerprint.matches(unsafe { slice::from_raw_parts(first, bytes.len()) })
        }
        _ => library.fingerprint.is_in_place(),
    }
}

/// Where the program, the vDSO and each library on the loader's list start. Not for a handler.
pub(crate) fn loaded_libraries() -> Vec<usize> {
    let from_the_kernel =
        [link_map::program_start(), link_map::auxiliary_value(libc::AT_SYSINFO_EHDR)];
    link_map::entries(link_map::head()).map(|entry| entry.bias).chain(from_the_kernel).collect()
}

/// Finds the library whose code holds an address.
pub(crate) struct LibraryFinder(RefCell<Pages>);

impl LibraryFinder {
    pub(crate) fn new() -> Self {
        Self(Pages::new(size_of::<HeaderBuffer>()).into())
    }

    pub(crate) fn find(&self, address: u64) -> Option<LateLibrary> {
        self.find_in(start_of_library_at(address)?, address)
    }

    /// The same with any C library. `starts` are those of [`loaded_libraries`], at any earlier time.
    pub(crate) fn find_among(&self, starts: &[usize], address: u64) -> Option<LateLibrary> {
        let listed = || starts.iter().copied().filter(|&start| start as u64 <= address).max();
        // For a program with gaps between its segments, glibc gives the start of the segment.
        self.find(address).or_else(|| self.find_in(listed()?, address))
    }

    fn find_in(&self, start: usize, address: u64) -> Option<LateLibrary> {
        let mut buffer = self.0.try_borrow_mut().ok()?;
        let loaded = LoadedElf::read(start, |_| None, buffer.bytes().first_chunk_mut()?)?;
        let range_of = |kind| loaded.segments(kind).next().map_or(0..0, |segment| segment.range);
        let code =
            loaded.segments(elf::PT_LOAD).find(|s| s.is_code && s.range.contains(&address))?;
        Some(LateLibrary {
            id: loaded.id(),
            code: code.range,
            eh_frame_index: range_of(elf::PT_GNU_EH_FRAME),
            // Other architectures use the same number for other things.
            arm_index: if Native::ID == Architecture::Arm {
                range_of(elf::PT_ARM_EXIDX)
            } else {
                0..0
            },
        })
    }
}

/// Room for the entries of a library's tables that describe one function.
pub(crate) struct TableCopies(Pages);

impl Default for TableCopies {
    fn default() -> Self {
        Self(Pages::new(exidx::BUFFER_BYTES + eh_frame::BUFFER_BYTES))
    }
}

impl TableCopies {
    /// Makes one step of the default chain, with the tables of a library that no module stands for.
    #[inline(never)]
    pub(crate) fn step(
        &mut self,
        library: &LateLibrary,
        step: &mut Step<'_, Native>,
        scratch: &mut Scratch<Native>,
    ) -> Answer {
        let Some((eh_frame, ehabi)) = self.copy(library, step.lookup_address()) else {
            return Answer::NotMine;
        };
        let dwarf = eh_frame.as_ref().map(|table| table.loaded_at(Default::default()));
        let has_bytes = step.frame_code().is_some_and(|code| !code.known_bytes().1.is_empty());
        // With neither tables nor code, the chain would guess by frame pointers, and cache that.
        if !has_bytes && dwarf.is_none() && ehabi.is_none() {
            return Answer::NotMine;
        }
        scratch.step_with_tables(step, &dwarf, &ehabi)
    }

    /// Makes one step by those tables alone.
    pub(crate) fn step_without_analysis(
        &mut self,
        library: &LateLibrary,
        step: &mut Step<'_, Native>,
        scratch: &mut DwarfScratch,
    ) -> Answer {
        let Some((eh_frame, ehabi)) = self.copy(library, step.lookup_address()) else {
            return Answer::NotMine;
        };
        let dwarf = eh_frame.as_ref().map(|table| table.loaded_at(Default::default()));
        dwarf.or_sharing_scratch(ehabi).step(step, scratch)
    }

    #[inline]
    fn copy(&mut self, library: &LateLibrary, address: u64) -> Option<CopiedEntries<'_>> {
        let (for_exidx, for_eh_frame) = self.0.bytes().split_first_chunk_mut()?;
        let ehabi = (Native::ID == Architecture::Arm)
            .then(|| exidx::copy_entry(&library.arm_index, address, for_exidx));
        Some((
            eh_frame::copy_entry(&library.eh_frame_index, address, for_eh_frame),
            ehabi.flatten(),
        ))
    }
}

type CopiedEntries<'a> = (Option<CallFrameInfo<&'a [u8]>>, Option<exidx::CopiedEntry<'a>>);
