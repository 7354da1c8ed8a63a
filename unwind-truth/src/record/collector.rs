//! Copies samples, and the code that they run in, out of a halted program.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use object::{Object, ObjectSegment};

use super::machine::Cpu;
use super::shadow::ShadowStack;
use super::stepper::GuestMemory;
use crate::recording::{
    BLOCK, Contents, Image, MAX_STACK_COPY, Machine, Segment, StackCopy, StoredSample,
};

/// How often one instruction is sampled, each time under another caller.
const SAMPLES_PER_INSTRUCTION: usize = 2;
const PAGE: u64 = 4096;

pub(super) struct Collector {
    pub(super) contents: Contents,
    blocks: HashMap<Vec<u8>, u32>,
    /// For each instruction, the return addresses under which it has been sampled.
    sampled: HashMap<u64, Vec<Option<u64>>>,
}

impl Collector {
    pub(super) fn new(machine: Machine) -> Self {
        let contents = Contents {
            machine,
            images: Vec::new(),
            callers: Vec::new(),
            blocks: Vec::new(),
            samples: Vec::new(),
        };
        Self { contents, blocks: HashMap::new(), sampled: HashMap::new() }
    }

    /// Takes a sample here, unless enough like it have been taken.
    pub(super) fn offer(
        &mut self,
        memory: &GuestMemory,
        cpu: &Cpu,
        shadow: &ShadowStack,
    ) -> io::Result<Option<usize>> {
        let caller = shadow.innermost();
        let return_address = caller.map(|index| self.contents.callers[index as usize].address);
        let seen = self.sampled.entry(cpu.pc).or_default();
        if seen.len() == SAMPLES_PER_INSTRUCTION
            || seen.contains(&return_address)
            || shadow
                .live_ranges(cpu.sp)
                .any(|range| range.end.saturating_sub(range.start) > MAX_STACK_COPY)
        {
            return Ok(None);
        }
        seen.push(return_address);
        self.note_code(memory, cpu.pc)?;
        let stacks =
            shadow.live_ranges(cpu.sp).map(|range| self.copy_stack(memory, range)).collect();
        let registers = cpu.registers.clone();
        self.contents.samples.push(StoredSample { registers, stacks, caller });
        Ok(Some(self.contents.samples.len() - 1))
    }

    fn copy_stack(&mut self, memory: &GuestMemory, range: Range<u64>) -> StackCopy {
        let first = range.start - range.start % BLOCK as u64;
        let bytes = memory.read(first, range.end.next_multiple_of(BLOCK as u64) - first);
        let intern = |block: &[u8]| {
            self.blocks.get(block).copied().unwrap_or_else(|| {
                let index = self.blocks.len() as u32;
                self.blocks.insert(block.to_vec(), index);
                self.contents.blocks.extend(block);
                index
            })
        };
        StackCopy { start: range.start, blocks: bytes.chunks_exact(BLOCK).map(intern).collect() }
    }

    /// Keeps the file or the page that holds the code at `address`.
    pub(super) fn note_code(&mut self, memory: &GuestMemory, address: u64) -> io::Result<()> {
        if self.contents.images.iter().any(|image| image.has_code_at(address)) {
            return Ok(());
        }
        let mapping = memory.mapping(address)?;
        let offset = address - mapping.start + mapping.offset;
        let bytes = match mapping.name.as_str() {
            "[vdso]" => memory.read(mapping.start, mapping.end - mapping.start),
            path if path.starts_with('/') => std::fs::read(path).unwrap_or_default(),
            _ => Vec::new(),
        };
        let image = match code_segments(&bytes, address, offset) {
            Some((bias, segments)) => {
                Image { name: mapping.name, bias: Some(bias), segments, bytes }
            }
            None => {
                let start = address - address % PAGE;
                let segments = vec![Segment { start, end: start + PAGE, offset: 0 }];
                Image {
                    name: "//anon".into(),
                    bias: None,
                    segments,
                    bytes: memory.read(start, PAGE),
                }
            }
        };
        self.contents.images.push(image);
        Ok(())
    }
}

/// The load bias and executable mappings of a binary whose byte at `offset` runs at `address`.
/// They come from its headers, because the emulator's own mappings are not the program's.
fn code_segments(binary: &[u8], address: u64, offset: u64) -> Option<(u64, Vec<Segment>)> {
    let file = object::File::parse(binary).ok()?;
    let code: Vec<_> =
        file.segments().filter(|segment| segment.permissions().executable()).collect();
    let bias = code.iter().find_map(|segment| {
        let (start, size) = segment.file_range();
        let inside = offset.checked_sub(start).filter(|&inside| inside < size)?;
        Some(address.wrapping_sub(segment.address() + inside))
    })?;
    let mappings = code.iter().map(|segment| {
        let (start, (offset, size)) = (bias.wrapping_add(segment.address()), segment.file_range());
        Segment {
            start: start - start % PAGE,
            end: (start + size).next_multiple_of(PAGE),
            offset: offset - offset % PAGE,
        }
    });
    Some((bias, mappings.collect()))
}
