//! Code analysis through its public interface.

mod against_cfi;
