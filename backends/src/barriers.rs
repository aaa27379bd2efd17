//! Without OpenMP, ggml's threads spin at each barrier. Cases have more threads than there are free cores, so each
//! barrier would cost whole time slices, and a run would take over ten times as long.

use ggml_harness_matrices::{Backend, Variant};

use crate::build::truth;
use crate::platform;

/// They rename the function that ggml spins with, and turn each call of it into a yield.
const YIELDING: [&str; 3] = [
    "-Dggml_thread_cpu_relax(x)=harness_relax_##x",
    "-Dharness_relax_void=__attribute__((unused)) harness_relax(void)",
    "-Dharness_relax_=sched_yield()",
];

/// Makes a waiting thread give up its core, in a build that is only judged.
pub fn make_yield(variant: &mut Variant) {
    let lacks_openmp = match platform::os(variant) {
        // Apple's clang has none.
        "macos" => true,
        // MSVC takes no such macro on its command line.
        "windows" => false,
        _ => variant.options.get("GGML_OPENMP").is_some_and(|value| truth(value) == Some(false)),
    };
    if lacks_openmp && variant.backend == Backend::Cpu {
        variant.flags.extend(YIELDING.map(str::to_owned));
    }
}
