//! Functions, inlined functions, files and lines from the PDB of a Windows binary.

use std::cell::Cell;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use pdb_addr2line::pdb::PDB;
use pdb_addr2line::{Context, ContextPdbData, TypeFormatterFlags};
use unwind_process::Module;

use super::source_frame::SourceFrame;

type Streams = ContextPdbData<'static, 'static, File>;
type Functions<'a> = Context<'a, 'static>;

self_cell::self_cell!(
    struct Parsed {
        owner: Streams,
        #[not_covariant]
        dependent: Functions,
    }
);

pub(super) struct Pdb {
    /// It is not used again after a panic. Symbolizers and profiles are `UnwindSafe` only if it is.
    parsed: AssertUnwindSafe<Parsed>,
    /// A PDB counts its addresses from here.
    base: u64,
    inlines: bool,
    has_panicked: Cell<bool>,
}

impl Pdb {
    /// Finds the PDB that was written together with the module.
    pub(super) fn find(module: &Module, inlines: bool) -> Option<Self> {
        let (candidates, id) = (module.pdb_candidates(), module.build_id()?);
        let parsed = candidates.iter().find_map(|path| unless_it_panics(|| open(path, id))?)?;
        Some(Self {
            parsed: AssertUnwindSafe(parsed),
            base: module.base_address().get(),
            inlines,
            has_panicked: Cell::new(false),
        })
    }

    /// Where the function at `address` starts, and the functions there, innermost first.
    pub(super) fn locate(&self, address: u64) -> Option<(u64, Vec<SourceFrame<'static>>)> {
        let rva = u32::try_from(address.checked_sub(self.base)?).ok()?;
        let frame = |name: Option<String>, file: Option<String>, line: Option<u32>| SourceFrame {
            linkage_name: name.map(Into::into),
            file: file.map(Into::into),
            line: line.filter(|&line| line != 0),
        };
        let look_up = |functions: &Functions<'_>| {
            if !self.inlines {
                let function = functions.find_function(rva).ok()??;
                return Some((function.start_rva, vec![frame(function.name, None, None)]));
            }
            let found = functions.find_frames(rva).ok()??;
            let frames = found.frames.into_iter();
            let frames = frames.map(|it| frame(it.function, it.file.map(Into::into), it.line));
            Some((found.start_rva, frames.collect()))
        };
        if self.has_panicked.get() {
            return None;
        }
        let found = unless_it_panics(|| self.parsed.with_dependent(|_, it| look_up(it)));
        self.has_panicked.set(found.is_none());
        let (start, frames) = found??;
        Some((self.base + u64::from(start), frames))
    }
}

fn open(path: &Path, id: &[u8]) -> Option<Parsed> {
    // Opening anything but a regular file could block.
    let mut pdb = PDB::open(File::open(Some(path).filter(|path| path.is_file())?).ok()?).ok()?;
    let information = pdb.pdb_information().ok()?;
    // Tools that edit a PDB raise the age in its header, but leave the one that the linker wrote.
    let age = pdb.debug_information().ok()?.age().unwrap_or(information.age);
    if [&information.guid.as_bytes()[..], &age.to_be_bytes()].concat() != id {
        return None;
    }
    // As in every other name, there are no parameters.
    let flags = TypeFormatterFlags::default() | TypeFormatterFlags::NO_ARGUMENTS;
    let streams = Streams::try_from_pdb(pdb).ok()?;
    Parsed::try_new(streams, |streams| streams.make_context_with_formatter_flags(flags)).ok()
}

/// The PDB reader trusts some of the offsets in a file, and panics if they are wrong.
fn unless_it_panics<T>(read: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok()
}
