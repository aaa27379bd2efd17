//! The commands that make releases and talk to GitHub, run as a user runs them.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod auditing_elf;
mod auditing_other;
mod binaries;
mod commenting;
#[path = "../common/mod.rs"]
mod common;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod executing;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod packaging;
mod publishing;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod rehearsal;
mod server;
mod tracking;
mod unpacking;
mod user;
