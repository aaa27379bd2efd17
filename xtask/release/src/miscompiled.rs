//! The known defects that a compiler causes. Unlike ggml's own, no archive may hold one.

use std::sync::LazyLock;

use ggml_harness_backends::subject::CpuKernels;
use ggml_harness_conformance::known::{Expectation, Expectations};

static ALL: LazyLock<Expectations> = LazyLock::new(Expectations::built_in);

/// A defect that the reference imitates is how the compiler's own library computes, and no wrong code.
pub static DEFECTS: LazyLock<Vec<&Expectation>> = LazyLock::new(|| {
    ALL.iter().filter(|it| it.entry.compiler.is_some() && it.entry.modelled.is_none()).collect()
});

pub fn named(id: &str) -> Option<&'static Expectation> {
    DEFECTS.iter().copied().find(|defect| defect.id() == id)
}

/// A defect that `compiler` gives to a CPU library with these kernels.
pub fn of_build(compiler: &str, kernels: &CpuKernels) -> Option<&'static Expectation> {
    DEFECTS.iter().copied().find(|defect| {
        let levels = &defect.entry.isa;
        let is_of_level = levels.is_empty() || levels.iter().any(|level| level == kernels.level.name());
        let is_of_compiler = defect.entry.compiler.as_ref().is_some_and(|name| compiler.contains(name));
        defect.backend == "cpu" && is_of_level && is_of_compiler
    })
}

#[cfg(test)]
mod tests {
    use ggml_harness_backends::binary::levels::kernels;
    use ggml_harness_matrices::Matrix;

    use super::*;

    #[test]
    fn only_the_levels_that_a_compiler_is_known_to_spoil_are_found() {
        let matrix = Matrix::built_in();
        let is_spoilt = |compiler, variant, level| {
            of_build(compiler, &kernels(Some(level), &[], matrix.variant(variant).unwrap())).is_some()
        };
        let old = "aarch64-linux-gnu-g++ (Debian 12.2.0-14) 12.2.0";
        assert!(is_spoilt(old, "cpu-aarch64", "armv8.6_1") && !is_spoilt(old, "cpu-aarch64", "armv8.2_2"));
        assert!(!is_spoilt("g++ (Ubuntu 13.3.0-6) 13.3.0", "cpu-aarch64", "armv8.6_1"));
        assert!(!is_spoilt(old, "cpu", "haswell"));
    }
}
