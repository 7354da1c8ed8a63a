//! What the dynamic loader has loaded.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::{ptr, slice};

#[cfg(target_pointer_width = "32")]
use libc::Elf32_Phdr as ProgramHeader;
#[cfg(target_pointer_width = "64")]
use libc::Elf64_Phdr as ProgramHeader;

const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
const NT_GNU_BUILD_ID: u32 = 3;
pub(super) const MAX_FINGERPRINT: usize = 128;

/// The part of a loadable segment that comes from the file, at its addresses in the process.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Segment {
    pub(super) range: Range<u64>,
    pub(super) file_offset: u64,
}

/// Bytes of a loaded object that tell it from another at the same address.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint {
    pub(super) address: usize,
    pub(super) bytes: Vec<u8>,
    /// If not, they are the first program headers of loadable segments.
    pub(super) is_build_id: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Object {
    pub(super) bias: u64,
    pub(super) name: Vec<u8>,
    pub(super) segments: Vec<Segment>,
    pub(super) fingerprint: Fingerprint,
}

impl Object {
    pub(super) fn range(&self) -> Range<u64> {
        let ranges = || self.segments.iter().map(|segment| &segment.range);
        let start = ranges().map(|range| range.start).min().unwrap_or(0);
        start..ranges().map(|range| range.end).max().unwrap_or(0)
    }

    pub(super) fn build_id(&self) -> Option<&[u8]> {
        self.fingerprint.is_build_id.then_some(&self.fingerprint.bytes)
    }
}

