//! What a variant means on this machine. Each backend's own file answers for it.

use std::collections::BTreeMap;

use ggml_harness_matrices::{Backend, Isa, Variant};

use crate::cpu;

/// The variant's ISA level, with `best` replaced by what it is here.
pub fn isa(variant: &Variant) -> Isa {
    cpu::Host::detect().resolve(variant.isa)
}

/// Why this machine cannot run the variant, if it cannot. Nothing is installed or built to find out.
pub fn obstacle(variant: &Variant) -> Option<String> {
    match variant.backend {
        Backend::Cpu => cpu::Host::detect().obstacle(variant.isa),
    }
}

/// Why this machine cannot even build the variant, if it cannot.
pub fn build_obstacle(variant: &Variant) -> Option<String> {
    match variant.backend {
        Backend::Cpu => cpu::Host::detect().foreign(variant.isa),
    }
}

/// The CMake options of the variant's build: the backend's, then the variant's own.
pub fn options(variant: &Variant) -> BTreeMap<String, String> {
    let of_backend = match variant.backend {
        Backend::Cpu => cpu::options(isa(variant)),
    };
    let common = [("CMAKE_BUILD_TYPE", "Release"), ("BUILD_SHARED_LIBS", "ON")];
    let defaults = common.into_iter().chain(of_backend);
    defaults.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(variant.options.clone()).collect()
}
