//! Why a file has no table to use.

/// Why a file has no [`Pclntab`](crate::Pclntab) to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no header that Go 1.16 or later writes for a 64-bit, little-endian machine.
    #[error("no table of Go 1.16 or later for a 64-bit machine")]
    NotFound,
    /// The header describes more than there is, or the functions are out of order.
    #[error("the Go table is damaged")]
    Damaged,
    /// The table counts from the start of the code, and nothing says where that is.
    #[error("the Go table has no module data to say where its code starts")]
    NoModuleData,
}
