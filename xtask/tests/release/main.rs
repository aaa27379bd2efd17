//! The commands that make releases and talk to GitHub, run as a user runs them.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod auditing_elf;
mod auditing_other;
mod binaries;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod executing;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod packaging;
mod publishing;
mod server;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[path = "../common/tools.rs"]
mod tools;
mod tracking;
mod unpacking;
mod user;
