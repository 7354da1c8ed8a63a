//! What callbacks and observers are told.

use std::cell::RefCell;

use super::*;

/// The callback is served in batches. At the end of each, the frame pointer that the older frames
/// need is still in the slot where a younger one saved it.
#[test]
fn a_callback_gets_every_frame_of_a_stack_of_any_depth() {
    let unwinder = script(|step| match step.address() {
        0x1000 => {
            let rule = Rule::new(Method::Dwarf, X86_64::SP, 16, Location::Saved(-8));
            Answer::Rule(rule.with_frame_pointer(Location::Saved(-16)))
        }
        0x2000 => pop(Method::Dwarf),
        _ => Answer::Rule(Abi::SystemV.frame_record(X86_64::ID).unwrap()),
    });
    for depth in 0..100 {
        let record = STACK + 8 * (depth as u64 + 2);
        let words = [vec![record], vec![0x2000; depth], vec![0x3000, 0, ROOT]].concat();
        let (frames, stop) =
            walk_in(&unwinder, &CodeSlices::new(&CODE), &words, WalkOptions::new());
        assert_eq!((frames.len(), stop), (depth + 3, Stop::Complete));
    }
}

#[test]
fn the_shortcut_finds_a_frame_pointer_that_a_younger_frame_saved() {
    let unwinder = script(|step| match step.address() {
        0x1000 => {
            let rule = Rule::new(Method::Dwarf, X86_64::SP, 16, Location::Saved(-8));
            Answer::Rule(rule.with_frame_pointer(Location::Saved(-16)))
        }
        0x2000 => pop(Method::Dwarf),
        _ => Answer::Rule(Rule::new(Method::Dwarf, X86_64::FP, 16, Location::Saved(-8))),
    });
    let code = CodeSlices::new(&CODE);
    let callers = callers_by_shortcut(&unwinder, &code, &[STACK + 24, 0x2000, 0x3000, 0, ROOT]);
    assert_eq!(callers, Some(vec![0x2000, 0x3000, ROOT]));
    // The walk refused the last address, so the cache does not vouch for it.
    assert_eq!(callers_by_shortcut(&unwinder, &code, &[STACK + 24, 0x2000, 0x3000, 0, 7]), None);
}

#[test]
fn an_observer_is_told_of_frames_and_rejections_in_order() {
    let outside = script(|_| Answer::Caller(Caller::new(Method::Custom, 0xa000, STACK + 8)));
    let chain = outside.or(script(|_| pop(Method::Dwarf)));
    let told = RefCell::new(Vec::new());
    let observer = |note: Note<'_>| match note {
        Note::Frame(frame) => told.borrow_mut().push(Ok(frame.address())),
        Note::Rejected(cause) => told.borrow_mut().push(Err(cause)),
        _ => {}
    };
    walk_in(&chain, &CodeSlices::new(&CODE), &[ROOT], WalkOptions::new().with_observer(&observer));
    // Each of the ways to walk tells the same.
    assert_eq!(*told.borrow(), [Ok(0x1000), Err(Cause::ImplausibleCaller), Ok(ROOT)].repeat(5));
}

/// Three stages that share a count of how many were asked.
struct Stages([fn(&mut usize, &mut Step<'_, X86_64>) -> Answer; 3]);

impl Unwinder<X86_64> for Stages {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, X86_64>, _: &mut ()) -> Answer {
        if step.address() == ROOT { Answer::Root } else { step.ask_in_turn(&mut 0, &self.0) }
    }
}

#[test]
fn stages_are_asked_as_a_chain_is() {
    fn failing(asked: &mut usize, _: &mut Step<'_, X86_64>) -> Answer {
        *asked += 1;
        Answer::Failed(if *asked == 1 { Cause::BadTables } else { Cause::Ambiguous })
    }
    let after_two = Stages([failing, failing, |asked, _| match asked {
        2 => pop(Method::Dwarf),
        _ => Answer::NotMine,
    }]);
    assert_eq!(walk(&after_two, &[ROOT]), (vec![0x1000, ROOT], Stop::Complete));
    let none = Stages([|_, _| Answer::NotMine, failing, failing]);
    assert_eq!(walk(&none, &[ROOT]).1, Stop::Short(Cause::BadTables));
    let out_of_stack = Stages([|_, _| pop(Method::Dwarf), |_, _| Answer::Root, failing]);
    assert_eq!(walk(&out_of_stack, &[]).1, Stop::Short(Cause::StackCopyEnded));
}
