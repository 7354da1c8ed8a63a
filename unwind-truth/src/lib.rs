//! Checks any [`Unwinder`](unwind_core::Unwinder), in two ways.
//!
//! **Against the truth.** A `Recorder` single-steps a program and keeps its stack from the calls
//! and returns that ran; no unwind table takes part. The [`Recording`] then [scores](Score) an
//! unwinder at every instruction, on any host.
//!
//! **Against the contract.** [`check_contract`] asserts what must hold whatever the input. With the
//! `arbitrary` feature, `Scenario` makes that input from a fuzzer's bytes.
//!
//! ```
//! use unwind_core::*;
//! use unwind_truth::{Recording, Verdict};
//!
//! /// Takes every function for one that has just been called.
//! struct Naive;
//!
//! impl Unwinder<X86_64> for Naive {
//!     type Scratch = ();
//!
//!     fn step(&self, _: &mut Step<'_, X86_64>, _: &mut ()) -> Answer {
//!         Answer::Rule(Rule::new(Method::Custom, X86_64::SP, 8, Location::Saved(-8)))
//!     }
//! }
//!
//! let recording = Recording::from_bytes(&std::fs::read("recordings/x86_64-bare-gcc.truth")?)?;
//! let score = recording.score(&Naive, &recording)?;
//! assert!(score.share(Verdict::Exact) < 0.1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs, unsafe_code)]

mod allocator;
mod contract;
mod error;
mod file;
#[cfg(target_os = "linux")]
mod record;
mod recording;
mod replay;
mod sample;
#[cfg(feature = "arbitrary")]
mod scenario;
mod score;

pub use allocator::CountingAllocator;
pub use contract::{Violation, check_contract};
pub use error::Error;
#[cfg(target_os = "linux")]
pub use record::Recorder;
pub use recording::{Image, Recording};
pub use sample::Sample;
#[cfg(feature = "arbitrary")]
pub use scenario::Scenario;
pub use score::{Miss, Score, Verdict};
#[doc(no_inline)]
pub use {unwind_core, unwind_process};
