//! Code that a JIT has made. It has no known bounds, is mixed with data, jumps from one piece to
//! another, and need keep no calling convention. So only the ends of its paths are evidence.

mod ends;
mod paths;
mod search;

pub(crate) use search::answer;
