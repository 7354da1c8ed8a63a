//! Budgets for code analysis, in instructions for one walk.

/// The budget of a walk that has none.
pub(crate) const NO_BUDGET: u32 = u32::MAX;

/// The benchmark's row for the slowest handler shows what this comes to in time.
pub(super) const SAMPLER_BUDGET: u32 = 2500;
