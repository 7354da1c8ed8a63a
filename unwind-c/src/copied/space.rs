//! The code of one process, as its mappings change.

use std::ffi::{c_char, c_void};
use std::ptr;

use unwind_core::{Arch, LoadBias, for_architecture};
use unwind_process::linux::MapsEntry;
use unwind_process::{AddressSpace, Mapping};

use super::architecture::{self, PerArchitecture};
use super::loader::{self, uwc_loader};
use super::module::uwc_module;
use crate::boundary::argument::{array, code_bytes, range};
use crate::boundary::growable::{self, Growable};
use crate::boundary::handle::{self, Handle};
use crate::boundary::{
    Error, Fault, UWC_ERROR_ARGUMENT, UWC_ERROR_NOT_FOUND, call, call_in_handler, set_last_error,
    uwc_status,
};

/// The code of one process. Tell it of each executable mapping, oldest first; a new one replaces
/// whatever it covers.
pub struct uwc_space(pub(super) PerArchitecture);

impl Handle for uwc_space {
    const TAG: [u8; 8] = *b"uwc spac";
}

/// Evaluates an expression with the `AddressSpace` in a handle, whatever its architecture.
macro_rules! change {
    ($handle:expr, $space:ident => $body:expr) => {{
        let uwc_space(any) = handle::get_mut($handle, "space")?;
        for_architecture!(any.architecture, A => {
            let $space = any.get_mut::<AddressSpace<A>>()?;
            $body
        })
    }};
}

impl<A: Arch> From<AddressSpace<A>> for uwc_space {
    fn from(space: AddressSpace<A>) -> Self {
        Self(PerArchitecture::new(A::ID, space))
    }
}

impl uwc_space {
    pub(crate) fn mapping_at(&self, address: u64) -> Option<Mapping<'_>> {
        for_architecture!(self.0.architecture, A => self.0.get::<AddressSpace<A>>().ok()?.mapping_at(address))
    }
}

/// Where an address lies, for a profiler that looks up names elsewhere.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_place {
    size: usize,
    /// The module's path as the process knew it. It has no terminating zero.
    path: *const c_char,
    path_length: usize,
    /// The GNU build id, Mach-O's UUID, or the GUID and age of a PDB. Null if there is none.
    build_id: *const u8,
    build_id_length: usize,
    /// What the module's file calls the address.
    file_address: u64,
    /// The stretch of the module's code that holds the address, and where in the file that starts.
    start: u64,
    end: u64,
    file_offset: u64,
}

// SAFETY: it starts with its size, and has only numbers and pointers.
unsafe impl Growable for uwc_place {}

/// Makes an address space with no code, for a `uwc_architecture`. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_new(
    architecture: u32,
    result: *mut *mut uwc_space,
) -> uwc_status {
    let make = || {
        let architecture = architecture::from_number(architecture)?;
        Ok(for_architecture!(architecture, A => AddressSpace::<A>::new().into()))
    };
    // SAFETY: the header's rules.
    unsafe { handle::create(result, make) }
}

/// Makes a copy for a child process, in constant time. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_fork(
    space: *const uwc_space,
    result: *mut *mut uwc_space,
) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe {
        handle::create(result, || {
            let uwc_space(any) = handle::get(space, "space")?;
            Ok(
                for_architecture!(any.architecture, A => any.get::<AddressSpace<A>>()?.fork().into()),
            )
        })
    }
}

/// Adds one executable mapping of a module's file, as `/proc/PID/maps` or perf reports it. For Windows
/// and macOS that may be the whole image, at offset 0.
///
/// The space keeps the module alive. It fails if the file has no code there. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_map_module(
    space: *mut uwc_space,
    start: u64,
    end: u64,
    file_offset: u64,
    module: *const uwc_module,
) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| unsafe {
        let (range, uwc_module(module)) = (range(start, end)?, handle::get(module, "module")?);
        Ok(change!(space, space => space.map_module(range, file_offset, module))?)
    })
}

