//! Seeded cases, the reference that judges them, and the runner.

pub mod events;
pub mod formats;
