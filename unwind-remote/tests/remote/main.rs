//! Looks into `target.c`, live and through its cores.

#![cfg(target_os = "linux")]

mod cores;
mod live;
mod record;
mod target;
