//! Benchmarks: cases that are judged first, and then timed on two builds in turns.
//! docs/benchmarks.md describes the method.

mod paired;
mod results;
mod set;
pub mod statistics;
mod timer;
mod workload;

use ggml_harness_matrices::{Backend, Variant};

pub use paired::{check, compare, compare_until};
pub use results::{Comparison, Measured, Standing, Timing};
pub use set::{Benchmark, Set};
pub use timer::{Stopped, Timer};
pub use workload::Workload;

/// Without it, an edit moves every later function within its cache line, and kernels that nobody
/// touched change speed by several percent.
pub const ALIGNMENT_FLAG: &str = "-falign-functions=64";

/// Makes a variant whose kernels run on the CPU fit for timing.
pub fn align(variant: &mut Variant) {
    if variant.backend == Backend::Cpu {
        variant.flags.push(ALIGNMENT_FLAG.to_owned());
    }
}
