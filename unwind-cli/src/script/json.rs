//! One JSON object a sample.

use std::io::{self, Write};

use serde_json::Value;
use unwind_core::FrameKind;
use unwind_perf::Event;

use super::layout::Layout;
use crate::names::{Function, Names};
use crate::read::{Place, ShownEvent, Site, Stack};

#[derive(Default)]
pub(crate) struct Json;

impl Layout for Json {
    fn event(event: &Event, _: &ShownEvent) -> String {
        Value::from(event.name()).to_string()
    }

    /// The members that follow `method`, each with a comma before it.
    fn site(&mut self, site: &Site, names: Option<&Names>) -> String {
        let mut text = member("module", site.origin());
        if let Place::Module(_) = site.place {
            text += &format!(r#","file_address":"{:#x}""#, site.address);
        }
        if let Some(names) = names
            && let Some((outermost, inlined)) = names.functions.split_last()
        {
            text += &format!(",{}{}", members_of(outermost), member("tier", names.tier.as_deref()));
            if !inlined.is_empty() {
                let objects: Vec<_> = inlined
                    .iter()
                    .map(|function| format!("{{{}}}", members_of(function)))
                    .collect();
                text += &format!(r#","inlined":[{}]"#, objects.join(","));
            }
        }
        text
    }

    fn sample(
        stack: &Stack<'_>,
        event: &str,
        sites: &[String],
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let info = &stack.info;
        write!(out, r#"{{"index":{},"pid":{},"tid":{},"thread":"#, info.index, info.pid, info.tid)?;
        serde_json::to_writer(&mut *out, stack.thread_name)?;
        write!(out, r#","time":{}{},"event":{event}"#, info.time, member("cpu", info.cpu))?;
        write!(out, r#"{},"period":{}"#, member("signal", info.signal), info.period)?;
        write!(out, r#","stop":"{}","frames":["#, info.stop.name())?;
        for (depth, &(frame, id)) in stack.frames.iter().enumerate() {
            out.extend(if depth == 0 { &br#"{"address":"#[..] } else { br#",{"address":"# });
            push_hex(frame.address(), out);
            if let Some(sp) = frame.sp().exact() {
                out.extend(br#","sp":"#);
                push_hex(sp, out);
            }
            let kind = if frame.kind() == FrameKind::Instruction { "ip" } else { "return" };
            let method = if let Place::Kernel(_) = stack.site(id).place {
                "kernel"
            } else {
                frame.method().name()
            };
            let guess = if frame.is_guessed() { r#"","guessed":true"# } else { "\"" };
            for part in
                [r#","kind":""#, kind, r#"","method":""#, method, guess, &sites[id as usize], "}"]
            {
                out.extend(part.as_bytes());
            }
        }
        out.write_all(b"]}\n")
    }
}

fn members_of(function: &Function) -> String {
    let name = Value::from(function.name.as_str());
    format!(
        r#""function":{name}{}{}"#,
        member("file", function.file.as_deref()),
        member("line", function.line)
    )
}

fn member(key: &str, value: Option<impl Into<Value>>) -> String {
    value.map(|value| format!(r#","{key}":{}"#, value.into())).unwrap_or_default()
}

/// Writes a quoted hexadecimal number. Each frame has two, and with `write!` they would take most
/// of the command's time.
fn push_hex(value: u64, out: &mut Vec<u8>) {
    let digits = (value | 1).ilog2() / 4 + 1;
    out.extend(b"\"0x");
    out.extend(
        (0..digits).rev().map(|digit| b"0123456789abcdef"[(value >> (4 * digit) & 15) as usize]),
    );
    out.push(b'"');
}
