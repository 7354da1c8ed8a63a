//! Names, lines and inlined functions from the table of Go's runtime.

use unwind_core::FileAddress;
use unwind_process::Module;

use super::source_frame::SourceFrame;

/// Where the Go function at `address` starts, and the functions there, innermost first. Without
/// `inlines` that is the one function's name alone.
pub(super) fn locate(
    module: &Module,
    address: u64,
    inlines: bool,
) -> Option<(u64, Vec<SourceFrame<'_>>)> {
    let address = FileAddress::new(address);
    let function = module.go_table()?.function_at(address).filter(|it| !it.name().is_empty())?;
    let frames = if inlines {
        let frames = function.source_at(address).map(|place| SourceFrame {
            linkage_name: Some(place.function().into()),
            file: place.file().map(Into::into),
            line: place.line(),
        });
        frames.collect()
    } else {
        vec![SourceFrame { linkage_name: Some(function.name().into()), file: None, line: None }]
    };
    Some((function.range().start.get(), frames))
}
