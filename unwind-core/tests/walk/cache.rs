use std::ops::Range;

use super::*;

/// A code map that has been through these changes.
struct Changing(Version, Vec<Range<u64>>);

impl CodeMap for Changing {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        CODE[0].range().contains(&address).then_some(CODE[0])
    }

    fn version(&self) -> Version {
        self.0.with_changes(self.1.len() as u64)
    }

    fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        self.1.get(index as usize).cloned()
    }
}

fn run(
    unwinder: &impl Unwinder<X86_64, Scratch = ()>,
    code: &dyn CodeMap,
    workspace: &mut Workspace<X86_64>,
) {
    let (bytes, mut buffer) = (bytes(&[0x2000, 0x3000, ROOT]), [Frame::default(); 8]);
    let (stack, registers) = (StackSlice::new(STACK, &bytes), Registers::new(0x1000, STACK));
    assert_eq!(
        Walk::new(unwinder, code, &stack, &registers, workspace).fill(&mut buffer).1,
        Stop::Complete
    );
}

#[test]
fn a_warm_walk_asks_nobody_and_a_change_drops_only_its_range() {
    let (unwinder, mut workspace) = (script(|_| pop(Method::Dwarf)), Workspace::new());
    let mut code = Changing(Version::unique(), Vec::new());
    let mut calls = |code: &Changing| {
        run(&unwinder, code, &mut workspace);
        unwinder.calls()
    };
    assert_eq!((calls(&code), calls(&code)), (4, 0));
    code.1.push(0x1800..0x2000);
    assert_eq!((calls(&code), calls(&code)), (1, 0));
    let other = Changing(Version::unique(), Vec::new());
    assert_eq!((calls(&other), calls(&code), calls(&other)), (4, 0, 0));
    code.1.clear();
    assert_eq!(calls(&code), 4, "an older version cannot be caught up with");
}

#[test]
fn chains_do_not_share_rules() {
    let (code, mut workspace) = (CodeSlices::new(&CODE), Workspace::new());
    let (one, other) = (script(|_| pop(Method::Dwarf)), script(|_| pop(Method::Custom)));
    run(&one, &code, &mut workspace);
    run(&other, &code, &mut workspace);
    assert_eq!((one.calls(), other.calls()), (4, 4));
}

#[test]
fn a_rule_that_was_chosen_by_the_sample_is_not_cached() {
    let (code, mut workspace) = (CodeSlices::new(&CODE), Workspace::new());
    let peeking = script(|step| step.read_word(STACK).map(|_| pop(Method::Custom)).into());
    run(&peeking, &code, &mut workspace);
    peeking.calls();
    run(&peeking, &code, &mut workspace);
    assert_eq!(peeking.calls(), 3);
}

#[test]
fn a_cached_rule_that_fails_in_one_sample_gives_way_to_the_chain() {
    let skip_one = Answer::Rule(Rule::new(Method::Custom, X86_64::SP, 16, Location::Saved(-8)));
    let chain = script(|_| pop(Method::Dwarf)).or(script(move |_| skip_one));
    let (code, registers, mut workspace) =
        (CodeSlices::new(&CODE), Registers::new(0x1000, STACK), Workspace::new());
    for (words, method) in
        [([ROOT, ROOT], Method::Dwarf), ([7, ROOT], Method::Custom), ([ROOT, ROOT], Method::Dwarf)]
    {
        let bytes = bytes(&words);
        let caller =
            Walk::new(&chain, &code, &StackSlice::new(STACK, &bytes), &registers, &mut workspace)
                .nth(1);
        assert_eq!(caller.unwrap().method(), method);
    }
}
