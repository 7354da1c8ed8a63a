use std::io::Cursor;

use unwind_core::{Architecture, Arm, X86_64};
use unwind_perf::{Error, Options, Recording};

use crate::builder::{Builder, CONTEXT_USER, USER, pair, words};
use crate::{assert_one_warning, replay, times};

const READ: u64 = 1 << 4;
const REGISTERS_AND_STACK: u64 = 3 << 12;

/// One sample whose registers all hold 0x1000, with room for 16 bytes of stack.
fn with_stack(machine: &'static str, register_mask: u64, abi: u64, valid: u64) -> Builder {
    let mut builder = Builder { machine, register_mask, ..Builder::new() };
    builder.fields |= REGISTERS_AND_STACK;
    let registers = vec![0x1000; register_mask.count_ones() as usize];
    let body =
        [&[0x1000, pair(7, 7), 1, 10, 0, abi][..], &registers, &[16, 0xaa, 0xbb, valid]].concat();
    builder.raw(9, USER, &words(&body));
    builder
}

#[test]
fn files_and_pipes_read_alike_from_memory_and_from_a_stream() {
    let mut builder = Builder::new();
    builder.sample(2, 1, 1, &[1]).sample(1, 1, 1, &[1]);
    for bytes in [builder.file(), builder.pipe()] {
        let streamed = Recording::from_reader(Cursor::new(bytes.clone())).unwrap();
        assert_eq!(replay(streamed, |sample, _| sample.time()), (vec![1, 2], vec![]));
        assert_eq!(times(bytes), (vec![1, 2], vec![]));
    }
}

#[test]
fn only_the_valid_part_of_a_stack_is_given() {
    let stack = |valid| {
        let recording =
            Recording::from_bytes(with_stack("x86_64", 0xff_0fff, 2, valid).file()).unwrap();
        replay(recording, |sample, _| (sample.stack().to_vec(), sample.stack_fills_copy()))
    };
    assert_eq!(stack(8).0, [(words(&[0xaa]), false)]);
    assert_eq!(stack(16).0, [(words(&[0xaa, 0xbb]), true)]);
    assert_one_warning(&stack(24).1, "1 malformed");
}

#[test]
fn counters_before_the_callchain_are_skipped() {
    let (id, group) = (1 << 2, 1 << 3);
    for (read_format, counters) in [(id, &[5, 1][..]), (id | group, &[2, 5, 1, 6, 2])] {
        let mut builder = Builder { read_format, ..Builder::new() };
        builder.fields |= READ;
        builder.raw(
            9,
            USER,
            &words(&[&[0, pair(7, 7), 1, 10], counters, &[2, CONTEXT_USER, 0x1234]].concat()),
        );
        let recording = Recording::from_bytes(builder.file()).unwrap();
        assert_eq!(replay(recording, |_, frames| frames[0].address()).0, [0x1234]);
    }
}

#[test]
fn a_payload_that_follows_its_record_is_skipped() {
    let mut builder = Builder::new();
    builder.raw(71, 0, &words(&[24, 0, 0, 0, 0])).records.extend([0xff; 24]);
    assert_eq!(times(builder.sample(5, 1, 1, &[1]).file()), (vec![5], vec![]));
}

#[test]
fn a_callchain_ends_where_it_leaves_code() {
    let mut builder = Builder::new();
    builder.map(1, 7, 0x1000, "//anon").sample(2, 7, 7, &[0x1010, 0x1020, 0xdead_0000, 0x1030]);
    assert_eq!(
        replay(Recording::from_bytes(builder.file()).unwrap(), |_, frames| frames.len()).0,
        [2]
    );
}

#[test]
fn a_32_bit_process_under_an_aarch64_kernel_is_arm() {
    let open =
        |abi| Recording::from_bytes(with_stack("aarch64", (1 << 33) - 1, abi, 8).file()).unwrap();
    assert_eq!(open(2).architecture(), Architecture::Aarch64);
    assert!(matches!(
        open(1).samples::<X86_64>(&Options::new()),
        Err(Error::WrongArchitecture(Architecture::Arm))
    ));
    let mut samples = open(1).samples::<Arm>(&Options::new()).unwrap();
    assert_eq!(samples.next_sample().unwrap().unwrap().registers().unwrap().pc(), 0x1000);
}

#[test]
fn a_32_bit_perf_under_an_aarch64_kernel_has_registers() {
    let recording = Recording::from_bytes(with_stack("aarch64", 0xffff, 1, 8).file()).unwrap();
    let mut samples = recording.samples::<Arm>(&Options::new()).unwrap();
    assert_eq!(samples.next_sample().unwrap().unwrap().registers().unwrap().sp(), 0x1000);
}

#[test]
fn an_i386_process_is_unwound_as_i686() {
    let recording = Recording::from_bytes(with_stack("x86_64", 0xff_0fff, 1, 8).file()).unwrap();
    let mut samples = recording.samples::<X86_64>(&Options::new()).unwrap();
    let sample = samples.next_sample().unwrap().unwrap();
    assert!(sample.registers().is_none());
    assert_eq!(sample.in_other_word_size().unwrap().registers().unwrap().sp(), 0x1000);
    assert!(samples.next_warning().is_none());
}

#[test]
fn the_header_names_i686_and_risc_v() {
    for (machine, mask, abi, expected) in [
        ("i686", 0xffff, 1, Architecture::I686),
        ("riscv64", 0xffff_ffff, 2, Architecture::Riscv64),
        ("riscv64", 0xffff_ffff, 1, Architecture::Riscv32),
    ] {
        let recording = Recording::from_bytes(with_stack(machine, mask, abi, 8).file()).unwrap();
        assert_eq!(recording.architecture(), expected);
    }
}

#[test]
fn the_registers_tell_the_architecture_when_the_trailer_is_lost() {
    for (mask, abi, expected) in [
        (0xff_0fff, 2, Architecture::X86_64),
        (0xffff, 1, Architecture::Arm),
        (0x4001_ffff_ffff, 2, Architecture::Aarch64),
    ] {
        let builder = with_stack("lost", mask, abi, 8);
        let bytes = builder.file()[..Builder::DATA_START + builder.records.len()].to_vec();
        assert_eq!(Recording::from_bytes(bytes).unwrap().architecture(), expected);
    }
}
