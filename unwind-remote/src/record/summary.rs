//! How a recording went.

use crate::Warning;

/// What a [`Recorder`](crate::Recorder) has to say beside its stacks.
#[derive(Debug)]
pub struct Summary {
    pub(super) lost: u64,
    pub(super) stops: u64,
    pub(super) warnings: Vec<Warning>,
}

impl Summary {
    /// How many samples the kernel dropped, because they were not taken from it in time.
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// How many times a thread was stopped for a sample.
    pub fn stops(&self) -> u64 {
        self.stops
    }

    /// What the user should know.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
