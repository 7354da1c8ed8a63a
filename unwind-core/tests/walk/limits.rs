//! Just within each limit, and just past it.

use crate::*;

#[test]
fn a_walk_has_at_most_a_million_frames() {
    const MOST: usize = 1 << 20;
    let (unwinder, code) = (script(|_| pop(Method::Dwarf)), CodeSlices::new(&CODE));
    let (registers, mut workspace) = (Registers::new(0x1000, STACK), Workspace::new());
    let mut buffer = vec![Frame::default(); MOST + 2];
    for (depth, stop) in [(MOST, Stop::Complete), (MOST + 1, Stop::Short(Cause::BufferFull))] {
        let bytes = [0x2000_u64.to_le_bytes().repeat(depth - 2), bytes(&[ROOT])].concat();
        let stack = StackSlice::new(STACK, &bytes);
        let (frames, found) =
            Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).fill(&mut buffer);
        assert_eq!((frames.len(), found), (MOST, stop));
    }
}

#[test]
fn a_stack_without_a_top_ends_8_mib_past_its_copy() {
    let stop_at = |distance: u64| {
        let far = script(|_| Answer::Caller(Caller::new(Method::Custom, ROOT, STACK + distance)));
        walk(&far, &[]).1
    };
    assert_eq!(stop_at(8 << 20), Stop::Complete);
    assert_eq!(stop_at((8 << 20) + 8), Stop::Short(Cause::ImplausibleCaller));
}

#[test]
fn the_last_32_address_spaces_keep_their_rules() {
    for (count, questions) in [(32, 0), (33, 33)] {
        let spaces: Vec<_> = (0..count).map(|_| CodeSlices::new(&CODE)).collect();
        let (unwinder, mut workspace) = (script(|_| Answer::Root), Workspace::new());
        let (stack, registers) = (StackSlice::new(STACK, &[]), Registers::new(0x1000, STACK));
        let mut walk_all = || {
            for code in &spaces {
                Walk::new(&unwinder, code, &stack, &registers, &mut workspace).count();
            }
            unwinder.calls()
        };
        assert_eq!([walk_all(), walk_all()], [count, questions]);
    }
}

#[test]
fn rules_outlast_the_growth_of_the_cache_until_it_is_full() {
    for (capacity, most_asked_again) in [(usize::MAX, 100), (1000, 10_000)] {
        let (unwinder, code) = (script(|_| Answer::Root), CodeSlices::new(&CODE));
        let (stack, mut workspace) =
            (StackSlice::new(STACK, &[]), Workspace::with_capacity(capacity));
        let mut walk_all = || {
            for registers in (0..10_000).map(|index| Registers::new(0x1000 + 3 * index, STACK)) {
                let mut walk = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace);
                assert!(walk.fill(&mut [Frame::default(); 2]).1.is_complete());
            }
            unwinder.calls()
        };
        assert_eq!(walk_all(), 10_000);
        let asked_again = walk_all();
        assert!(asked_again <= most_asked_again && asked_again + capacity.min(10_000) >= 10_000);
    }
}

#[test]
fn a_stack_with_no_known_top_limits_each_frame_and_not_their_sum() {
    /// Every word is a return address, and from 100 MiB on it is the root's.
    struct Endless;

    impl Memory for Endless {
        fn read_u32(&self, _: u64) -> Option<u32> {
            None
        }

        fn read_u64(&self, address: u64) -> Option<u64> {
            Some(if address < 100 << 20 { 0x2001 } else { ROOT })
        }

        fn stack_at(&self, _: u64) -> Option<std::ops::Range<u64>> {
            None
        }
    }

    let stop_with_frames_of = |size| {
        let rule = Rule::new(Method::Custom, X86_64::SP, size, Location::Saved(-8));
        let (unwinder, code) = (script(move |_| Answer::Rule(rule)), CodeSlices::new(&CODE));
        let (registers, mut workspace) = (Registers::new(0x1000, STACK), Workspace::new());
        let mut walk = Walk::new(&unwinder, &code, &Endless, &registers, &mut workspace);
        walk.fill(&mut [Frame::default(); 64]).1
    };
    assert_eq!(stop_with_frames_of(3 << 20), Stop::Complete);
    assert_eq!(stop_with_frames_of(9 << 20), Stop::Short(Cause::ImplausibleCaller));
}
