//! The names under which libunwind's headers look for its functions.

/// Defines each function twice: as `_ULarch_name` for programs that define `UNW_LOCAL_ONLY`, and as
/// `_Uarch_name` for the others.
macro_rules! export {
    ($($(#[$attribute:meta])* fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        $crate::export::export_as!("_UL" $(#[$attribute])* fn $name $parameters $(-> $result)? $body);
        $crate::export::export_as!("_U" $(#[$attribute])* fn $name $parameters $(-> $result)? $body);
    )*};
}

/// Defines functions that have one name in both cases, whose prefix is given first.
macro_rules! export_as {
    ($prefix:literal $($(#[$attribute:meta])* fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        const _: () = {
            $(#[$attribute])*
            #[unsafe(export_name = concat!($prefix, $crate::arch::name!(), "_", stringify!($name)))]
            unsafe extern "C" fn $name $parameters $(-> $result)? $body
        };
    )*};
}

pub(crate) use {export, export_as};
