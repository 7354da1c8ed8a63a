//! The cache and the fast walk give what the general step gives, whatever the rules and the stack.

use std::ops::ControlFlow;

use unwind_core::*;

const CODE: u64 = 0x1000;
const SP: u64 = 0x7000;
const WORDS: u64 = 96;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = (self.0 ^ self.0 >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        (self.0 >> 33) % limit
    }

    /// Mostly the first, so that walks get far.
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        let limit = if self.below(5) == 0 { choices.len() } else { 1 };
        choices[self.below(limit as u64) as usize]
    }

    fn address<A: Arch>(&mut self) -> u64 {
        CODE + 8 * self.below(48) + self.below(2) * u64::from(A::HAS_THUMB)
    }
}

/// Gives each address an arbitrary answer of its own.
struct Arbitrary(u64);

impl<A: Arch> Unwinder<A> for Arbitrary {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        let random = &mut Random(step.lookup_address() ^ self.0 << 20);
        let word = A::WORD as i32;
        let size = 2 * word * random.below(4) as i32;
        // Under some chains nearly every frame has a record.
        let (base, offset) = match random.below(if self.0.is_multiple_of(4) { 1 } else { 3 }) {
            0 => (
                random.pick(&[A::FP, A::THUMB_FP.unwrap_or(A::SP)]),
                random.pick(&[2 * word, size, -word]),
            ),
            _ => (A::SP, random.pick(&[size + 2 * word, 0, word, -word])),
        };
        let method = [Method::Dwarf, Method::Dwarf, Method::FramePointer][random.below(3) as usize];
        let slot = |words| Location::Saved(words * word);
        let return_address =
            random.pick(&[slot(-1), slot(-1), slot(-3), slot(0), Location::Unchanged]);
        let mut saved = || {
            random.pick(&[
                slot(-2),
                Location::Unchanged,
                slot(-6),
                slot(0),
                slot(2),
                Location::Unknown,
            ])
        };
        let mut rule = Rule::new(method, base, offset, return_address).with_frame_pointer(saved());
        if A::HAS_THUMB && !self.0.is_multiple_of(8) {
            rule = rule.with_thumb_frame_pointer(saved());
        }
        let answers = [rule, rule, rule, rule.with_inexact_sp()].map(Answer::Rule);
        let answer = random.pick(&answers);
        random.pick(&[
            answer,
            answer,
            answer,
            Answer::Root,
            Answer::NotMine,
            Answer::Failed(Cause::BadTables),
        ])
    }

    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>().with(self.0)
    }
}

/// Pairs of a frame pointer and a return address, with some junk.
fn stack_bytes<A: Arch>(random: &mut Random) -> Vec<u8> {
    let words = (0..WORDS).map(|index| {
        let (record, address) =
            (SP + A::WORD * (index + 2 + 2 * random.below(4)), random.address::<A>());
        let usual = if index % 2 == 0 { record } else { address };
        random.pick(&[usual, usual, usual, usual, usual, address, 0, u64::MAX, SP])
    });
    words.flat_map(|word| word.to_le_bytes().into_iter().take(A::WORD as usize)).collect()
}

/// `call` is eight bytes that end with a call instruction.
fn check<A: Arch>(call: [u8; 8]) {
    // The first evicts all the time. The second grows, and has a shortcut for frame records.
    check_in::<A>(Workspace::inline(), call);
    check_in::<A>(Workspace::new(), call);
}

fn check_in<A: Arch>(
    mut workspace: WorkspaceFor<A, Chain<A, Arbitrary, Arbitrary>>,
    call: [u8; 8],
) {
    let random = &mut Random(1);
    let bytes: Vec<u8> = (0..48).flat_map(|_| random.pick(&[call, [0; 8]])).collect();
    let regions = [Code::module(CODE..CODE + 8 * 46).with_bytes(&bytes)];
    let code = CodeSlices::new(&regions);
    let mut deepest = 0;

    for round in 0..6000 {
        let chain = Arbitrary(round / 100).or(Arbitrary(round / 100 + 1000));
        let bytes = stack_bytes::<A>(random);
        let stack = StackSlice::new(SP, &bytes)
            .with_top(SP + A::WORD * random.pick(&[2 * WORDS, WORDS / 2]));
        let registers = [Registers::<A>::new, Registers::at_return][random.below(2) as usize](
            random.address::<A>(),
            SP,
        )
        .with(A::FP, SP + 4 * A::WORD)
        .with(A::THUMB_FP.unwrap_or(A::FP), SP + 2 * A::WORD)
        .with(A::LR.unwrap_or(Register::new(0)), random.address::<A>());
        let points =
            [ResumePoint::new(random.address::<A>(), SP + 2 * A::WORD * random.below(WORDS / 2))];
        let options = WalkOptions::new()
            .with_skip(random.pick(&[0, 1, 3]))
            .with_resume_points(random.pick(&[&[][..], &points]));
        let options = random.pick(&[options, options.without_code_checks()]);
        let room = random.pick(&[64, 0, 1, 4]);

        // A walk that is observed uses neither the cache nor the fast walk.
        let mut fresh = Workspace::inline();
        let mut general = Walk::new(&chain, &code, &stack, &registers, &mut fresh)
            .with_options(options.with_observer(&|_| {}));
        let mut expected: Vec<_> = general.by_ref().collect();
        let expected_stop = if expected.len() > room {
            Stop::Short(Cause::BufferFull)
        } else {
            general.stop().unwrap()
        };
        expected.truncate(room);
        deepest = deepest.max(expected.len());

        for _ in 0..2 {
            let mut buffer = vec![Frame::default(); room];
            let (frames, stop) = Walk::new(&chain, &code, &stack, &registers, &mut workspace)
                .with_options(options)
                .fill(&mut buffer);
            assert_eq!((&*frames, stop), (&expected[..], expected_stop), "round {round}");
        }
        let mut iterator =
            Walk::new(&chain, &code, &stack, &registers, &mut workspace).with_options(options);
        assert_eq!(iterator.by_ref().take(room).collect::<Vec<_>>(), expected, "round {round}");
        iterator.by_ref().for_each(drop);
        assert_eq!(iterator.stop(), general.stop(), "round {round}");
        let mut by_turns =
            Walk::new(&chain, &code, &stack, &registers, &mut workspace).with_options(options);
        let mut found = Vec::new();
        while by_turns.stop().is_none() && found.len() < room {
            found.extend(by_turns.by_ref().take(2));
            found.extend_from_slice(by_turns.fill_part(&mut [Frame::default(); 2]));
        }
        found.truncate(room);
        assert_eq!(found, expected, "round {round}");
        let mut visited = Vec::new();
        let stop = Walk::new(&chain, &code, &stack, &registers, &mut workspace)
            .with_options(options)
            .for_each_frame(|frame| {
                if visited.len() == room {
                    return ControlFlow::Break(());
                }
                visited.push(frame);
                ControlFlow::Continue(())
            });
        assert_eq!((visited, stop), (expected, expected_stop), "round {round}");
    }
    assert!(deepest > 12, "{deepest}");
}

#[test]
fn x86_64() {
    check::<X86_64>([0, 0, 0, 0xe8, 0, 0, 0, 0]);
}

#[test]
fn aarch64() {
    check::<Aarch64>([0, 0, 0, 0, 0, 0, 0, 0x94]);
}

#[test]
fn arm() {
    // A Thumb `bl`, which is also an A32 `blx`.
    check::<Arm>([0, 0, 0, 0, 0, 0xf0, 0, 0xfa]);
}
