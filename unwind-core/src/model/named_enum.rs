//! Enums whose variants have stable names.

/// Declares an enum with a `name` method and the list `ALL`, so that neither can lack a variant.
///
/// New variants go at the end, because users can see each variant's number and order.
macro_rules! named_enum {
    (
        $(#[$attribute:meta])*
        pub enum $type:ident {
            $($(#[$variant_attribute:meta])* $variant:ident => $name:literal,)*
        }
    ) => {
        $(#[$attribute])*
        pub enum $type {
            $($(#[$variant_attribute])* $variant,)*
        }

        impl $type {
            /// Every variant, at the index that `as usize` gives for it.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// A stable name: that of the variant, in snake case.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

pub(crate) use named_enum;
