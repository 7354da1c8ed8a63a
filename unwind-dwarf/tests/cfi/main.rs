//! Steps through tables whose bytes are built in place.

mod build;
mod expressions;
mod lookup;
mod oracle;
mod rows;
mod sample;
