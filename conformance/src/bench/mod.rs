//! Benchmarks: cases that are judged first, and then timed on two builds in turns.
//! docs/benchmarks.md describes the method.

mod alone;
mod paired;
mod set;
pub mod statistics;
mod timer;
mod workload;

use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_vocabulary::timing::ALIGNMENT_FLAG;

pub use alone::time_alone;
pub use paired::compare;
pub use set::{Benchmark, Set};
pub use timer::{Stopped, Timer};
pub use workload::Workload;

/// Makes a variant whose kernels run on the CPU fit for timing.
pub fn align(variant: &mut Variant) {
    if variant.backend == Backend::Cpu {
        variant.flags.push(ALIGNMENT_FLAG.to_owned());
    }
}
