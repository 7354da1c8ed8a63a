//! The list of architectures, and the way from one as a value to one as a type.

/// `$d` is a dollar sign, which the inner macro needs for its own variables.
macro_rules! architectures {
    ($d:tt $($name:ident),* $(,)?) => {
        /// An architecture as a value, for choosing the type parameter at run time with
        /// [`for_architecture!`](crate::for_architecture).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Architecture {
            $(
                #[doc = concat!("See [`", stringify!($name), "`](crate::", stringify!($name), ").")]
                $name,
            )*
        }

        impl Architecture {
            /// Every architecture that this version knows.
            pub const ALL: &'static [Self] = &[$(Self::$name),*];
        }

        /// Evaluates an expression with a type that stands for an [`Architecture`] value.
        ///
        /// Code that is written this way serves the architectures of later versions too.
        ///
        /// ```
        /// use unwind_core::{Arch, Architecture, for_architecture};
        ///
        /// let word_size = for_architecture!(Architecture::Arm, A => A::WORD);
        /// assert_eq!(word_size, 4);
        /// ```
        #[macro_export]
        macro_rules! for_architecture {
            ($d architecture:expr, $d alias:ident => $d body:expr) => {
                match $d architecture {
                    $($crate::Architecture::$name => {
                        type $d alias = $crate::$name;
                        $d body
                    })*
                    #[allow(unreachable_patterns)]
                    _ => ::core::unreachable!("the enum and this macro are made from one list"),
                }
            };
        }
    };
}

architectures!($ X86_64, Aarch64, Arm, I686, Riscv64, Riscv32);
