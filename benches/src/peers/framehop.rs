//! framehop, in the mode that does not allocate, with `.eh_frame_hdr` and no copy of any section.

use std::fs::File;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, Module, MustNotAllocateDuringUnwind, Unwinder};
use memmap2::Mmap;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use unwind_core::{Arch, X86_64};

use super::interface::{Library, MAX_FRAMES, Replayer};
use crate::recordings::Sample;

struct Framehop {
    unwinder: UnwinderX86_64<&'static [u8], MustNotAllocateDuringUnwind>,
    cache: CacheX86_64<MustNotAllocateDuringUnwind>,
    addresses: Vec<u64>,
}

pub(super) fn replayer(libraries: &[Library]) -> Box<dyn Replayer<X86_64>> {
    let mut unwinder = UnwinderX86_64::new();
    libraries.iter().filter_map(module).for_each(|module| unwinder.add_module(module));
    Box::new(Framehop { unwinder, cache: CacheX86_64::new_in(), addresses: vec![0; MAX_FRAMES] })
}

fn module((path, bias): &Library) -> Option<Module<&'static [u8]>> {
    // SAFETY: nobody rewrites the system's libraries during a benchmark.
    let bytes: &[u8] = Box::leak(Box::new(unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?));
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

impl Replayer<X86_64> for Framehop {
    fn reset(&mut self) {
        self.cache = CacheX86_64::new_in();
    }

    fn unwind(&mut self, Sample { registers, stack }: &Sample<X86_64>) -> usize {
        let (pc, sp) = (registers.pc(), registers.sp());
        let mut read = |address: u64| {
            let word = stack.get(address.wrapping_sub(sp) as usize..).and_then(<[u8]>::first_chunk);
            word.map(|word| u64::from_le_bytes(*word)).ok_or(())
        };
        let registers = UnwindRegsX86_64::new(pc, sp, registers.get(X86_64::FP).unwrap_or(0));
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
