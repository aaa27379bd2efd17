//! The commands that make releases and talk to GitHub, run as a user runs them.

mod server;
mod tracking;
mod user;
