//! Pushing, popping and copying.

use stack_merge::{Label, LabelStack, Labels, label};
use unwind_core::ResumePoint;

fn names(stack: &LabelStack) -> Vec<String> {
    stack.labels(&mut vec![0; 1 << 17]).map(|label| label.to_string()).collect()
}

#[test]
fn a_label_comes_back_as_it_was_pushed() {
    let stack = LabelStack::new();
    let text = "0123456789abcdefghij";
    for length in 0..text.len() {
        let label = Label::new(&text[..length])
            .with_text(&text[length..])
            .with_category("é")
            .at(u64::MAX - 1);
        let _guard = stack.push(label);
        let sent = stack.labels(&mut [0; 128]).as_bytes().to_vec();
        assert_eq!(Vec::from_iter(Labels::from_bytes(&sent)), [label]);
    }
    assert!(stack.labels(&mut [0; 128]).as_bytes().is_empty());
}

#[test]
fn the_macro_lasts_for_its_block_and_anchors_to_its_function() {
    #[inline(never)]
    fn callee(stack: &LabelStack) -> Vec<u64> {
        label!(in stack, "inner", text: &1.to_string(), category: "io");
        assert_eq!(names(stack), ["outer", "inner 1"]);
        stack.labels(&mut [0; 128]).filter_map(|label| label.address()).collect()
    }
    let stack = LabelStack::new();
    label!(in stack, "outer");
    let addresses = callee(&stack);
    assert!(addresses[0] > addresses[1]);
    assert_eq!(names(&stack), ["outer"]);
}

#[test]
fn an_interpreted_frame_changes_in_place() {
    let stack = LabelStack::new();
    let frame = stack.push(Label::interpreted("f", 1));
    frame.set_line(u32::MAX);
    frame.set_replaced(true);
    assert!(stack.labels(&mut [0; 64]).eq([Label::interpreted("f", u32::MAX).with_replaced(true)]));
}

#[test]
fn long_text_is_cut_between_characters() {
    let stack = LabelStack::new();
    let long = "é".repeat(5000);
    let _guard = stack.push(Label::new(&long).with_text(&long).with_category(&long));
    let cut = Label::new(&long[..2046]).with_text(&long[..2046]).with_category(&long[..254]);
    assert!(stack.labels(&mut [0; 8192]).eq([cut]));
}

#[test]
fn overflow_is_counted_shown_and_undone() {
    let stack = LabelStack::new();
    let mut guards: Vec<_> =
        (0..3000).map(|_| stack.push(Label::new("sixteen bytes..."))).collect();
    assert_eq!(stack.labels(&mut vec![0; 1 << 17]).lost(), 3000 - 2048);
    assert_eq!(names(&stack).last().unwrap(), "[labels lost]");
    assert_eq!(stack.labels(&mut [0; 8 + 2 * 32 + 31]).lost(), 3000 - 2);
    assert_eq!(stack.labels(&mut [0; 7]).count(), 0);

    while guards.len() > 1 {
        guards.pop();
    }
    let _guard = stack.push(Label::new("after"));
    assert_eq!(names(&stack), ["sixteen bytes...", "after"]);
}

#[test]
fn a_late_guard_never_raises_the_depth() {
    let stack = LabelStack::new();
    let [outer, middle, inner] = ["a", "b", "c"].map(|name| stack.push(Label::new(name)));
    drop(middle);
    drop(inner);
    assert_eq!(names(&stack), ["a"]);
    std::mem::forget(stack.push(Label::new("forgotten")));
    drop(outer);
    assert!(names(&stack).is_empty());
}

#[test]
fn resume_points_come_back_youngest_first() {
    let stack = LabelStack::new();
    let old = ResumePoint::new(1, 0x200).with_frame_pointer(0);
    let young = ResumePoint::new(2, 0x100).with_thumb_frame_pointer(7);
    let _old = stack.push_resume_point(old);
    let guard = stack.push_resume_point(young);
    guard.set_line(9);
    let mut buffer = [ResumePoint::default(); 4];
    assert_eq!(stack.resume_points(&mut buffer), [young, old]);
    assert_eq!(stack.resume_points(&mut buffer[..1]), [young]);
    drop(guard);
    assert_eq!(stack.resume_points(&mut buffer), [old]);
}

#[test]
fn the_youngest_resume_points_past_the_limit_are_not_kept() {
    let stack = LabelStack::new();
    let point = |index: u64| ResumePoint::new(index, 0x10_000 - 16 * index);
    let _guards: Vec<_> = (0..300).map(|index| stack.push_resume_point(point(index))).collect();
    let expected: Vec<_> = (0..256).rev().map(point).collect();
    assert_eq!(stack.resume_points(&mut [ResumePoint::default(); 300]), expected);
}
