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
