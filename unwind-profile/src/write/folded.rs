//! Folded stacks: `thread;root;…;leaf weight`.

use std::io::{self, Write};

use foldhash::HashMap;

use crate::Profile;
use crate::text::{NO_BREAK_SPACE, folded_name, folded_thread_name};

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let text = |name| profile.sites.text(name);
    let mut stacks: Vec<_> = profile.fold(|_, name| name).into_iter().collect();
    stacks.sort_unstable_by(|((thread, names), _), ((other_thread, other_names), _)| {
        let mut pairs = [(thread, other_thread)].into_iter().chain(names.iter().zip(other_names));
        match pairs.find(|(name, other)| name != other) {
            Some((&name, &other)) => text(name).cmp(text(other)),
            None => names.len().cmp(&other_names.len()),
        }
    });

    let mut escaped = HashMap::default();
    for ((thread, names), weight) in stacks {
        out.write_all(folded_thread_name(text(thread)).as_bytes())?;
        for (index, &name) in names.iter().enumerate() {
            let name = escaped.entry(name).or_insert_with(|| folded_name(text(name)));
            match name.rsplit_once(' ').filter(|_| index + 1 == names.len()) {
                // Two numbers at the end of a line are read as a differential profile.
                Some((words, last)) if last.chars().all(|c| c.is_ascii_digit() || c == '.') => {
                    write!(out, ";{words}{NO_BREAK_SPACE}{last}")?;
                }
                _ => write!(out, ";{name}")?,
            }
        }
        writeln!(out, " {weight}")?;
    }
    Ok(())
}
