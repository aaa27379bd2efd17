//! What each ISA level in a CPU plug-in's name allows.

use ggml_harness_matrices::Isa;

use crate::cpu;

/// As in ggml's `GGML_CPU_ALL_VARIANTS`, with what each architecture version implies, after the matrix's own.
const ARM: [(&str, &[&str]); 22] = [
    ("neon", &[]),
    ("dotprod", &["DOTPROD"]),
    ("i8mm", &["DOTPROD", "FP16", "I8MM"]),
    ("sve", &["DOTPROD", "FP16", "I8MM", "SVE"]),
    ("armv8.0_1", &[]),
    ("armv8.2_1", &["DOTPROD"]),
    ("armv8.2_2", &["DOTPROD", "FP16"]),
    ("armv8.2_3", &["DOTPROD", "FP16", "SVE"]),
    ("armv8.6_1", &["DOTPROD", "FP16", "I8MM", "SVE"]),
    ("armv8.6_2", &["DOTPROD", "FP16", "I8MM", "SVE"]),
    ("armv9.2_1", &["DOTPROD", "FP16", "I8MM", "SVE", "SME"]),
    ("armv9.2_2", &["DOTPROD", "FP16", "I8MM", "SVE", "SME"]),
    ("android_armv8.0_1", &[]),
    ("android_armv8.2_1", &["DOTPROD"]),
    ("android_armv8.2_2", &["DOTPROD", "FP16"]),
    ("android_armv8.6_1", &["DOTPROD", "FP16", "I8MM"]),
    ("android_armv9.0_1", &["DOTPROD", "FP16", "I8MM", "SVE"]),
    ("android_armv9.2_1", &["DOTPROD", "FP16", "I8MM", "SVE", "SME"]),
    ("android_armv9.2_2", &["DOTPROD", "FP16", "I8MM", "SVE", "SME"]),
    ("apple_m1", &["DOTPROD", "FP16"]),
    ("apple_m2_m3", &["DOTPROD", "FP16", "I8MM"]),
    // Its SME runs SVE instructions in streaming mode.
    ("apple_m4", &["DOTPROD", "FP16", "I8MM", "SVE", "SME"]),
];

/// Each level with its processor and its features.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str, Vec<&'static str>)> {
    let x86 = Isa::ALL.into_iter().filter(|(isa, _)| !matches!(isa, Isa::Best | Isa::Native));
    let x86 = x86.map(|(isa, name)| (name, "x64", cpu::features(isa)));
    x86.chain(ARM.map(|(name, features)| (name, "arm64", features.to_vec())))
}

pub fn features(level: &str, arch: &str) -> Option<Vec<&'static str>> {
    all().find(|one| (one.0, one.1) == (level, arch)).map(|(_, _, features)| features)
}

/// The matrix's name for the level, which expectations use.
pub fn in_matrix(level: &str) -> &str {
    match features(level, "arm64") {
        None => level,
        // Its SVE is for streaming mode only, so ggml gives it the NEON kernels.
        Some(_) if level == "apple_m4" => Isa::I8mm.name(),
        Some(has) => cpu::arm_level(|feature| has.iter().any(|one| one.eq_ignore_ascii_case(feature))).name(),
    }
}

/// The level that every machine of the platform has.
pub fn oldest(os: &str, arch: &str) -> &'static str {
    match (os, arch) {
        ("macos", "x64") => "sse42",
        ("macos", _) => "apple_m1",
        (_, "x64") => "x64",
        _ => "armv8.0_1",
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_level_has_the_defects_of_the_kernels_that_it_gets() {
        let levels = ["haswell", "armv8.0_1", "armv8.2_2", "armv8.2_3", "apple_m4"];
        assert_eq!(levels.map(super::in_matrix), ["haswell", "neon", "dotprod", "sve", "i8mm"]);
    }
}
