//! Entries built in place, run over a stack in which each word says where it lies.

use unwind_core::*;
use unwind_ehabi::Ehabi;

const TEXT: u32 = 0x1_0000;
const EXIDX: u32 = 0x2_0000;
const EXTAB: u32 = 0x3_0000;
const STACK: u64 = 0x7000;
const LR: u32 = TEXT + 0xf000;

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn prel31(target: u32, place: u32) -> u32 {
    target.wrapping_sub(place) & 0x7fff_ffff
}

/// The word at `sp + offset`, which is also an address in the code.
const fn slot(offset: u32) -> u32 {
    TEXT + 0x1000 + offset
}

/// The caller's registers, for a frame at `pc`.
fn step(
    entries: &[(u32, u32)],
    extab: &[u32],
    pc: u32,
    stack: &[u32],
) -> Result<(Frame, Registers<Arm>), Stop> {
    let places = (EXIDX..).step_by(8);
    let exidx: Vec<u32> = entries
        .iter()
        .zip(places)
        .flat_map(|(&(start, word), at)| [prel31(start, at), word])
        .collect();
    let (exidx, extab, stack) = (bytes(&exidx), bytes(extab), bytes(stack));
    let tables = Ehabi::new(&exidx, FileAddress::new(EXIDX.into()))
        .with_extab(&extab, FileAddress::new(EXTAB.into()))
        .bare();
    let regions = [Code::module(TEXT.into()..EXIDX.into()), Code::module(0x9_0000..0xa_0000)];
    let registers = Registers::<Arm>::new(pc.into(), STACK)
        .with(Register::new(7), STACK + 64)
        .with(Register::new(14), LR.into());
    let (code, stack, mut workspace) =
        (CodeSlices::new(&regions), StackSlice::new(STACK, &stack), Workspace::inline());
    let mut walk = Walk::new(&tables, &code, &stack, &registers, &mut workspace);
    let frame = walk.nth(1).ok_or_else(|| walk.stop().unwrap())?;
    Ok((frame, *walk.registers()))
}

fn numbered() -> Vec<u32> {
    (0..1024).map(|index| slot(4 * index)).collect()
}

/// Runs opcodes as personality routine 1.
fn run_on(opcodes: &[u8], stack: &[u32]) -> Result<(Frame, Registers<Arm>), Stop> {
    let mut all = [&[0x81, (opcodes.len() as u8 + 1) / 4], opcodes].concat();
    all.resize(all.len().next_multiple_of(4), 0xb0);
    let extab: Vec<u32> =
        all.chunks(4).map(|word| u32::from_be_bytes(word.try_into().unwrap())).collect();
    step(&[(TEXT, prel31(EXTAB, EXIDX + 4))], &extab, TEXT, stack)
}

/// How far SP moves, and the return address.
fn effect(result: Result<(Frame, Registers<Arm>), Stop>) -> Result<(u64, u32), Stop> {
    result.map(|(frame, registers)| (registers.sp() - STACK, frame.address() as u32))
}

const BAD: Result<(u64, u32), Stop> = Err(Stop::Short(Cause::BadTables));
const NOT_MINE: Result<(u64, u32), Stop> = Err(Stop::Short(Cause::NoUnwindInfo));

#[test]
fn every_opcode() {
    let cases: &[(&[u8], _)] = &[
        (&[], Ok((0, LR))),
        (&[0x00], Ok((4, LR))),
        (&[0x3f], Ok((256, LR))),
        (&[0x3f, 0x41], Ok((248, LR))),
        (&[0x80, 0x00], NOT_MINE),
        (&[0x84, 0x03], Ok((12, slot(8)))),
        (&[0x8c, 0x00], Ok((8, slot(4)))),
        (&[0x97, 0x01], Ok((72, LR))),
        (&[0xa2], Ok((12, LR))),
        (&[0xaf], Ok((36, slot(32)))),
        (&[0x01, 0xb0, 0xff], Ok((8, LR))),
        (&[0xb1, 0x0b], Ok((12, LR))),
        (&[0xb2, 0x81, 0x01], Ok((0x204 + 4 * 129, LR))),
        (&[0xb3, 0x12], Ok((28, LR))),
        (&[0xb4, 0xb5], Ok((4, LR))),
        (&[0xb9], Ok((20, LR))),
        (&[0xc5], Ok((48, LR))),
        (&[0xc6, 0xe1], Ok((16, LR))),
        (&[0xc7, 0x05], Ok((8, LR))),
        (&[0xc8, 0x0f], Ok((128, LR))),
        (&[0xc9, 0x87], Ok((64, LR))),
        (&[0xd7], Ok((64, LR))),
    ];
    for (opcodes, expected) in cases {
        assert_eq!(effect(run_on(opcodes, &numbered())), *expected, "{opcodes:02x?}");
    }
}

