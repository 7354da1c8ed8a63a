//! The distinct places that frames are at, so that each is named once.

use rustc_hash::FxHashMap;
use stack_merge::JitCode;
use unwind_core::{Arch, FileAddress, Frame};
use unwind_perf::{JitSymbol, JitSymbols, KernelFrame, Sample};
use unwind_process::{Mapping, Module};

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
    /// Kernel code, with the name and the start of its function if they are known.
    Kernel(Option<(String, u64)>),
    Unknown,
}

/// The process of a stack, whether that is from a recording, a core file or the process itself.
pub(crate) trait Process: JitCode {
    fn pid(&self) -> i32;
    fn mapping_at(&self, address: u64) -> Option<Mapping<'_>>;
    fn jit_symbols(&self) -> Option<&JitSymbols>;
}

impl<A: Arch> Process for Sample<'_, A> {
    fn pid(&self) -> i32 {
        self.pid()
    }

    fn mapping_at(&self, address: u64) -> Option<Mapping<'_>> {
        self.address_space().mapping_at(address)
    }

    fn jit_symbols(&self) -> Option<&JitSymbols> {
        Some(self.jit_symbols())
    }
}

impl Process for unwind_remote::Stack<'_> {
    fn pid(&self) -> i32 {
        self.pid()
    }

    fn mapping_at(&self, address: u64) -> Option<Mapping<'_>> {
        self.mapping_at(address)
    }

    fn jit_symbols(&self) -> Option<&JitSymbols> {
        self.jit_symbols()
    }
}

impl Site {
    pub(crate) fn of(sample: &impl Process, frame: &Frame) -> Self {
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

/// A [`Place`] that borrows from the sample, so that looking up a known site clones nothing.
#[derive(Clone, Copy)]
enum PlaceRef<'a> {
    Module(&'a Module),
    Jit(&'a JitSymbol),
    UnnamedJit,
    Unknown,
}

impl PlaceRef<'_> {
    fn to_owned(self, pid: i32) -> Place {
        match self {
            Self::Module(module) => Place::Module(module.clone()),
            Self::Jit(symbol) => Place::Jit { symbol: symbol.clone(), pid },
            Self::UnnamedJit => Place::UnnamedJit,
            Self::Unknown => Place::Unknown,
        }
    }
}

fn find<'a>(process: &'a impl Process, frame: &Frame) -> (u64, PlaceRef<'a>) {
    let address = frame.lookup_address();
    if let Some(mapping) = process.mapping_at(address) {
        return (mapping.file_address(address).get(), PlaceRef::Module(mapping.module()));
    }
    match process.jit_symbols().and_then(|symbols| symbols.find(address)) {
        Some(symbol) => (address, PlaceRef::Jit(symbol)),
        None if process.contains(address) => (address, PlaceRef::UnnamedJit),
        None => (address, PlaceRef::Unknown),
    }
}

/// Tells apart the places that have code at the same address.
#[derive(PartialEq, Eq, Hash)]
enum PlaceKey {
    /// The memory address of a module's path or a JIT symbol's name. It cannot be reused, because
    /// the site keeps that string alive.
    Stored(usize),
    UnnamedJit,
    Kernel,
    Unknown,
}

#[derive(Default)]
pub(super) struct Interner {
    ids: FxHashMap<(u64, PlaceKey), SiteId>,
    /// The sites that the other thread has yet to be sent.
    pub(super) fresh: Vec<Site>,
}

impl Interner {
    pub(super) fn user(&mut self, sample: &impl Process, frame: &Frame) -> SiteId {
        let (address, found) = find(sample, frame);
        let key = match found {
            PlaceRef::Module(module) => PlaceKey::Stored(std::ptr::from_ref(module.path()).addr()),
            PlaceRef::Jit(symbol) => PlaceKey::Stored(symbol.name().as_ptr().addr()),
            PlaceRef::UnnamedJit => PlaceKey::UnnamedJit,
            PlaceRef::Unknown => PlaceKey::Unknown,
        };
        self.intern(address, key, || found.to_owned(sample.pid()))
    }

    pub(super) fn kernel(&mut self, kernel_frame: &KernelFrame<'_>, frame: &Frame) -> SiteId {
        let place =
            || Place::Kernel(kernel_frame.symbol().map(|(name, start)| (name.to_owned(), start)));
        self.intern(frame.lookup_address(), PlaceKey::Kernel, place)
    }

    fn intern(&mut self, address: u64, key: PlaceKey, place: impl FnOnce() -> Place) -> SiteId {
        let next = self.ids.len() as SiteId;
        *self.ids.entry((address, key)).or_insert_with(|| {
            self.fresh.push(Site { address, place: place() });
            next
        })
    }
}
