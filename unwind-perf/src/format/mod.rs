//! The perf.data format: bytes in, records in time order out.
//!
//! linux-perf-data would copy every stack, needs the file's trailer (which a recording that was
//! cut short lacks) and sizes allocations by length fields, so the format is read here.

pub(crate) mod build_ids;
pub(crate) mod event;
pub(crate) mod header;
pub(crate) mod input;
pub(crate) mod order;
pub(crate) mod record;
pub(crate) mod sample;
pub(crate) mod stream;
pub(crate) mod time_order;
#[cfg(feature = "zstd")]
mod zstd;
