//! The names that MSVC gives to C++ functions, made readable.

use msvc_demangler::DemangleFlags;

/// The demangler has no limits of its own. It recurses for each level of a type, and copies whatever
/// a back-reference stands for. So a name stays mangled if it has more codes, which are all bytes
/// but small letters, or if it could grow by a larger factor.
const MAX_CODES: usize = 256;
const MAX_GROWTH: f64 = 65_536.0;
/// MSVC replaces a longer name by its hash.
const MAX_LENGTH: usize = 4096;

pub(super) fn demangle(name: &str) -> Option<String> {
    let codes = name.bytes().filter(|byte| !byte.is_ascii_lowercase()).count();
    // These are string literals, which the demangler can panic on.
    let is_literal = name.contains("?_C");
    if is_literal || name.len() > MAX_LENGTH || codes > MAX_CODES || worst_growth(name) > MAX_GROWTH
    {
        return None;
    }
    let flags = DemangleFlags::NAME_ONLY
        | DemangleFlags::NO_CLASS_TYPE
        | DemangleFlags::NO_MS_KEYWORDS
        | DemangleFlags::SPACE_AFTER_COMMA
        | DemangleFlags::HUG_TYPE;
    msvc_demangler::demangle(name, flags).ok()
}

/// A back-reference is a digit. References multiply only from one level to the next, and a level is
/// a template, a nested name or a function's type. It is worst if each level has equally many.
fn worst_growth(name: &str) -> f64 {
    let opens_level = |pair: &&[u8]| matches!(pair, [b'?', _] | [b'A'..=b'Z', b'6' | b'8']);
    let levels = name.as_bytes().windows(2).filter(opens_level).count().max(1) as f64;
    let references = name.bytes().filter(u8::is_ascii_digit).count() as f64;
    (1.0 + references / levels).powf(levels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_parameters() {
        for (mangled, plain) in [
            ("?area@geo@@YANAEBUShape@1@H@Z", "geo::area"),
            ("??$max@H@@YAHHH@Z", "max<int>"),
            ("??0Box@@QEAA@XZ", "Box::Box"),
            ("??2@YAPEAX_K@Z", "operator new"),
            (
                "?push_back@?$vector@HV?$allocator@H@std@@@std@@QEAAXAEBH@Z",
                "std::vector<int, std::allocator<int> >::push_back",
            ),
        ] {
            assert_eq!(demangle(mangled).as_deref(), Some(plain));
        }
    }

    #[test]
    fn a_string_literal_is_no_function() {
        assert_eq!(demangle("??_C@_01A@?$00@"), None);
    }

    #[test]
    fn the_deepest_nesting_does_not_overflow_the_stack() {
        for part in ["PA", "A", "V?$a@", "P6A", "Y00", "?A", "$$Q"] {
            let name = format!("?f@@YAX{}H@Z", part.repeat((MAX_CODES - 10) / part.len()));
            assert!(demangle(&name).is_none_or(|plain| plain == "f"), "{part}");
        }
    }

    #[test]
    fn a_name_that_expands_exponentially_stays_mangled() {
        let levels = (0..9).map(|level| format!("P6AX{}@Z", level.to_string().repeat(20)));
        assert_eq!(demangle(&format!("?f@@YAXPAH{}@Z", levels.collect::<String>())), None);
    }
}
