//! The frame records of 32-bit ARM, on which compilers never agreed.

use unwind_core::{Answer, Arch, Caller, Cause, Location, Method, Register, Rule, Step};

const R7: Register = Register::new(7);

/// Where an ARM frame record keeps the caller's values.
///
/// GCC's Thumb code has no such record: its r7 points below the locals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArmLayout {
    /// `-mapcs-frame`: `fp = [r11-12]`, `sp = [r11-8]`, `return address = [r11-4]`.
    Apcs,
    /// GCC's A32 code: `fp = [r11-4]`, `return address = [r11]`.
    Gcc,
    /// Clang's A32 code, and `-mframe-chain=aapcs`: `fp = [r11]`, `return address = [r11+4]`.
    Aapcs,
    /// Clang's default. Thumb code has `fp = [r7]`, `return address = [r7+4]`; A32 code is as
    /// [`Aapcs`](Self::Aapcs).
    ClangThumb,
}

pub(crate) fn answer<A: Arch>(step: &mut Step<'_, A>, layout: Option<ArmLayout>) -> Answer {
    let is_thumb = step
        .thumb()
        .or_else(|| step.code().is_thumb(step.lookup_address()))
        .or((!step.address().is_multiple_of(4)).then_some(true));
    let layouts: &[ArmLayout] = match (&layout, is_thumb) {
        (Some(layout), _) if *layout != ArmLayout::ClangThumb || is_thumb == Some(true) => {
            return by_layout(step, *layout);
        }
        (Some(_), Some(_)) => return by_layout(step, ArmLayout::Aapcs),
        (Some(_), None) | (None, Some(true)) => &[ArmLayout::ClangThumb, ArmLayout::Aapcs],
        (None, Some(false)) => &[ArmLayout::Apcs, ArmLayout::Gcc, ArmLayout::Aapcs],
        (None, None) => &[ArmLayout::Apcs, ArmLayout::Gcc, ArmLayout::Aapcs, ArmLayout::ClangThumb],
    };
    // In the wrong layout, the return address's place holds no code address that follows a call.
    let mut failure = Cause::ImplausibleCaller;
    for &layout in layouts {
        let answer = by_layout(step, layout);
        let caller = match answer {
            Answer::Rule(rule) => step.apply(&rule),
            Answer::Caller(caller) => Ok(caller),
            _ => continue,
        };
        match caller {
            Ok(caller) if step.is_plausible(&caller) => return by_layout(step, layout),
            Err(Cause::StackCopyEnded) => failure = Cause::StackCopyEnded,
            _ => {}
        }
    }
    Answer::Failed(failure)
}

fn by_layout<A: Arch>(step: &mut Step<'_, A>, layout: ArmLayout) -> Answer {
    // A function with variable arguments pushes them above its record.
    match layout {
        ArmLayout::Apcs => apcs(step).into(),
        ArmLayout::Gcc => Answer::Rule(record::<A>(A::FP, -4).with_inexact_sp()),
        ArmLayout::Aapcs => Answer::Rule(record::<A>(A::FP, 0).with_inexact_sp()),
        ArmLayout::ClangThumb => Answer::Rule(record::<A>(R7, 0).with_inexact_sp()),
    }
}

fn apcs<A: Arch>(step: &mut Step<'_, A>) -> Result<Answer, Cause> {
    let fp = step.register(A::FP)?;
    let below = |distance| step.read_word(fp.wrapping_sub(distance));
    let (return_address, sp, callers_fp) = (below(4)?, below(8)?, below(12)?);
    if !(4..=20).contains(&sp.wrapping_sub(fp)) {
        return Err(Cause::ImplausibleCaller);
    }
    step.restore(A::FP, callers_fp);
    step.keep(R7);
    Ok(Answer::Caller(Caller::new(Method::FramePointer, return_address, sp)))
}

/// `caller's frame pointer = [register + offset]`, and the return address is the next word.
fn record<A: Arch>(register: Register, offset: i32) -> Rule {
    let word = A::WORD as i32;
    let rule = Rule::new(Method::FramePointer, register, offset + 2 * word, Location::Saved(-word));
    match register == A::FP {
        true => rule.with_frame_pointer(Location::Saved(-2 * word)),
        false => rule.with_thumb_frame_pointer(Location::Saved(-2 * word)),
    }
}
