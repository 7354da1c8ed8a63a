//! The process that the library is loaded in.

mod jit;
mod labels;
mod recording;
mod resume_point;
mod sampler;
mod scope;
mod walk;
