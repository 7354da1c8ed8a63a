//! Generated code.

use std::ffi::{c_char, c_void};

use unwind_sampler::JitRange;
use unwind_sampler::stack_merge::Tier;

use self::uwc_tier::*;
use crate::boundary::argument::{check_array, choice, code_bytes, range, required, text};
use crate::boundary::growable::{self, Growable};
use crate::boundary::{Fault, call, uwc_status};

/// How far a function was compiled. Profiles add up the tiers of one name.
#[repr(C)]
pub enum uwc_tier {
    UWC_TIER_UNKNOWN = 0,
    UWC_TIER_INTERPRETER = 1,
    UWC_TIER_BASELINE = 2,
    UWC_TIER_INTERMEDIATE = 3,
    UWC_TIER_OPTIMIZED = 4,
}

const TIERS: [(u32, Option<Tier>); 5] = [
    (UWC_TIER_UNKNOWN as u32, None),
    (UWC_TIER_INTERPRETER as u32, Some(Tier::Interpreter)),
    (UWC_TIER_BASELINE as u32, Some(Tier::Baseline)),
    (UWC_TIER_INTERMEDIATE as u32, Some(Tier::Intermediate)),
    (UWC_TIER_OPTIMIZED as u32, Some(Tier::Optimized)),
];

/// A function that was inlined into generated code.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_inlined {
    size: usize,
    name: *const c_char,
    start: u64,
    end: u64,
}

/// One function of generated code.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_jit_function {
    size: usize,
    name: *const c_char,
    /// Its addresses, without a Thumb bit.
    start: u64,
    end: u64,
    /// Its `end - start` bytes, which make it unwind rightly at every instruction. With null, it unwinds
    /// by frame pointers and resume points.
    code: *const c_void,
    /// Where several hold an address, each was inlined into the one before it.
    inlined: *const uwc_inlined,
    inlined_count: usize,
    /// Its source file, or null.
    file: *const c_char,
    line: u32,
    /// A `uwc_tier`.
    tier: u32,
}

// SAFETY: each starts with its size, and has only numbers and pointers.
unsafe impl Growable for uwc_inlined {}
// SAFETY: the same.
unsafe impl Growable for uwc_jit_function {}

/// # Safety
///
/// The function's pointers must be valid.
unsafe fn to_range(given: &uwc_jit_function) -> Result<JitRange, Fault> {
    // SAFETY: the caller's promise.
    unsafe {
        let name = required(text(given.name), "name")?;
        let addresses = range(given.start, given.end)?;
        let mut function = JitRange::new(addresses.clone(), &name);
        if let Some(tier) = choice(given.tier, &TIERS, "tier")? {
            function = function.with_tier(tier);
        }
        if let Some(file) = text(given.file) {
            function = function.with_source(&file, given.line);
        }
        if let Some(code) = code_bytes(given.code, &addresses)? {
            function = function.with_bytes(code);
        }
        if given.inlined_count == 0 {
            return Ok(function);
        }
        let stride = growable::size_at(given.inlined, "inlined")?;
        check_array(given.inlined, given.inlined_count, stride, "inlined")?;
        for index in 0..given.inlined_count {
            let inlined = growable::read(given.inlined.byte_add(index * stride), "inlined")?;
            let name = required(text(inlined.name), "the name of an inlined function")?;
            function = function.with_inlined(range(inlined.start, inlined.end)?, &name);
        }
        Ok(function)
    }
}

/// Makes generated code known to every later walk. Call it before the code runs. It replaces each
/// function that it overlaps. The code and the names are copied. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_register_jit(function: *const uwc_jit_function) -> uwc_status {
    call(|| {
        // SAFETY: the header's rules.
        unwind_sampler::register_jit(unsafe { to_range(&growable::read(function, "function")?) }?);
        Ok(())
    })
}

/// Forgets each function that overlaps the range. Call it once the code is on no stack. Handler: no.
#[unsafe(no_mangle)]
pub extern "C" fn uwc_unregister_jit(start: u64, end: u64) -> uwc_status {
    call(|| {
        unwind_sampler::unregister_jit(range(start, end)?);
        Ok(())
    })
}
