//! The loaded images, from the list that dyld keeps for debuggers. Unlike dyld's functions, that
//! needs no lock, and has dyld itself.

use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::{iter, ptr, thread};

use mach2::kern_return::KERN_SUCCESS;
use mach2::task::task_info;
use mach2::task_info::{TASK_DYLD_INFO, TASK_DYLD_INFO_COUNT, task_dyld_info};
use mach2::traps::mach_task_self;
use mach2::vm::mach_vm_region;
use mach2::vm_prot::VM_PROT_EXECUTE;
use mach2::vm_region::{VM_REGION_BASIC_INFO_64, vm_region_basic_info_64};
use object::LittleEndian as LE;
use object::macho::{LC_UUID, MachHeader64};
use object::read::macho::{MachHeader, Segment};

use crate::os::interface::{Image, LoadedCode};
use crate::os::memory;

/// Offsets in `dyld_all_image_infos`, of `<mach-o/dyld_images.h>`. The last two are from macOS 10.12.
const COUNT: usize = 4;
const ARRAY: usize = 8;
const DYLD_HEADER: usize = 32;
const TIME_OF_CHANGE: usize = 184;
const DYLD_PATH: usize = 192;
/// A `dyld_image_info` has the addresses of a header and of a path, and a date.
const ENTRY_BYTES: usize = 24;
/// Enough for any image's load commands.
const HEADER_BYTES: usize = 32 << 10;
const ATTEMPTS: usize = 100;

/// The address of that structure, or 0 if the kernel does not know it.
fn all_image_infos() -> usize {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    if ADDRESS.load(Relaxed) == 0 {
        let (mut info, mut words) = (task_dyld_info::default(), TASK_DYLD_INFO_COUNT);
        // SAFETY: the structure and its size are those of the flavor.
        unsafe { task_info(mach_task_self(), TASK_DYLD_INFO, (&raw mut info).cast(), &mut words) };
        ADDRESS.store(info.all_image_info_addr as usize, Relaxed);
    }
    ADDRESS.load(Relaxed)
}

fn word(address: usize) -> Option<usize> {
    memory::read_array(address).map(usize::from_le_bytes)
}

pub(crate) struct Process;

impl LoadedCode for Process {
    fn generation() -> u64 {
        let infos = ptr::with_exposed_provenance::<u8>(all_image_infos());
        // SAFETY: the structure lasts as long as the process, and dyld writes this word whole.
        let time =
            (!infos.is_null()).then(|| unsafe { &*infos.add(TIME_OF_CHANGE).cast::<AtomicU64>() });
        time.map_or(0, |time| time.load(Acquire))
    }

    fn images() -> Option<Vec<Image>> {
        let infos = all_image_infos();
        let entries = || {
            let array = word(infos + ARRAY).filter(|&array| array != 0)?;
            let count = u32::from_le_bytes(memory::read_array(infos + COUNT)?) as usize;
            let entry = |index| {
                Some((word(array + index * ENTRY_BYTES)?, word(array + index * ENTRY_BYTES + 8)?))
            };
            let all: Vec<_> = (0..count).map_while(entry).collect();
            (word(infos + ARRAY)? == array).then_some(all)
        };
        // dyld takes the array away while it changes it.
        let mut all = (0..ATTEMPTS).find_map(|_| entries().ok_or_else(thread::yield_now).ok())?;
        all.extend(word(infos + DYLD_HEADER).zip(word(infos + DYLD_PATH)));
        all.sort_unstable();
        all.dedup_by_key(|(header, _)| *header);
        let mut buffer = vec![0; HEADER_BYTES];
        Some(
            all.into_iter().filter_map(|(header, path)| image(header, path, &mut buffer)).collect(),
        )
    }

    fn path_of(image: &Image) -> Option<PathBuf> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        let path = CStr::from_bytes_until_nul(memory::read_into(image.handle, &mut buffer)).ok()?;
        Some(OsStr::from_bytes(path.to_bytes()).into())
    }

    fn is_systems(path: &Path) -> bool {
        path.starts_with("/usr/lib") || path.starts_with("/System")
    }

    fn executable_memory() -> Vec<Range<u64>> {
        let region_from = |mut start: u64| {
            let (mut size, mut info) = (0, vm_region_basic_info_64::default());
            let (to, mut words) = ((&raw mut info).cast(), vm_region_basic_info_64::count());
            // SAFETY: the structure and its size are those of the flavor, which gives no port.
            let status = unsafe {
                mach_vm_region(
                    mach_task_self(),
                    &mut start,
                    &mut size,
                    VM_REGION_BASIC_INFO_64,
                    to,
                    &mut words,
                    &mut 0,
                )
            };
            (status == KERN_SUCCESS)
                .then_some((start..start + size, info.protection & VM_PROT_EXECUTE != 0))
        };
        let regions = iter::successors(region_from(0), |(range, _)| region_from(range.end));
        regions.filter_map(|(range, is_code)| is_code.then_some(range)).collect()
    }
}

fn image(start: usize, path: usize, buffer: &mut [u8]) -> Option<Image> {
    let bytes = memory::read_into(start, buffer);
    let mut commands =
        MachHeader64::<LE>::parse(bytes, 0).ok()?.load_commands(LE, bytes, 0).ok()?;
    let (mut mark, mut text_bytes) = (start, None);
    while let Ok(Some(command)) = commands.next() {
        if command.cmd() == LC_UUID {
            mark = start + (command.raw_data().as_ptr().addr() - bytes.as_ptr().addr());
        } else if let Ok(Some((segment, _))) = command.segment_64()
            && segment.name() == b"__TEXT"
        {
            text_bytes = Some(segment.vmsize(LE));
        }
    }
    Some(Image {
        range: start as u64..(start as u64).checked_add(text_bytes?)?,
        mark,
        handle: path,
    })
}
