//! Which functions never return, judged by what follows all the calls of each.
//!
//! After a call that never returns comes another function, or code that some jump goes to. After
//! most other calls, at least some of the time, comes code that nothing else leads to.

use crate::isa::effect::Flow;
use crate::isa::{Isa, Reader};

/// What comes after one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sequel {
    AnotherFunction,
    /// Code that the call may or may not return to.
    Unclear,
    /// Code that only a return leads to, unless it is a case of a `switch` or a landing pad.
    PlainCode,
}

impl Sequel {
    /// `is_called` and `is_jumped_to` say which addresses are the targets of calls and of jumps.
    pub(crate) fn at(
        reader: &Reader<'_>,
        isa: Isa,
        return_address: u64,
        is_called: impl Fn(u64) -> bool,
        is_jumped_to: impl Fn(u64) -> bool,
    ) -> Self {
        let next = reader.skip_padding(isa, return_address);
        let is_trap = reader.decode(isa, return_address).is_none_or(|it| it.flow == Flow::Stop);
        let is_start = reader.opens_frame(isa, next) || reader.is_marked_as_entry(isa, next);
        match next {
            _ if is_trap || is_called(next) => Self::AnotherFunction,
            _ if is_jumped_to(next) => Self::Unclear,
            _ if is_start && (next.is_multiple_of(16) || !isa.pushes_arguments()) => {
                Self::AnotherFunction
            }
            _ if next != return_address || reader.is_marked_as_entry(isa, next) => Self::Unclear,
            _ => Self::PlainCode,
        }
    }
}

/// The sequels of all calls of one function.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    functions: u32,
    unclear: u32,
    plain: u32,
}

impl Tally {
    pub(crate) fn add(&mut self, sequel: Sequel) {
        *match sequel {
            Sequel::AnotherFunction => &mut self.functions,
            Sequel::Unclear => &mut self.unclear,
            Sequel::PlainCode => &mut self.plain,
        } += 1;
    }

    pub(crate) fn never_returns(&self) -> bool {
        self.functions > 0
            && self.plain <= self.functions
            && 4 * self.plain <= self.functions + self.unclear
    }
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use super::Sequel::*;
    use super::*;
    use crate::heuristics::listing::Listing;

    #[test]
    fn a_sequel_is_judged_by_its_code_and_by_what_leads_to_it() {
        let sequel = |listing, is_called: bool, is_jumped_to: bool| {
            let listing = Listing::new(Isa::X86_64, listing);
            let address = listing.mark().address;
            Sequel::at(&listing.reader(), Isa::X86_64, address, |_| is_called, |_| is_jumped_to)
        };
        assert_eq!(sequel("ffd0 | ffc0", false, false), PlainCode);
        assert_eq!(sequel("ffd0 | ffc0", false, true), Unclear);
        assert_eq!(sequel("ffd0 | ffc0", true, false), AnotherFunction);
        assert_eq!(sequel("ffd0 | 0f0b", false, false), AnotherFunction);
    }

    #[test]
    fn a_function_returns_if_plain_code_often_follows_its_calls() {
        let never_returns = |sequels: &[Sequel]| {
            let mut tally = Tally::default();
            sequels.iter().for_each(|&sequel| tally.add(sequel));
            tally.never_returns()
        };
        assert!(never_returns(&[AnotherFunction, Unclear]));
        assert!(never_returns(&[AnotherFunction, Unclear, Unclear, Unclear, PlainCode]));
        assert!(!never_returns(&[AnotherFunction, PlainCode]) && !never_returns(&[Unclear]));
    }
}
