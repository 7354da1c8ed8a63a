//! The distinct places that frames are at, so that each is named once.

use rustc_hash::FxHashMap;
use unwind_core::{Arch, CodeMap, FileAddress, Frame};
use unwind_perf::{JitSymbol, KernelFrame, Sample};
use unwind_process::Module;

/// A site's place among all that have been met.
pub(crate) type SiteId = u32;

pub(crate) struct Site {
    /// The lookup address: in the file for a module, and otherwise in the process.
    pub(crate) address: u64,
    pub(crate) place: Place,
}

pub(crate) enum Place {
    Module(Module),
    Jit {
        symbol: JitSymbol,
        pid: i32,
    },
    UnnamedJit,
    /// With its function's name and start.
    Kernel(Option<(String, u64)>),
    Unknown,
}

impl Site {
    pub(crate) fn of<A: Arch>(sample: &Sample<'_, A>, frame: &Frame) -> Self {
        let (address, place) = find(sample, frame);
        Self { address, place: place.to_owned(sample.pid()) }
    }

    pub(crate) fn file_address(&self) -> FileAddress {
        FileAddress::new(self.address)
    }

    pub(crate) fn is_jit(&self) -> bool {
        matches!(self.place, Place::Jit { .. } | Place::UnnamedJit)
    }

    pub(crate) fn is_unnamed_jit(&self) -> bool {
        matches!(self.place, Place::UnnamedJit)
    }
}

#[derive(Clone, Copy)]
enum Found<'a> {
    Module(&'a Module),
    Jit(&'a JitSymbol),
    UnnamedJit,
    Unknown,
}

impl Found<'_> {
    fn to_owned(self, pid: i32) -> Place {
        match self {
            Self::Module(module) => Place::Module(module.clone()),
            Self::Jit(symbol) => Place::Jit { symbol: symbol.clone(), pid },
            Self::UnnamedJit => Place::UnnamedJit,
            Self::Unknown => Place::Unknown,
        }
    }
}

fn find<'a, A: Arch>(sample: &Sample<'a, A>, frame: &Frame) -> (u64, Found<'a>) {
    let (address, space) = (frame.lookup_address(), sample.address_space());
    if let Some(mapping) = space.mapping_at(address) {
        return (mapping.file_address(address).get(), Found::Module(mapping.module()));
    }
    match sample.jit_symbols().find(address) {
        Some(symbol) => (address, Found::Jit(symbol)),
        None if space.code_at(address).is_some() => (address, Found::UnnamedJit),
        None => (address, Found::Unknown),
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Owner {
    /// By where its path or name is stored, which the site keeps alive.
    Stored(usize),
    UnnamedJit,
    Kernel,
    Unknown,
}

#[derive(Default)]
pub(super) struct Interner {
    ids: FxHashMap<(u64, Owner), SiteId>,
    /// The sites that the other thread has yet to be sent.
    pub(super) fresh: Vec<Site>,
}

impl Interner {
    pub(super) fn user<A: Arch>(&mut self, sample: &Sample<'_, A>, frame: &Frame) -> SiteId {
        let (address, found) = find(sample, frame);
        let owner = match found {
            Found::Module(module) => Owner::Stored(std::ptr::from_ref(module.path()).addr()),
            Found::Jit(symbol) => Owner::Stored(symbol.name().as_ptr().addr()),
            Found::UnnamedJit => Owner::UnnamedJit,
            Found::Unknown => Owner::Unknown,
        };
        self.intern(address, owner, || found.to_owned(sample.pid()))
    }

    pub(super) fn kernel(&mut self, kernel_frame: &KernelFrame<'_>, frame: &Frame) -> SiteId {
        let place =
            || Place::Kernel(kernel_frame.symbol().map(|(name, start)| (name.to_owned(), start)));
        self.intern(frame.lookup_address(), Owner::Kernel, place)
    }

    fn intern(&mut self, address: u64, owner: Owner, place: impl FnOnce() -> Place) -> SiteId {
        let next = self.ids.len() as SiteId;
        *self.ids.entry((address, owner)).or_insert_with(|| {
            self.fresh.push(Site { address, place: place() });
            next
        })
    }
}