#[test]
fn spare_reserved_and_cut_opcodes_fail() {
    let alone = [0x9d, 0x9f, 0xb6, 0xb7]
        .into_iter()
        .chain(0xca..=0xcf)
        .chain(0xd8..=0xff)
        .map(|opcode| vec![opcode]);
    let pairs = [
        [0xb1, 0],
        [0xb1, 0x10],
        [0xb3, 0xf1],
        [0xc6, 0xf1],
        [0xc7, 0],
        [0xc7, 0x11],
        [0xc8, 0xf1],
        [0, 0x80],
        [0xb2, 0x80],
    ];
    for opcodes in alone.chain(pairs.map(Vec::from)) {
        assert_eq!(effect(run_on(&opcodes, &numbered())), BAD, "{opcodes:02x?}");
    }
}

#[test]
fn lower_registers_lie_lower() {
    let (_, registers) = run_on(&[0x84, 0x89], &numbered()).unwrap();
    let value = |number| registers.get(Register::new(number)).map(|value| value as u32);
    assert_eq!([4, 5, 7, 11].map(value), [Some(slot(0)), None, Some(slot(4)), Some(slot(8))]);
}

#[test]
fn each_model_of_entry() {
    let in_extab =
        |extab: &[u32]| effect(step(&[(TEXT, prel31(EXTAB, EXIDX + 4))], extab, TEXT, &numbered()));
    assert_eq!(effect(step(&[(TEXT, 0x8001_a8b0)], &[], TEXT, &numbered())), Ok((16, slot(12))));
    assert_eq!(in_extab(&[0x8001_a8b0]), Ok((16, slot(12))));
    assert_eq!(in_extab(&[0x8201_0000, 0xa8b0_b0b0]), Ok((16, slot(12))));
    assert_eq!(
        in_extab(&[0x7fff_0000, 0x0100_0000, 0xa8b0_b0b0]),
        Ok((20, slot(16))),
        "the generic model"
    );
    assert_eq!(in_extab(&[0x8300_00b0]), BAD);
    assert_eq!(in_extab(&[0x8101_0000]), BAD);
    assert_eq!(in_extab(&[]), BAD);
}

#[test]
fn an_entry_reaches_to_the_next_or_to_the_end_of_its_code() {
    let entries = [(TEXT + 0x101, 0x8000_b0b0), (TEXT + 0x200, 1), (TEXT + 0x300, 0x8001_b0b0)];
    let at = |pc| effect(step(&entries, &[], pc, &numbered()));
    assert_eq!(
        [TEXT + 0xfe, TEXT + 0x100, TEXT + 0x1fe].map(at),
        [NOT_MINE, Ok((4, LR)), Ok((4, LR))]
    );
    assert_eq!([TEXT + 0x200, TEXT + 0x4000, 0x9_0000].map(at), [NOT_MINE, Ok((8, LR)), NOT_MINE]);
}

#[test]
fn both_signal_frames() {
    for (skip, first) in [(0x07, 8), (0x27, 40)] {
        let mut stack = numbered();
        (stack[first + 13], stack[first + 15], stack[first + 16]) = (0x100, TEXT + 0x40, 0x30);
        let (frame, registers) = run_on(&[skip, 0xb1, 0x0f, 0x8f, 0xff], &stack).unwrap();
        assert_eq!(
            (frame.address(), frame.sp()),
            (u64::from(TEXT) + 0x40, StackPointer::Exact(0x100))
        );
        assert_eq!(
            (frame.kind(), frame.method(), frame.is_thumb()),
            (FrameKind::Instruction, Method::SignalFrame, true)
        );
        assert_eq!(registers.get(Register::new(14)), Some(stack[first + 14].into()));
    }
}

#[test]
fn an_entry_reaches_to_the_next_unless_it_cannot_unwind() {
    let entry = |index: u32, opcodes| [prel31(TEXT + 16 * index + 1, EXIDX + 8 * index), opcodes];
    let exidx = bytes([entry(0, 0x80b0_b0b0), entry(1, 1)].as_flattened());
    let tables = Ehabi::new(&exidx, FileAddress::new(EXIDX.into()));
    let at = |offset: u32| FileAddress::new((TEXT - 1 + offset).into());
    assert_eq!([0, 16, 17].map(|n| tables.entry_at(at(n))), [None, Some(at(1)..at(17)), None]);
}
