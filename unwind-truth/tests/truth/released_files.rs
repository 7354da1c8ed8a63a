//! Files that a release wrote must open for ever, with all that they held.
//!
//! The recordings in `version-1` were written by release 0.1.0, from `programs/bare.c`. Unlike those
//! in `recordings`, they are never renewed. The digests were taken with that release's reader.

use unwind_core::{Aarch64, Arch, Arm, FrameKind, Register, X86_64};
use unwind_truth::Recording;

/// FNV-1a, which unlike the standard library's hashers is the same in every version of Rust.
struct Digest(u64);

impl Digest {
    fn number(&mut self, number: u64) {
        for byte in number.to_le_bytes() {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    fn optional(&mut self, number: Option<u64>) {
        self.number(number.is_some().into());
        self.number(number.unwrap_or(0));
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        bytes.iter().for_each(|&byte| self.number(byte.into()));
    }
}

/// The number of samples, and a digest of every image, register, stack and true frame.
fn contents<A: Arch>(file: &[u8], registers: u16) -> (usize, u64) {
    let recording = Recording::from_bytes(file).unwrap();
    recording.address_space::<A>().unwrap();
    let mut digest = Digest(0xcbf2_9ce4_8422_2325);
    for image in recording.images() {
        digest.bytes(image.name().as_bytes());
        digest.bytes(image.bytes());
        digest.optional(image.bias().map(|bias| bias.get()));
        for (range, offset) in image.mappings() {
            [range.start, range.end, offset].into_iter().for_each(|number| digest.number(number));
        }
    }
    let samples = recording.samples::<A>().unwrap();
    let count = samples.len();
    for (sample, truth) in samples {
        (0..registers).for_each(|n| digest.optional(sample.registers().get(Register::new(n))));
        for (start, bytes) in sample.stacks() {
            digest.number(start);
            digest.bytes(bytes);
        }
        for frame in truth {
            digest.number(frame.address());
            digest.optional(frame.sp().exact());
            digest.number((frame.kind() == FrameKind::Return).into());
        }
    }
    (count, digest.0)
}

#[test]
fn x86_64_files_of_version_1_open_whole() {
    let file = include_bytes!("version-1/x86_64-bare-gcc-no-tables.truth");
    assert_eq!(contents::<X86_64>(file, 17), (742, 0x19c0696c1a41de27));
}

#[test]
fn aarch64_files_of_version_1_open_whole() {
    let file = include_bytes!("version-1/aarch64-bare-clang-fp.truth");
    assert_eq!(contents::<Aarch64>(file, 33), (897, 0x38be8376a630d21));
}

#[test]
fn arm_files_of_version_1_open_whole() {
    let file = include_bytes!("version-1/arm-bare-gcc-thumb.truth");
    assert_eq!(contents::<Arm>(file, 16), (751, 0xd240211c6c4840a8));
}
