//! Labels that last to the end of a block.
//!
//! A guard may be moved, so its own address says nothing. Each macro declares a variable in its
//! caller instead, and anchors the entry to that.

/// Labels the rest of the block. The label becomes a child of the function that it stands in.
///
/// After the name come `category:` and `text:`, in any order; all are copied. The label goes on the
/// thread's current stack, or on the one named after `in`, which needs no `std`.
///
/// ```
/// use stack_merge::{LabelStack, label};
///
/// # #[cfg(feature = "std")]
/// fn fetch(url: &str) {
///     label!("fetch", category: "network", text: url);
///     // ...
/// }
///
/// fn tick(stack: &LabelStack) {
///     label!(in stack, "tick");
///     // ...
/// }
/// ```
///
/// Do not let a label live across an `.await`: it would stay on the thread while other tasks run.
#[macro_export]
macro_rules! label {
    (@with $label:expr, category: $value:expr) => { $label.with_category($value) };
    (@with $label:expr, text: $value:expr) => { $label.with_text($value) };
    (@all $label:expr) => { $label };
    (@all $label:expr, $key:ident: $value:expr $(, $keys:ident: $values:expr)*) => {
        $crate::label!(@all $crate::label!(@with $label, $key: $value) $(, $keys: $values)*)
    };
    (in $stack:expr, $name:expr $(, $key:ident: $value:expr)* $(,)?) => {
        let anchor = ::core::mem::MaybeUninit::<u8>::uninit();
        let _guard = $stack.push(
            $crate::label!(@all $crate::Label::new($name) $(, $key: $value)*).anchored_to(&anchor),
        );
    };
    ($name:expr $(, $key:ident: $value:expr)* $(,)?) => {
        $crate::label!(in $crate::current(), $name $(, $key: $value)*);
    };
}

/// Pushes a [marker](crate::Label::marker) for the rest of the block, so that the interpreted
/// frames pushed after it become children of this function.
///
/// ```
/// use stack_merge::{Label, LabelStack, stack_marker};
///
/// fn run(stack: &LabelStack, function: &str) {
///     stack_marker!(in stack); // Or `stack_marker!()` for the thread's current stack.
///     let frame = stack.push(Label::interpreted(function, 1));
///     frame.set_line(2);
/// }
/// ```
#[macro_export]
macro_rules! stack_marker {
    () => {
        $crate::stack_marker!(in $crate::current());
    };
    (in $stack:expr) => {
        let anchor = ::core::mem::MaybeUninit::<u8>::uninit();
        let _guard = $stack.push($crate::Label::marker().anchored_to(&anchor));
    };
}
