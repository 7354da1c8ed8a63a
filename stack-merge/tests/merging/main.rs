//! The label stack and the merge, through the public API.

mod allocation;
mod cases;
mod jit;
mod label_stack;
mod properties;
#[cfg(feature = "std")]
mod threads;

use stack_merge::{JitCode, JitFunction, MergedFrame};
use unwind_core::{Frame, FrameKind, Method, StackPointer};

/// A caller whose address is one letter.
fn call(name: char, sp: u64) -> Frame {
    Frame::new(name.into(), StackPointer::Exact(sp), FrameKind::Return, Method::Custom)
}

fn interrupted(name: char, sp: u64) -> Frame {
    Frame::new(name.into(), StackPointer::Exact(sp), FrameKind::Instruction, Method::Custom)
}

/// The frames root first: letters for native ones, and `?` where some are missing.
fn show<'a>(frames: impl Iterator<Item = MergedFrame<'a>>) -> String {
    let names = frames.map(|frame| match frame {
        MergedFrame::Instruction(frame) | MergedFrame::ReturnAddress(frame) => {
            char::from(frame.address() as u8).to_string()
        }
        MergedFrame::Incomplete(_) => "?".into(),
        other => other.to_string(),
    });
    names.collect::<Vec<_>>().join(" ")
}

/// Generated code by lookup address, with its functions, outermost first.
struct Table<'a>(Vec<(u64, Vec<JitFunction<'a>>)>);

impl JitCode for Table<'_> {
    fn contains(&self, address: u64) -> bool {
        self.0.iter().any(|(at, _)| *at == address)
    }

    fn function(&self, address: u64, depth: usize) -> Option<JitFunction<'_>> {
        self.0.iter().find(|(at, _)| *at == address)?.1.get(depth).copied()
    }
}
