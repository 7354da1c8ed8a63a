//! Rust's and C++'s linkage names, made readable. C++ has two manglings: Itanium's and MSVC's.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};

/// Back-references let a short name expand exponentially. Past this size it stays mangled.
const MAX_DEMANGLED: usize = 64 << 10;

/// `None` if the name is not mangled.
pub(super) fn demangle(name: &str) -> Option<String> {
    #[cfg(feature = "pe")]
    if name.starts_with('?') {
        return super::msvc::demangle(name);
    }
    let stub = ["@plt", "@stub"].into_iter().find_map(|end| Some((name.strip_suffix(end)?, end)));
    let (name, suffix) = stub.unwrap_or((name, ""));
    // The demanglers also accept bare types, and would turn the C function `f` into `float`.
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return None;
    }
    let mut text = BoundedString(String::new());
    if name.starts_with("_R") || has_rust_hash(name) {
        write!(text, "{:#}", rustc_demangle::try_demangle(name).ok()?).ok()?;
    } else {
        // A suffix after a dot marks a compiler's clone of a function, which should share its name.
        let name = name.split('.').next()?;
        let printing =
            DemangleOptions::new().no_params().no_return_type().hide_expression_literal_types();
        let symbol = Symbol::new(name).ok()?;
        symbol.structured_demangle(&mut text, &printing).ok()?;
        // A method's reference qualifier is printed even without its parameters.
        let plain = text.0.strip_suffix(" &").or(text.0.strip_suffix(" &&")).map(str::len);
        text.0.truncate(plain.unwrap_or(usize::MAX));
    }
    Some(text.0 + suffix)
}

/// Rust's legacy mangling is C++'s, with a last path segment of `h` and sixteen hex digits.
fn has_rust_hash(name: &str) -> bool {
    name.rmatch_indices("17h").any(|(at, marker)| {
        let rest = &name.as_bytes()[at + marker.len()..];
        rest.get(16) == Some(&b'E') && rest[..16].iter().all(u8::is_ascii_hexdigit)
    })
}

struct BoundedString(String);

impl Write for BoundedString {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_DEMANGLED {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_lose_parameters_hashes_and_clone_suffixes() {
        for (mangled, plain) in [
            ("_ZN3geo4areaERKNS_5ShapeEi", "geo::area"),
            ("_ZN3geo4areaEv.cold", "geo::area"),
            ("_Z3maxIiET_S0_S0_", "max<int>"),
            ("_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"),
            ("_ZNO3BoxILm8EE4takeEv", "Box<8>::take"),
            ("_Znwm@plt", "operator new@plt"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"),
            ("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"),
        ] {
            assert_eq!(demangle(mangled).as_deref(), Some(plain));
        }
    }

    #[test]
    fn other_names_are_left_alone() {
        for name in ["f", "i", "main", "Run", "_Z", "_Read", "malloc@plt", "_ZN17h\u{e9}"] {
            assert_eq!(demangle(name), None, "{name}");
        }
    }

    #[test]
    fn endless_nesting_does_not_overflow_the_stack() {
        for part in ["P", "N1aI", "IJ", "DT", "Z", "F", "1aIX"] {
            assert_eq!(demangle(&format!("_Z1f{}i", part.repeat(5000))), None);
        }
    }

    #[test]
    fn endless_suffixes_do_not_overflow_the_stack() {
        assert_eq!(demangle(&"@plt".repeat(1 << 20)), None);
    }

    #[test]
    fn a_name_is_demangled_up_to_the_limits() {
        let long = |length| demangle(&format!("_Z{length}{}v", "a".repeat(length)));
        assert_eq!(long(65_536).map(|name| name.len()), Some(65_536));
        assert_eq!(long(65_537), None);
        let cpp = |depth| demangle(&format!("_Z1fI{}iEvv", "P".repeat(depth)));
        assert!(cpp(80).is_some() && cpp(96).is_none());
        let rust = |depth| demangle(&format!("_R{}C1a{}", "Nv".repeat(depth), "1b".repeat(depth)));
        assert!(rust(490).is_some() && rust(500).is_none());
    }

    #[test]
    fn a_name_that_expands_exponentially_stays_mangled() {
        let mut name = String::from("_Z1fI1AIiiE");
        for previous in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars() {
            name += &format!("S0_IS{previous}_S{previous}_E");
        }
        assert_eq!(demangle(&(name + "Evv")), None);
    }
}
