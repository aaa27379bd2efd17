//! The nodes of a real program: which case each is, and its verdict on the program's own operands.

mod agreement;
mod decoder;
pub mod exported;
mod likeness;
mod ops;
mod pieces;
mod region;
mod verdict;

pub use agreement::{agrees_with_host, fused_judgement, nudged};
pub use decoder::Decoded;
pub use likeness::{chain_like, variations};
pub use region::{Held, Region, type_of};
pub use verdict::{NodeJudgement, TracedValues};
