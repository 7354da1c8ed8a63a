//! framehop, in the mode that does not allocate, with `.eh_frame_hdr` and no copy of any section.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use framehop::aarch64::{CacheAarch64, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{
    ExplicitModuleSectionInfo, Module, ModuleSectionInfo, MustNotAllocateDuringUnwind, Unwinder,
};
use memmap2::Mmap;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, elf};
use unwind_core::{Aarch64, Arch, Register, Registers, X86_64};

use super::interface::{Library, MAX_FRAMES, Replayer};
use crate::recordings::Sample;

type Bytes = &'static [u8];

/// framehop's types for one architecture.
pub(crate) trait FramehopArch: Arch {
    type Unwinder: Unwinder<Module = Module<Bytes>> + Default;

    fn new_cache() -> <Self::Unwinder as Unwinder>::Cache;
    fn registers(ours: &Registers<Self>) -> <Self::Unwinder as Unwinder>::UnwindRegs;
}

impl FramehopArch for X86_64 {
    type Unwinder = UnwinderX86_64<Bytes, MustNotAllocateDuringUnwind>;

    fn new_cache() -> CacheX86_64<MustNotAllocateDuringUnwind> {
        CacheX86_64::new_in()
    }

    fn registers(ours: &Registers<Self>) -> UnwindRegsX86_64 {
        UnwindRegsX86_64::new(ours.pc(), ours.sp(), ours.get(Self::FP).unwrap_or(0))
    }
}

impl FramehopArch for Aarch64 {
    type Unwinder = UnwinderAarch64<Bytes, MustNotAllocateDuringUnwind>;

    fn new_cache() -> CacheAarch64<MustNotAllocateDuringUnwind> {
        CacheAarch64::new_in()
    }

    fn registers(ours: &Registers<Self>) -> UnwindRegsAarch64 {
        let [lr, fp] = [Register::new(30), Self::FP].map(|it| ours.get(it).unwrap_or(0));
        UnwindRegsAarch64::new(lr, ours.sp(), fp)
    }
}

struct Framehop<A: FramehopArch> {
    unwinder: A::Unwinder,
    cache: <A::Unwinder as Unwinder>::Cache,
    addresses: Vec<u64>,
}

fn with_modules<A: FramehopArch>(
    modules: impl Iterator<Item = Module<Bytes>>,
) -> Box<dyn Replayer<A>> {
    let mut unwinder = A::Unwinder::default();
    modules.for_each(|module| unwinder.add_module(module));
    Box::new(Framehop::<A> { unwinder, cache: A::new_cache(), addresses: vec![0; MAX_FRAMES] })
}

pub(super) fn replayer(libraries: &[Library]) -> Box<dyn Replayer<X86_64>> {
    with_modules(libraries.iter().filter_map(module))
}

/// For a PE or Mach-O program and its loader, which lie at the addresses for which they were linked.
pub(crate) fn framehop_for_guest<A: FramehopArch>(
    host: PathBuf,
    program: &Path,
) -> Box<dyn Replayer<A>> {
    let mut sections = Sections(object::File::parse(map(program).unwrap()).unwrap());
    let base = sections.base_svma();
    let code =
        [&b".text"[..], b"__text"].into_iter().find_map(|it| sections.section_svma_range(it));
    let guest = Module::new(String::new(), base..code.unwrap().end, base, sections);
    with_modules([module(&(host, 0)).unwrap(), guest].into_iter())
}

struct Sections(object::File<'static>);

impl ModuleSectionInfo<Bytes> for Sections {
    fn base_svma(&self) -> u64 {
        let text =
            self.0.segments().find(|it| object::ObjectSegment::name(it) == Ok(Some("__TEXT")));
        text.map_or(self.0.relative_address_base(), |it| object::ObjectSegment::address(&it))
    }

    fn section_svma_range(&mut self, name: &[u8]) -> Option<Range<u64>> {
        let section = self.0.section_by_name_bytes(name)?;
        Some(section.address()..section.address() + section.size())
    }

    fn section_data(&mut self, name: &[u8]) -> Option<Bytes> {
        self.0.section_by_name_bytes(name)?.data().ok()
    }
}

fn map(path: &Path) -> Option<Bytes> {
    // SAFETY: nobody rewrites the programs and libraries during a benchmark.
    Some(Box::leak(Box::new(unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?)))
}

fn module((path, bias): &Library) -> Option<Module<&'static [u8]>> {
    let bytes = map(path)?;
    let header = elf::FileHeader64::<LE>::parse(bytes).ok()?;
    let sections = header.sections(LE, bytes).ok()?;
    let section = |name: &[u8]| {
        let (_, section) = sections.section_by_name(LE, name)?;
        let address = section.sh_addr(LE);
        Some((address..address + section.sh_size(LE), section.data(LE, bytes).ok()?))
    };
    let (eh_frame_svma, eh_frame) = section(b".eh_frame").unzip();
    let (eh_frame_hdr_svma, eh_frame_hdr) = section(b".eh_frame_hdr").unzip();
    let info = ExplicitModuleSectionInfo {
        eh_frame_svma,
        eh_frame,
        eh_frame_hdr_svma,
        eh_frame_hdr,
        ..Default::default()
    };

    let segments = header.program_headers(LE, bytes).ok()?.iter();
    let code = segments
        .filter(|segment| segment.p_flags(LE).contains(elf::PF_X) && segment.p_filesz(LE) > 0);
    let code = code.map(|segment| segment.p_vaddr(LE)..segment.p_vaddr(LE) + segment.p_filesz(LE));
    let code = code.reduce(|first, last| first.start..last.end)?;
    Some(Module::new(
        String::new(),
        bias.wrapping_add(code.start)..bias.wrapping_add(code.end),
        *bias,
        info,
    ))
}

impl<A: FramehopArch> Replayer<A> for Framehop<A> {
    fn reset(&mut self) {
        self.cache = A::new_cache();
    }

    fn unwind(&mut self, Sample { registers, stack }: &Sample<A>) -> usize {
        let (pc, sp) = (registers.pc(), registers.sp());
        let mut read = |address: u64| {
            let word = stack.get(address.wrapping_sub(sp) as usize..).and_then(<[u8]>::first_chunk);
            word.map(|word| u64::from_le_bytes(*word)).ok_or(())
        };
        let registers = A::registers(registers);
        let mut frames = self.unwinder.iter_frames(pc, registers, &mut self.cache, &mut read);
        let mut count = 0;
        while let (Some(slot), Ok(Some(frame))) = (self.addresses.get_mut(count), frames.next()) {
            *slot = frame.address();
            count += 1;
        }
        count
    }

    fn address(&self, index: usize) -> u64 {
        self.addresses[index]
    }
}
