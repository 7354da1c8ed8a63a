//! What an engine says about its generated code.

use core::fmt;
use core::ops::Range;

/// How far a function was compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// Not at all.
    Interpreter,
    /// Quickly, without optimizing.
    Baseline,
    /// By a compiler between the baseline and the best one.
    Intermediate,
    /// By the best compiler.
    Optimized,
}

impl Tier {
    /// A stable name in lower case, such as `baseline`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Interpreter => "interpreter",
            Self::Baseline => "baseline",
            Self::Intermediate => "intermediate",
            Self::Optimized => "optimized",
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A function in generated code.
///
/// The tier is not part of the name, so the tiers of one function fold into one node of a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JitFunction<'a> {
    name: &'a str,
    tier: Option<Tier>,
    file: Option<&'a str>,
    line: u32,
}

impl<'a> JitFunction<'a> {
    /// Stands for generated code that has neither a name nor a JIT caller to fold into.
    pub const UNNAMED: JitFunction<'static> = JitFunction::new("[jit code]");

    /// A function of which only the name is known.
    pub const fn new(name: &'a str) -> Self {
        Self { name, tier: None, file: None, line: 0 }
    }

    /// Adds the tier.
    #[must_use]
    pub const fn with_tier(self, tier: Tier) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// Adds the place in the source. A line of 0 is unknown.
    #[must_use]
    pub const fn with_source(self, file: &'a str, line: u32) -> Self {
        Self { file: Some(file), line, ..self }
    }

    /// Its name.
    pub const fn name(&self) -> &'a str {
        self.name
    }

    /// Its tier.
    pub const fn tier(&self) -> Option<Tier> {
        self.tier
    }

    /// Its source file.
    pub const fn file(&self) -> Option<&'a str> {
        self.file
    }

    /// The line in that file.
    pub const fn line(&self) -> Option<u32> {
        if self.line == 0 { None } else { Some(self.line) }
    }
}

/// A frame that an engine found by walking its own stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JitFrame<'a> {
    pub(crate) function: JitFunction<'a>,
    pub(crate) stack_address: u64,
}

impl<'a> JitFrame<'a> {
    /// `stack_address` is any address in the frame, such as its frame pointer. Inlined functions
    /// share that of their caller.
    pub const fn new(function: JitFunction<'a>, stack_address: u64) -> Self {
        Self { function, stack_address }
    }
}

/// Knows which addresses are generated code, and perhaps their names.
///
/// Both methods get a frame's [lookup address](unwind_core::Frame::lookup_address), and must answer
/// for the time when the sample was taken. A range of addresses implements this, without names.
pub trait JitCode {
    /// Whether `address` is generated code, named or not.
    fn contains(&self, address: u64) -> bool;

    /// The function at `address` for a `depth` of 0, the one inlined into it there for 1, and so
    /// on until `None`.
    fn function(&self, address: u64, depth: usize) -> Option<JitFunction<'_>> {
        let _ = (address, depth);
        None
    }
}

impl JitCode for Range<u64> {
    fn contains(&self, address: u64) -> bool {
        Range::contains(self, &address)
    }
}
