//! What is known of the function that holds a frame or an address.

mod info;
mod name;