/// Adds a whole module, where an address in the process is one in the file plus `bias`, as
/// `dl_iterate_phdr` reports it. The space keeps the module alive. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_add_module(
    space: *mut uwc_space,
    bias: u64,
    module: *const uwc_module,
) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| unsafe {
        let uwc_module(module) = handle::get(module, "module")?;
        Ok(change!(space, space => space.add_module(module, LoadBias::new(bias)))?)
    })
}

/// Adds executable memory that no file backs. `code` is null, or else its `end - start` bytes, from a
/// copy of which its frames are then worked out. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_map_anonymous(
    space: *mut uwc_space,
    start: u64,
    end: u64,
    code: *const c_void,
) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| unsafe {
        let range = range(start, end)?;
        match code_bytes(code, &range)? {
            Some(code) => change!(space, space => space.map_code(start, code.to_vec())),
            None => change!(space, space => space.map_anonymous(range)),
        }
        Ok(())
    })
}

/// Says that a range is no longer code: it was unmapped, or mapped again as data. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_unmap(
    space: *mut uwc_space,
    start: u64,
    end: u64,
) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| unsafe {
        change!(space, space => space.unmap(range(start, end)?));
        Ok(())
    })
}

/// Adds every executable mapping in the text of a `/proc/PID/maps`, and loads their files.
///
/// A file that cannot be used is no error, and its mappings count as code without tables. Such files
/// are counted in `unusable`, and `uwc_last_error` then has a line on each. `loader` and `unusable` may
/// be null. A malformed line is an error, but all the others are added. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_map_proc_maps(
    space: *mut uwc_space,
    loader: *const uwc_loader,
    text: *const c_char,
    length: usize,
    unusable: *mut usize,
) -> uwc_status {
    // SAFETY: the header's rules.
    call(|| unsafe {
        let (text, loader) =
            (array(text.cast::<u8>(), length, "text")?, loader::or_default(loader)?);
        let problems = change!(space, space => space.map_proc_maps(text, &loader));
        if !problems.is_empty() {
            set_last_error(
                &problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
            );
        }
        if !unusable.is_null() {
            unusable.write_unaligned(problems.len());
        }
        check_lines(text)
    })
}

fn check_lines(maps: &[u8]) -> Result<(), Error> {
    let is_bad =
        |line: &[u8]| !line.trim_ascii().is_empty() && MapsEntry::parse_all(line).count() == 0;
    let Some(index) = maps.split(|&byte| byte == b'\n').position(is_bad) else { return Ok(()) };
    Err(Error::new(
        UWC_ERROR_ARGUMENT,
        format_args!("line {} is not one of a maps file", index + 1),
    ))
}

/// Finds the module whose code holds `address`, or else gives `UWC_ERROR_NOT_FOUND`. The pointers are
/// the space's, and last until it is changed or freed. Handler: yes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_locate(
    space: *const uwc_space,
    address: u64,
    place: *mut uwc_place,
) -> uwc_status {
    // SAFETY: the header's rules.
    call_in_handler(|| unsafe {
        growable::size_at(place, "place")?;
        let mapping = handle::get(space, "space")?.mapping_at(address);
        let mapping = mapping.ok_or(Fault(UWC_ERROR_NOT_FOUND, "address"))?;
        let path = mapping.module().path().as_os_str().as_encoded_bytes();
        let build_id = mapping.module().build_id();
        let answer = uwc_place {
            size: 0,
            path: path.as_ptr().cast(),
            path_length: path.len(),
            build_id: build_id.map_or(ptr::null(), <[u8]>::as_ptr),
            build_id_length: build_id.map_or(0, <[u8]>::len),
            file_address: mapping.file_address(address).get(),
            start: mapping.range().start,
            end: mapping.range().end,
            file_offset: mapping.file_offset(),
        };
        growable::write(place, &answer, "place")
    })
}

/// Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_free(space: *mut uwc_space) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { handle::free(space, "space") }
}
