//! Rules as equations, for people.

use core::fmt;

use crate::{Arch, Location, Rule};

impl Rule {
    /// The rule as equations, for people. Within brackets, `sp` is the caller's.
    pub fn display<A: Arch>(&self) -> impl fmt::Display + use<A> {
        Equations(*self, A::default())
    }
}

struct Equations<A>(Rule, A);

impl<A: Arch> fmt::Display for Equations<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = &self.0;
        let name = |register| A::ID.register_name(register).unwrap_or("?");
        let (base, offset) = rule.caller_sp();
        let relation = if rule.is_sp_exact() { "=" } else { ">=" };
        write!(f, "sp {relation} {}{offset:+}", name(base))?;
        let return_address = match (rule.return_address(), A::LR) {
            (Location::Unchanged, Some(lr)) => Location::Register(lr),
            (location, _) => location,
        };
        let values = [
            (Some("ra"), return_address),
            (Some(name(A::FP)), rule.frame_pointer()),
            (A::THUMB_FP.map(name), rule.thumb_frame_pointer()),
        ];
        for (label, location) in values {
            match (label, location) {
                (None, _) | (_, Location::Unchanged) => {}
                (Some(label), Location::Saved(offset)) => write!(f, ", {label} = [sp{offset:+}]")?,
                (Some(label), Location::Register(from)) => write!(f, ", {label} = {}", name(from))?,
                (Some(label), Location::Unknown) => write!(f, ", {label} unknown")?,
            }
        }
        Ok(())
    }
}
