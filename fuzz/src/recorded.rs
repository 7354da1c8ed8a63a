//! Real samples to start from, so that a damaged table or file is really consulted.

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use object::{Object, ObjectSection};
use unwind_core::{Arch, FileAddress, Register, for_architecture};
use unwind_truth::{Image, Recording, Sample};

/// The committed recordings of ELF programs, by name. An input's first byte chooses one.
pub static PROGRAMS: LazyLock<Vec<Program>> = LazyLock::new(|| Program::all_in("", "", 0));
/// The same for Windows and macOS. Each was loaded by a Linux program, which is the first image.
pub static PE_PROGRAMS: LazyLock<Vec<Program>> =
    LazyLock::new(|| Program::all_in("guests", "-pe-", 1));
pub static MACHO_PROGRAMS: LazyLock<Vec<Program>> =
    LazyLock::new(|| Program::all_in("guests", "-macho-", 1));

pub struct Program {
    pub recording: Recording,
    /// Which of its images is the program.
    image: usize,
    /// A `Vec<Sample<A>>`, unpacked once.
    samples: Box<dyn std::any::Any + Send + Sync>,
}

impl Program {
    fn all_in(folder: &str, name_part: &str, image: usize) -> Vec<Self> {
        let folder = format!("{}/../unwind-truth/recordings/{folder}", env!("CARGO_MANIFEST_DIR"));
        let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
        let named = entries.filter(|entry| entry.file_name().to_string_lossy().contains(name_part));
        let mut files: Vec<_> = named.map(|entry| entry.path()).filter(|it| it.is_file()).collect();
        files.sort();
        files.iter().map(|file| Self::new(&std::fs::read(file).unwrap(), image)).collect()
    }

    fn new(bytes: &[u8], image: usize) -> Self {
        fn unpack<A: Arch>(recording: &Recording) -> Box<dyn std::any::Any + Send + Sync> {
            Box::new(
                recording.samples::<A>().unwrap().map(|(sample, _)| sample).collect::<Vec<_>>(),
            )
        }
        let recording = Recording::from_bytes(bytes).unwrap();
        Self {
            samples: for_architecture!(recording.architecture(), A => unpack::<A>(&recording)),
            recording,
            image,
        }
    }

    pub fn chosen_by(input: &[u8]) -> &'static Self {
        Self::chosen_among(&PROGRAMS, input)
    }

    pub(crate) fn chosen_among<'a>(programs: &'a [Self], input: &[u8]) -> &'a Self {
        &programs[usize::from(*input.first().unwrap_or(&0)) % programs.len()]
    }

    pub(crate) fn image(&self) -> &Image {
        &self.recording.images()[self.image]
    }

    /// The executable, which is loaded at the addresses that it states.
    pub fn file(&self) -> &[u8] {
        self.image().bytes()
    }

    /// A section's bytes and address. One that is not there is empty.
    pub fn section(&self, name: &str) -> (&[u8], FileAddress) {
        let file = object::File::parse(self.file()).unwrap();
        let found =
            file.section_by_name(name).map(|section| (section.data().unwrap(), section.address()));
        let (bytes, address) = found.unwrap_or_default();
        (bytes, FileAddress::new(address))
    }

    pub fn samples<A: Arch>(&self) -> &[Sample<A>] {
        self.samples.downcast_ref::<Vec<_>>().unwrap()
    }

    /// A few recorded samples, some of them damaged, and a random one.
    pub(crate) fn some_samples<A: Arch>(&self, head: &[u8]) -> Vec<Sample<A>> {
        let u = &mut Unstructured::new(head.get(4..).unwrap_or_default());
        let (code, _) = self.image().mappings().next().unwrap();
        let mut samples: Vec<_> =
            (0..3).flat_map(|_| damaged(u.choose(self.samples()).unwrap(), u)).collect();
        samples.extend(Sample::arbitrary_in(u, &code));
        samples
    }
}

fn damaged<A: Arch>(sample: &Sample<A>, u: &mut Unstructured<'_>) -> Result<Sample<A>> {
    let mut registers = *sample.registers();
    let mut stacks: Vec<_> =
        sample.stacks().map(|(start, bytes)| (start, bytes.to_vec())).collect();
    for _ in 0..u.int_in_range(0..=3)? {
        let (_, stack) = &mut stacks[0];
        let (at, change) = (u.int_in_range(0..=stack.len())?, u.arbitrary::<i16>()?);
        match u.int_in_range(0..=3)? {
            0 => stack.truncate(at),
            1 => stack
                .iter_mut()
                .skip(at)
                .zip(change.to_le_bytes())
                .for_each(|(old, new)| *old = new),
            _ => {
                let register = Register::new(u.int_in_range(0..=32)?);
                let value = registers.get(register).unwrap_or(0);
                registers.set(register, value.wrapping_add_signed(change.into()));
            }
        }
    }
    Ok(stacks
        .into_iter()
        .fold(Sample::new(registers), |sample, (start, bytes)| sample.with_stack(start, bytes)))
}
