//! Generated code: its names, and how to get out of it.

mod index;
mod range;
mod register;
mod resume;

pub(crate) use self::index::JitIndex;
pub use self::range::JitRange;
pub use self::register::{register_jit, unregister_jit};
pub use self::resume::resume_point;
