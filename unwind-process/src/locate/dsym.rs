//! Where `dsymutil` puts the DWARF of a Mach-O file.

use std::path::{Path, PathBuf};

/// The places for the binary at `path`, beside it and in each of `directories`.
///
/// A dSYM is named after the binary, or after a bundle around it such as `Editor.app`.
pub(super) fn candidates(path: &Path, directories: &[PathBuf]) -> Vec<PathBuf> {
    let Some(name) = path.file_name() else { return Vec::new() };
    let bundles = path.ancestors().skip(1).filter(|folder| folder.extension().is_some());
    let mut found = Vec::new();
    for owner in [path].into_iter().chain(bundles) {
        let mut bundle = owner.file_name().unwrap_or_default().to_owned();
        bundle.push(".dSYM/Contents/Resources/DWARF");
        let places = owner.parent().into_iter().chain(directories.iter().map(PathBuf::as_path));
        found.extend(places.map(|place| place.join(&bundle).join(name)));
    }
    found
}
