//! `sync`, on small repositories that each test builds.

mod applying;
mod checking;
mod conflicts;
mod layouts;
mod linting;
mod world;
