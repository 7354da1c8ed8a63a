//! What a program is doing in its own words, and the frames of its interpreter.

use std::ffi::{c_char, c_int};

use unwind_sampler::stack_merge::Label;

use self::uwc_label_kind::*;
use super::scope::{self, uwc_scope};
use crate::boundary::argument::{choice, required, text};
use crate::boundary::growable::{self, Growable};
use crate::boundary::uwc_status;

#[derive(Clone, Copy)]
#[repr(C)]
pub enum uwc_label_kind {
    /// It becomes a child of the function that holds its scope.
    UWC_LABEL_PLAIN = 0,
    /// It is never shown, and has no name. An interpreter pushes one each time that its loop is entered.
    UWC_LABEL_MARKER = 1,
    /// A frame of an interpreter. It stays with the marker before it, so its scope may lie anywhere.
    UWC_LABEL_INTERPRETED = 2,
}

/// A thread holds 64 KiB of labels. A name or text is cut at 2,047 bytes, and a category at 255.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_label {
    size: usize,
    name: *const c_char,
    /// Null, or text that differs from one push to the next, such as a URL.
    text: *const c_char,
    /// Null, or a category for the Firefox Profiler.
    category: *const c_char,
    /// A `uwc_label_kind`.
    kind: u32,
    /// The line of an interpreted frame, from 1.
    line: u32,
}

// SAFETY: it starts with its size, and has only numbers and pointers.
unsafe impl Growable for uwc_label {}

/// Puts a label with a copy of `name` in this thread's samples, until `uwc_pop`. Your scope is in use
/// until then. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_push_name(scope: *mut uwc_scope, name: *const c_char) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe {
        scope::open(scope, |stack| {
            Ok(stack.push(Label::new(&required(text(name), "name")?).at(scope.addr() as u64)))
        })
    }
}

/// The same with any kind of label. Its strings are copied. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_push_label(
    scope: *mut uwc_scope,
    label: *const uwc_label,
) -> uwc_status {
    let kinds =
        [UWC_LABEL_PLAIN, UWC_LABEL_MARKER, UWC_LABEL_INTERPRETED].map(|kind| (kind as u32, kind));
    // SAFETY: the header's rules.
    unsafe {
        scope::open(scope, |stack| {
            let (given, address) = (growable::read(label, "label")?, scope.addr() as u64);
            let name = text(given.name);
            let label = match choice(given.kind, &kinds, "kind")? {
                UWC_LABEL_MARKER => return Ok(stack.push(Label::marker().at(address))),
                UWC_LABEL_PLAIN => Label::new(required(name.as_deref(), "name")?).at(address),
                UWC_LABEL_INTERPRETED => {
                    Label::interpreted(required(name.as_deref(), "name")?, given.line)
                }
            };
            let [details, category] =
                [given.text, given.category].map(|it| text(it).unwrap_or_default());
            Ok(stack.push(label.with_text(&details).with_category(&category)))
        })
    }
}

/// Moves an interpreted frame to another line. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_set_line(scope: *mut uwc_scope, line: u32) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { scope::change(scope, |label| label.set_line(line)) }
}

/// Says whether an interpreted frame's function now runs as JIT code further down the stack. It is then
/// shown once, as the JIT frame. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_set_replaced(scope: *mut uwc_scope, is_replaced: c_int) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { scope::change(scope, |label| label.set_replaced(is_replaced != 0)) }
}
