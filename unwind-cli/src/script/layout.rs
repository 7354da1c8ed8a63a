//! What the text and the JSON of `unwind script` have in common.

use std::io;

use unwind_perf::Event;

use crate::names::Names;
use crate::read::{ShownEvent, Site, Stack};

/// A way to print samples. The text for an event or a site is made only once, and is then copied
/// into each sample that needs it.
pub(crate) trait Layout: Default {
    fn event(event: &Event, shown: &ShownEvent) -> String;
    fn site(&mut self, site: &Site, names: Option<&Names>) -> String;
    fn sample(
        stack: &Stack<'_>,
        event: &str,
        sites: &[String],
        out: &mut Vec<u8>,
    ) -> io::Result<()>;
}
