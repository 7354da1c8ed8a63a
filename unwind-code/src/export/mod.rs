//! Rows for much code at once, for those who keep tables of their own. This allocates.

mod address_set;
mod asking;
mod calls;
mod claims;
mod shared;
mod survey;

pub use asking::rows_of_unwinder;
pub use survey::rows_by_analysis;
