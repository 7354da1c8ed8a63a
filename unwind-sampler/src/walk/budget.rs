//! What one walk may use. Budgets for code analysis are in instructions.

/// The budget of a walk that has none.
pub(crate) const NO_BUDGET: u32 = u32::MAX;

/// The benchmark's row for the slowest handler shows what this comes to in time.
pub(super) const SAMPLER_BUDGET: u32 = 2500;

/// The room for the labels of one stack.
pub(super) const LABEL_BYTES: usize = 16 << 10;
