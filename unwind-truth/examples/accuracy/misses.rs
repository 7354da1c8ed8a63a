//! Shows missed stacks beside the true ones.

use std::fmt::Write;

use object::{Object, ObjectSymbol};
use unwind_core::Frame;
use unwind_truth::{Recording, Score, Verdict};

/// The first `count` misses, the worst kinds first, each up to just past its first fault.
pub(crate) fn describe(recording: &Recording, score: &Score, count: usize) -> String {
    use Verdict::*;
    let worst_first =
        [WrongWithoutGuess, Wrong, WrongSp, WrongKind, Short, InexactSp, Guessed, Exact];
    let mut misses: Vec<_> = score.misses().iter().collect();
    misses.sort_by_key(|miss| {
        worst_first.iter().position(|verdict| miss.verdicts().contains(verdict))
    });

    let mut text = String::new();
    for miss in misses.into_iter().take(count) {
        let _ = writeln!(text, "sample {}: {:?}; {}", miss.sample(), miss.verdicts(), miss.stop());
        let is_same = |(truth, frame): &(&Frame, &Frame)| {
            (truth.address(), truth.kind()) == (frame.address(), frame.kind())
                && !frame.is_guessed()
                && truth.sp().exact().is_none_or(|_| truth.sp() == frame.sp())
        };
        let same = miss.truth().iter().zip(miss.frames()).take_while(is_same).count();
        for (label, frames, from) in [
            ("ok  ", &miss.frames()[..same], 0),
            ("true", miss.truth(), same),
            ("got ", miss.frames(), same),
        ] {
            for frame in frames.iter().take(same + 2).skip(from) {
                let method = if label == "true" { "" } else { frame.method().name() };
                let guess = if frame.is_guessed() { ", a guess" } else { "" };
                let _ = writeln!(
                    text,
                    "  {label} {} sp {:x?} {:?} {method}{guess}",
                    place(recording, frame),
                    frame.sp(),
                    frame.kind()
                );
            }
        }
    }
    text
}

/// The frame's file, its address as `objdump` shows it, and its function.
fn place(recording: &Recording, frame: &Frame) -> String {
    let in_file = recording.images().iter().find_map(|image| {
        image.mappings().find(|(range, _)| range.contains(&frame.address()))?;
        let (bias, file) = (image.bias()?, object::File::parse(image.bytes()).ok()?);
        let lookup = bias.to_file(frame.lookup_address()).get();
        let mut symbols = file.symbols().chain(file.dynamic_symbols());
        let symbol =
            symbols.find(|symbol| lookup.wrapping_sub(symbol.address() & !1) < symbol.size());
        let function = symbol.and_then(|symbol| symbol.name().ok()).unwrap_or("?");
        let name = image.name().rsplit('/').next()?;
        Some(format!("{name}+{:#x} ({function})", bias.to_file(frame.address())))
    });
    in_file.unwrap_or_else(|| format!("{:#x}", frame.address()))
}
