//! One entry of a label stack.

use core::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Label,
    Marker,
    Interpreted,
    /// An interpreted frame whose function goes on in JIT code.
    Replaced,
}

/// What a program is doing, in its own words; or a frame of its interpreter.
///
/// It displays as its name, then a space and its text if it has any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label<'a> {
    pub(crate) kind: Kind,
    pub(crate) name: &'a str,
    pub(crate) text: &'a str,
    pub(crate) category: &'a str,
    /// 0 for none.
    pub(crate) line: u32,
    /// 0 for none.
    pub(crate) address: u64,
}

impl<'a> Label<'a> {
    /// A label. Until it has an address it stays with the entry before it.
    #[inline]
    pub const fn new(name: &'a str) -> Self {
        Self { kind: Kind::Label, name, text: "", category: "", line: 0, address: 0 }
    }

    /// An entry that is never shown, and only gives its address to the entries after it. An
    /// interpreter pushes one each time that its loop is entered.
    #[inline]
    pub const fn marker() -> Self {
        Self { kind: Kind::Marker, ..Self::new("") }
    }

    /// A frame of an interpreter, at a line that counts from 1.
    #[inline]
    pub const fn interpreted(function: &'a str, line: u32) -> Self {
        Self { kind: Kind::Interpreted, line, ..Self::new(function) }
    }

    /// Adds text that differs from one push to the next, such as a URL.
    #[inline]
    #[must_use]
    pub const fn with_text(self, text: &'a str) -> Self {
        Self { text, ..self }
    }

    /// Puts the label in a category.
    #[inline]
    #[must_use]
    pub const fn with_category(self, category: &'a str) -> Self {
        Self { category, ..self }
    }

    /// Ties the label to the native frame that holds `address` on the stack.
    #[inline]
    #[must_use]
    pub const fn at(self, address: u64) -> Self {
        Self { address, ..self }
    }

    /// Ties the label to the function that has `local` among its variables.
    ///
    /// Only the address is kept, and it is never read.
    #[inline]
    #[must_use]
    pub fn anchored_to<T>(self, local: &T) -> Self {
        // Exposing the address is what makes the compiler keep the variable in the frame.
        self.at(core::ptr::from_ref(local).expose_provenance() as u64)
    }

    /// Says whether an interpreted frame's function now runs as JIT code further down the stack.
    /// It is then shown once, as the JIT frame.
    #[inline]
    #[must_use]
    pub const fn with_replaced(self, replaced: bool) -> Self {
        Self { kind: self.kind.with_replaced(replaced), ..self }
    }

    /// The name of the label or the interpreted function.
    pub const fn name(&self) -> &'a str {
        self.name
    }

    /// Its text.
    pub const fn text(&self) -> Option<&'a str> {
        if self.text.is_empty() { None } else { Some(self.text) }
    }

    /// Its category.
    pub const fn category(&self) -> Option<&'a str> {
        if self.category.is_empty() { None } else { Some(self.category) }
    }

    /// The line that an interpreted frame is at.
    pub const fn line(&self) -> Option<u32> {
        if self.line == 0 { None } else { Some(self.line) }
    }

    /// Its address on the stack.
    pub const fn address(&self) -> Option<u64> {
        if self.address == 0 { None } else { Some(self.address) }
    }
}

impl Kind {
    #[inline]
    pub(crate) const fn with_replaced(self, replaced: bool) -> Self {
        match (self, replaced) {
            (Self::Interpreted, true) => Self::Replaced,
            (Self::Replaced, false) => Self::Interpreted,
            _ => self,
        }
    }
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        self.text().map_or(Ok(()), |text| write!(f, " {text}"))
    }
}