fn for_each<F: FnMut(&libc::dl_phdr_info, usize) -> bool>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&libc::dl_phdr_info, usize) -> bool>(
        info: *mut libc::dl_phdr_info,
        size: usize,
        visit: *mut c_void,
    ) -> c_int {
        let mut whole = std::mem::MaybeUninit::<libc::dl_phdr_info>::zeroed();
        // SAFETY: the loader gives `size` bytes, which in old ones end early; zeroes are valid for
        // the rest. `visit` is the closure given below.
        let go_on = unsafe {
            let length = size.min(size_of::<libc::dl_phdr_info>());
            ptr::copy_nonoverlapping(info.cast::<u8>(), whole.as_mut_ptr().cast(), length);
            (*visit.cast::<F>())(whole.assume_init_ref(), size)
        };
        c_int::from(!go_on)
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

/// How many objects have been loaded and unloaded, if the loader counts them.
pub(super) fn generation() -> Option<(u64, u64)> {
    let mut counts = None;
    for_each(|info, size| {
        let has_counts = size > std::mem::offset_of!(libc::dl_phdr_info, dlpi_subs);
        counts = has_counts.then_some((info.dlpi_adds, info.dlpi_subs));
        false
    });
    counts
}

/// The loader's lock is held during the callback, and an allocator that takes backtraces may wait
/// for that lock while it holds its own. So all that is copied there goes into room made before.
#[derive(Default)]
struct Copies {
    objects: Vec<Copied>,
    headers: Vec<ProgramHeader>,
    bytes: Vec<u8>,
}

struct Copied {
    bias: usize,
    headers: Range<usize>,
    name: Range<usize>,
    fingerprint: Range<usize>,
    fingerprint_address: usize,
    is_build_id: bool,
}

fn append<T: Copy>(to: &mut Vec<T>, items: &[T]) -> Option<Range<usize>> {
    let start = to.len();
    (items.len() <= to.capacity() - start).then(|| to.extend_from_slice(items))?;
    Some(start..to.len())
}

impl Copies {
    /// # Safety
    ///
    /// Only within the callback that was given `info`.
    unsafe fn add(&mut self, info: &libc::dl_phdr_info) -> Option<()> {
        if info.dlpi_phdr.is_null() {
            return Some(());
        }
        let bias = info.dlpi_addr as usize;
        // SAFETY: the object stays loaded during the callback.
        let (headers, name, build_id) = unsafe {
            let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let name = (!info.dlpi_name.is_null()).then(|| CStr::from_ptr(info.dlpi_name));
            (headers, name.map_or(&[][..], CStr::to_bytes), build_id(headers, bias))
        };
        let loads = &headers[headers.iter().position(|h| h.p_type == PT_LOAD).unwrap_or(0)..];
        // SAFETY: program headers have no padding.
        let loads = unsafe { slice::from_raw_parts(loads.as_ptr().cast(), size_of_val(loads)) };
        let build_id = build_id.filter(|id| (1..=MAX_FINGERPRINT).contains(&id.len()));
        let fingerprint = build_id.unwrap_or(&loads[..loads.len().min(MAX_FINGERPRINT)]);
        let copied = Copied {
            bias,
            headers: append(&mut self.headers, headers)?,
            name: append(&mut self.bytes, name)?,
            fingerprint: append(&mut self.bytes, fingerprint)?,
            fingerprint_address: fingerprint.as_ptr().addr(),
            is_build_id: build_id.is_some(),
        };
        (self.objects.len() < self.objects.capacity()).then(|| self.objects.push(copied))
    }

    #[allow(clippy::useless_conversion, reason = "the fields are narrower on 32-bit targets")]
    fn object(&self, copied: &Copied) -> Object {
        let start = |load: &ProgramHeader| copied.bias.wrapping_add(load.p_vaddr as usize) as u64;
        let segment = |load: &ProgramHeader| Segment {
            range: start(load)..start(load).saturating_add(load.p_filesz.into()),
            file_offset: load.p_offset.into(),
        };
        let loads = || self.headers[copied.headers.clone()].iter().filter(|h| h.p_type == PT_LOAD);
        Object {
            // A bias below zero wraps at the width of a pointer, and a `LoadBias` at 64 bits.
            bias: loads().next().map_or(0, |load| start(load).wrapping_sub(load.p_vaddr.into())),
            name: self.bytes[copied.name.clone()].to_vec(),
            segments: loads().map(segment).collect(),
            fingerprint: Fingerprint {
                address: copied.fingerprint_address,
                bytes: self.bytes[copied.fingerprint.clone()].to_vec(),
                is_build_id: copied.is_build_id,
            },
        }
    }
}

/// # Safety
///
/// The object must stay loaded at `bias` while the result is used.
unsafe fn build_id(headers: &[ProgramHeader], bias: usize) -> Option<&[u8]> {
    let is_loaded = |notes: &&ProgramHeader| {
        headers.iter().filter(|load| load.p_type == PT_LOAD).any(|load| {
            let offset = notes.p_vaddr.wrapping_sub(load.p_vaddr);
            offset <= load.p_filesz && notes.p_filesz <= load.p_filesz - offset
        })
    };
    headers.iter().filter(|header| header.p_type == PT_NOTE).filter(is_loaded).find_map(|notes| {
        let start = ptr::with_exposed_provenance(bias.wrapping_add(notes.p_vaddr as usize));
        // SAFETY: the notes lie within a loaded segment.
        let bytes = unsafe { slice::from_raw_parts(start, notes.p_filesz as usize) };
        find_build_id(bytes, if notes.p_align == 8 { 8 } else { 4 })
    })
}

fn find_build_id(mut notes: &[u8], alignment: usize) -> Option<&[u8]> {
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?));
        let name_end = 12usize.checked_add(word(0)? as usize)?;
        let start = name_end.checked_next_multiple_of(alignment)?;
        let end = start.checked_add(word(4)? as usize)?;
        if word(8)? == NT_GNU_BUILD_ID && notes.get(12..name_end)? == b"GNU\0" {
            return notes.get(start..end);
        }
        notes = notes.get(end.checked_next_multiple_of(alignment)?..)?;
    }
}

/// Every loaded object, in the loader's order.
pub(super) fn objects() -> Vec<Object> {
    let mut room = 64;
    loop {
        let mut copies = Copies::default();
        copies.objects.reserve(room);
        copies.headers.reserve(room * 16);
        copies.bytes.reserve(room * 256);
        let mut fits = true;
        for_each(|info, _| {
            // SAFETY: this is the callback.
            fits = unsafe { copies.add(info) }.is_some();
            fits
        });
        if fits {
            return copies.objects.iter().map(|copied| copies.object(copied)).collect();
        }
        room *= 4;
    }
}
