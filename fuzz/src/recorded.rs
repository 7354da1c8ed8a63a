//! Real samples to start from, so that a damaged table or file is really consulted.

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use object::{Object, ObjectSection};
use unwind_core::{Arch, FileAddress, Register, for_architecture};
use unwind_truth::{Recording, Sample};

/// The committed recordings, by name. An input's first byte chooses one.
pub static PROGRAMS: LazyLock<Vec<Program>> = LazyLock::new(|| {
    let folder =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../unwind-truth/recordings"));
    let mut files: Vec<_> = folder.unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files.iter().map(|file| Program::new(&std::fs::read(file).unwrap())).collect()
});

pub struct Program {
    pub recording: Recording,
    /// A `Vec<Sample<A>>`, unpacked once.
    samples: Box<dyn std::any::Any + Send + Sync>,
}

impl Program {
    fn new(bytes: &[u8]) -> Self {
        fn unpack<A: Arch>(recording: &Recording) -> Box<dyn std::any::Any + Send + Sync> {
            Box::new(
                recording.samples::<A>().unwrap().map(|(sample, _)| sample).collect::<Vec<_>>(),
            )
        }
        let recording = Recording::from_bytes(bytes).unwrap();
        Self {
            samples: for_architecture!(recording.architecture(), A => unpack::<A>(&recording)),
            recording,
        }
    }

    pub fn chosen_by(input: &[u8]) -> &'static Self {
        &PROGRAMS[usize::from(*input.first().unwrap_or(&0)) % PROGRAMS.len()]
    }

    /// The executable, which is loaded at the addresses that it states.
    pub fn file(&self) -> &[u8] {
        self.recording.images()[0].bytes()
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
        let (code, _) = self.recording.images()[0].mappings().next().unwrap();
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
