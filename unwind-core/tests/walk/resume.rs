use super::*;

const JIT: u64 = 0x5000;

fn resumed(
    in_jit: Answer,
    words: &[u64],
    points: &[ResumePoint],
) -> (Vec<(u64, Option<Cause>)>, Stop) {
    let unwinder =
        script(move |step| if step.address() == JIT { in_jit } else { pop(Method::Dwarf) });
    let (frames, stop) = walk_in(
        &unwinder,
        &CodeSlices::new(&CODE),
        words,
        WalkOptions::new().with_resume_points(points),
    );
    (frames.iter().map(|frame| (frame.address(), frame.gap())).collect(), stop)
}

#[test]
fn a_lost_walk_goes_on_at_each_next_point_and_is_never_complete() {
    let points = [ResumePoint::new(0x3000, STACK + 32), ResumePoint::new(0x2000, STACK + 16)];
    let gap = Some(Cause::NoUnwindInfo);
    let frames =
        vec![(0x1000, None), (JIT, None), (0x2000, gap), (JIT, None), (0x3000, gap), (ROOT, None)];
    assert_eq!(
        resumed(Answer::NotMine, &[JIT, 7, JIT, 7, ROOT], &points),
        (frames, Stop::RootAfterGap)
    );
}

#[test]
fn a_walk_that_meets_the_point_has_no_gap() {
    let (frames, stop) =
        resumed(pop(Method::Custom), &[JIT, 0x2000, ROOT], &[ResumePoint::new(0x2000, STACK + 16)]);
    assert_eq!((frames.len(), stop), (4, Stop::Complete));
}

#[test]
fn a_step_over_a_point_is_rejected_and_so_is_a_root_below_one() {
    let too_far = Answer::Rule(Rule::new(Method::Custom, X86_64::SP, 16, Location::Saved(-8)));
    for answer in [too_far, Answer::Root] {
        let (frames, stop) =
            resumed(answer, &[JIT, 7, ROOT], &[ResumePoint::new(0x2000, STACK + 16)]);
        assert_eq!(
            (frames[2], stop),
            ((0x2000, Some(Cause::SkippedResumePoint)), Stop::RootAfterGap)
        );
    }
}

#[test]
fn points_that_are_passed_in_no_code_or_on_another_stack_are_ignored() {
    let points = [
        ResumePoint::new(0x2000, STACK),
        ResumePoint::new(7, STACK + 16),
        ResumePoint::new(0x2000, 1 << 40),
    ];
    assert_eq!(
        resumed(Answer::NotMine, &[JIT, 7], &points),
        (vec![(0x1000, None), (JIT, None)], Stop::Short(Cause::NoUnwindInfo))
    );
}

#[test]
fn a_bound_that_reaches_the_point_is_exact() {
    let record = Rule::new(Method::Custom, X86_64::SP, 8, Location::Saved(-8)).with_inexact_sp();
    let point = ResumePoint::new(0x1ff0, STACK + 16);
    assert_eq!(resumed(Answer::Rule(record), &[JIT, 0x2000, ROOT], &[point]).1, Stop::Complete);
}

/// Walks from `pc` in a leaf that has no stack of its own, so that its SP is the point's.
fn from_a_frameless_leaf(pc: u64, in_leaf: Answer) -> (Vec<(u64, Option<Cause>)>, Stop) {
    let pop_pair = Answer::Rule(Rule::new(Method::Dwarf, Aarch64::SP, 16, Location::Saved(-8)));
    let answer = |step: &mut Step<'_, Aarch64>| match step.kind() {
        FrameKind::Instruction => in_leaf,
        _ => pop_pair,
    };
    let unwinder = Script(answer, AtomicUsize::new(0));
    let regions = [CODE[0], Code::anonymous(0x9000..0xa000)];
    let (code, bytes) = (CodeSlices::new(&regions), bytes(&[0, ROOT]));
    let stack = StackSlice::new(STACK, &bytes);
    let registers =
        Registers::new(pc, STACK).with(Aarch64::FP, STACK).with(Aarch64::LR.unwrap(), 0x2010);
    let points = [ResumePoint::new(0x2000, STACK).with_frame_pointer(STACK)];
    let (mut workspace, mut buffer) = (Workspace::new(), [Frame::default(); 8]);
    let [cold, warm] = [(); 2].map(|()| {
        let (frames, stop) = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace)
            .with_options(WalkOptions::new().with_resume_points(&points))
            .fill(&mut buffer);
        (frames.iter().map(|frame| (frame.address(), frame.gap())).collect(), stop)
    });
    assert_eq!(cold, warm);
    cold
}

const BY_RECORD: Answer =
    Answer::Rule(Rule::new(Method::Custom, Aarch64::FP, 16, Location::Saved(-8)));

#[test]
fn generated_code_with_the_sp_of_a_point_has_not_met_it() {
    let cases = [
        (Answer::NotMine, Cause::NoUnwindInfo),
        (BY_RECORD, Cause::SkippedResumePoint),
        (Answer::Root, Cause::SkippedResumePoint),
    ];
    // The second is code that nobody has noticed yet.
    for pc in [0x9000, 0xb000] {
        for (answer, cause) in cases {
            let frames = vec![(pc, None), (0x2000, Some(cause)), (ROOT, None)];
            assert_eq!(from_a_frameless_leaf(pc, answer), (frames, Stop::RootAfterGap));
        }
    }
}

#[test]
fn generated_code_without_a_frame_meets_the_point_by_its_link_register() {
    let by_link = Answer::Rule(Rule::new(Method::Custom, Aarch64::SP, 0, Location::Unchanged));
    let frames = vec![(0x9000, None), (0x2010, None), (ROOT, None)];
    assert_eq!(from_a_frameless_leaf(0x9000, by_link), (frames, Stop::Complete));
}

#[test]
fn a_leaf_in_the_points_own_function_has_met_it() {
    let frames = vec![(0x2008, None), (ROOT, None)];
    assert_eq!(from_a_frameless_leaf(0x2008, BY_RECORD), (frames, Stop::Complete));
}
