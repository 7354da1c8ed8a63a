//! Code and samples from a fuzzer's bytes.

use std::ops::Range;

use arbitrary::{Arbitrary, Result, Unstructured};
use unwind_core::{Arch, Code, CodeSlices, Register, Registers, ResumePoint, Unwinder};

use crate::{Sample, Violation, check_contract};

const CODE_START: u64 = 0x40_0000;
/// Code has at least this many addresses, even if fewer of its bytes are known.
const MIN_CODE: u64 = 64;
const STACK_STARTS: [u64; 2] = [0x7000_0000, 0x2000_0000];
const MAX_STACK_WORDS: usize = 255;

/// Random code, and a few random samples of a thread that runs in it.
///
/// Most registers and stack words point into the code or the stacks, so that walks get far. The
/// code is the tail of the fuzzer's input: any 256 bytes followed by real code make a good seed.
///
/// ```
/// use arbitrary::{Arbitrary, Unstructured};
/// use unwind_core::*;
/// use unwind_truth::{CountingAllocator, Scenario};
///
/// #[global_allocator]
/// static ALLOCATOR: CountingAllocator = CountingAllocator;
///
/// struct Leaves;
///
/// impl Unwinder<X86_64> for Leaves {
///     type Scratch = ();
///
///     fn step(&self, _: &mut Step<'_, X86_64>, _: &mut ()) -> Answer {
///         Answer::Rule(Rule::new(Method::Custom, X86_64::SP, 8, Location::Saved(-8)))
///     }
/// }
///
/// // With cargo-fuzz: `fuzz_target!(|scenario: Scenario<X86_64>| scenario.check(&Leaves).unwrap());`
/// # fn main() {
/// let bytes: Vec<u8> = (0..=255).cycle().take(900).collect();
/// let scenario = Scenario::<X86_64>::arbitrary_take_rest(Unstructured::new(&bytes)).unwrap();
/// scenario.check(&Leaves).unwrap();
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Scenario<A: Arch> {
    code: Vec<u8>,
    is_anonymous: bool,
    entry_point: Option<u64>,
    samples: Vec<Sample<A>>,
}

impl<A: Arch> Scenario<A> {
    /// Where the code lies.
    pub fn code_range(&self) -> Range<u64> {
        code_range(self.code.len())
    }

    /// The samples.
    pub fn samples(&self) -> &[Sample<A>] {
        &self.samples
    }

    /// Runs [`check_contract`] on the samples, in an address space that holds just this code.
    ///
    /// # Errors
    /// The first violation found.
    pub fn check<U: Unwinder<A> + ?Sized>(&self, unwinder: &U) -> Result<(), Violation> {
        let code = if self.is_anonymous { Code::anonymous } else { Code::module };
        let regions = [code(self.code_range()).with_bytes(&self.code)];
        let map = CodeSlices::new(&regions);
        let map = self.entry_point.map_or(map, |entry| map.with_entry_point(entry));
        check_contract(unwinder, &map, &self.samples)
    }

    fn new(head: &[u8], code: &[u8]) -> Result<Self> {
        let (u, range) = (&mut Unstructured::new(head), code_range(code.len()));
        let is_anonymous = u.ratio(1, 8)?;
        let entry_point = u
            .arbitrary::<Option<u16>>()?
            .map(|offset| CODE_START + u64::from(offset) % (range.end - CODE_START));
        let samples = (0..u.int_in_range(1..=3)?)
            .map(|_| Sample::arbitrary_in(u, &range))
            .collect::<Result<_>>()?;
        Ok(Self { code: code.to_vec(), is_anonymous, entry_point, samples })
    }
}

fn code_range(length: usize) -> Range<u64> {
    CODE_START..CODE_START + MIN_CODE.max(length as u64)
}

impl<'a, A: Arch> Arbitrary<'a> for Scenario<A> {
    fn arbitrary(u: &mut Unstructured<'a>) -> Result<Self> {
        Self::arbitrary_take_rest(Unstructured::new(u.arbitrary()?))
    }

    fn arbitrary_take_rest(u: Unstructured<'a>) -> Result<Self> {
        // A fixed split keeps the code in place while the fuzzer changes the samples.
        let bytes = u.take_rest();
        let (head, code) = bytes.split_at(bytes.len().min(256));
        Self::new(head, code)
    }
}

impl<A: Arch> Sample<A> {
    /// A random sample, most of whose registers and stack words point into `code` or its stacks.
    /// It takes about a hundred bytes. For tables and a code map of your own.
    ///
    /// # Errors
    /// None today; the bytes may run out.
    pub fn arbitrary_in(u: &mut Unstructured<'_>, code: &Range<u64>) -> Result<Self> {
        let pc = code_address::<A>(u.arbitrary()?, code);
        let sp = if u.ratio(1, 16)? { word::<A>(u, code)? } else { STACK_STARTS[0] };
        let mut registers = match u.int_in_range(0..=3)? {
            0 => Registers::new(pc & !u64::from(A::HAS_THUMB), sp),
            1 => Registers::at_return(pc, sp),
            _ => Registers::new(pc, sp).with_thumb(pc & 1 == 1),
        };
        let any: Vec<_> = (0..u.int_in_range(0..=3)?)
            .map(|_| Ok(Register::new(u.int_in_range(0..=46)?)))
            .collect::<Result<_>>()?;
        for register in [Some(A::FP), A::THUMB_FP, A::LR].into_iter().flatten().chain(any) {
            if register != A::PC && !u.ratio(1, 8)? {
                registers.set(register, word::<A>(u, code)?);
            }
        }
        let mut sample = Self::new(registers);
        for &start in &STACK_STARTS[..u.int_in_range(1..=2)?] {
            // A short pattern that repeats gives a deep stack from few bytes.
            let pattern: Vec<_> =
                (0..u.int_in_range(1..=24)?).map(|_| word::<A>(u, code)).collect::<Result<_>>()?;
            let mut bytes = Vec::new();
            for index in 0..u.int_in_range(0..=MAX_STACK_WORDS)? {
                let word = pattern[index % pattern.len()];
                // Pointers into the stack move up with each repeat, as a chain of frames does.
                let shift =
                    if word >> 16 == start >> 16 { index - index % pattern.len() } else { 0 };
                bytes.extend(&(word + shift as u64 * A::WORD).to_le_bytes()[..A::WORD as usize]);
            }
            sample = sample.with_stack(start, bytes);
        }
        for _ in 0..u.int_in_range(0..=7_u8)?.saturating_sub(5) {
            let point = ResumePoint::new(word::<A>(u, code)?, word::<A>(u, code)?);
            sample.resume_points.push(point.with_frame_pointer(word::<A>(u, code)?));
        }
        Ok(sample)
    }
}

fn code_address<A: Arch>(choice: u16, code: &Range<u64>) -> u64 {
    let alignment = if A::ID == unwind_core::Architecture::Aarch64 { 4 } else { 1 };
    code.start + u64::from(choice) * alignment % code.end.saturating_sub(code.start).max(1)
}

fn word<A: Arch>(u: &mut Unstructured<'_>, code: &Range<u64>) -> Result<u64> {
    Ok(match u.int_in_range(0..=15)? {
        0..=6 => code_address::<A>(u.arbitrary()?, code),
        7..=11 => STACK_STARTS[0] + u64::from(u.arbitrary::<u8>()?) * A::WORD,
        12 => STACK_STARTS[1] + u64::from(u.arbitrary::<u8>()?) * A::WORD,
        13 => 0,
        14 => i64::from(u.arbitrary::<i8>()?) as u64,
        _ => u.arbitrary()?,
    })
}
