//! The budget for code analysis.

use super::*;

const WORDS: [u64; 4] = [0x2001, 0x3001, 0x4001, ROOT];

/// Each frame costs ten instructions, and is answered whether or not the budget covers them.
fn costly(step: &mut Step<'_, X86_64>) -> Answer {
    let _ = step.try_spend(10);
    pop(Method::Custom)
}

fn walk_with<U: Unwinder<X86_64>>(
    unwinder: &U,
    options: WalkOptions<'_>,
    workspace: &mut Workspace<X86_64, U::Scratch>,
) -> (usize, Stop) {
    let (bytes, code) = (bytes(&WORDS), &*CODE_MAP);
    let (stack, registers) = (StackSlice::new(STACK, &bytes), Registers::new(0x1000, STACK));
    let mut buffer = [Frame::default(); 8];
    let mut walk = Walk::new(unwinder, code, &stack, &registers, workspace).with_options(options);
    let (frames, stop) = walk.fill(&mut buffer);
    (frames.len(), stop)
}

static CODE_MAP: std::sync::LazyLock<CodeSlices<'static>> =
    std::sync::LazyLock::new(|| CodeSlices::new(&CODE));

#[test]
fn there_is_no_budget_by_default() {
    let lavish =
        script(|step| if step.try_spend(u32::MAX) { costly(step) } else { Answer::NotMine });
    for options in [WalkOptions::new(), WalkOptions::default()] {
        assert_eq!(walk_with(&lavish, options, &mut Workspace::new()), (5, Stop::Complete));
    }
}

#[test]
fn each_walk_gets_further_than_the_last() {
    let (unwinder, mut workspace) = (script(costly), Workspace::new());
    let options = WalkOptions::new().with_analysis_budget(25);
    let mut walk = || walk_with(&unwinder, options, &mut workspace);
    assert_eq!([walk(), walk()], [(3, Stop::Short(Cause::OverBudget)), (5, Stop::Complete)]);
}

#[test]
fn nothing_takes_the_place_of_an_analysis_that_was_cut_short() {
    let failing = script(|_| Answer::Failed(Cause::BadTables));
    let fallback = script(|_| pop(Method::Custom));
    let chain = (&failing).or(script(costly)).or(&fallback);
    let points = [ResumePoint::new(0x4001, STACK + 24)];
    let options = WalkOptions::new().with_analysis_budget(5).with_resume_points(&points);
    let mut workspace = Workspace::new();
    for _ in 0..2 {
        assert_eq!(walk_with(&chain, options, &mut workspace), (1, Stop::Short(Cause::OverBudget)));
    }
    assert_eq!(fallback.calls(), 0);
}
