//! Tells apart the functions of different scripts that have one name, such as `run` or `<module>`.

use foldhash::HashMap;

/// The paths of some files, by their last part.
type Paths = HashMap<Box<str>, Vec<Box<str>>>;

/// Which files have a function of each name.
#[derive(Debug, Default)]
pub(crate) struct Namesakes(HashMap<Box<str>, Paths>);

impl Namesakes {
    /// Notes a new function, and returns the other file, if any, whose function must now be renamed.
    pub(crate) fn add(&mut self, name: &str, path: &str) -> Option<Box<str>> {
        let paths = self.0.entry(name.into()).or_default();
        let only_other = match paths.get(file_name(path)).map(Vec::as_slice) {
            Some([other]) => Some(other),
            None if paths.len() == 1 => paths.values().flatten().next(),
            _ => None,
        };
        let only_other = only_other.cloned();
        paths.entry(file_name(path).into()).or_default().push(path.into());
        only_other
    }

    /// What to add to the name: nothing, the file's name, or if need be its whole path.
    pub(crate) fn qualifier<'a>(&self, name: &str, path: &'a str) -> Option<&'a str> {
        let paths = self.0.get(name)?;
        match paths.get(file_name(path))?.len() {
            1 => (paths.len() > 1).then(|| file_name(path)),
            _ => Some(path),
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
