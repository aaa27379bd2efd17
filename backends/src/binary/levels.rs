//! What each ISA level in a CPU plug-in's name allows.

use ggml_harness_matrices::{Isa, Variant};

use crate::subject::CpuKernels;
use crate::{cpu, platform};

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
    let x86 = Isa::levels("x86_64").map(|isa| (isa.name(), "x64", cpu::features(isa)));
    x86.chain(ARM.map(|(name, features)| (name, "arm64", features.to_vec())))
}

pub fn features(level: &str, arch: &str) -> Option<Vec<&'static str>> {
    all().find(|one| (one.0, one.1) == (level, arch)).map(|(_, _, features)| features)
}

/// The kernels of a CPU library that has `level` in its name or its claims, and whose code uses the
/// features `used`. With no level, they are those that `variant` would get here.
pub fn kernels(level: Option<&str>, used: &[&str], variant: &Variant) -> CpuKernels {
    let named = level.and_then(|level| level.parse::<Isa>().ok()).filter(|isa| isa.arch() != Some("aarch64"));
    let has = [&level.and_then(|level| features(level, "arm64")).unwrap_or_default(), used].concat();
    let isa = match named {
        Some(isa) => isa,
        // Its SVE is for streaming mode only, so ggml gives it the NEON kernels.
        None if level == Some("apple_m4") => Isa::I8mm,
        None if platform::arch(variant) == "aarch64" => {
            cpu::arm_level(|feature| has.iter().any(|one| one.eq_ignore_ascii_case(feature)))
        }
        None => CpuKernels::of(variant).level,
    };
    CpuKernels::new(if level.is_some() { isa } else { Isa::Native }, isa, has.contains(&"FP16"))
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
    use ggml_harness_matrices::{Backend, Platform};

    use super::*;

    #[test]
    fn a_level_is_judged_as_the_variant_that_gets_the_same_kernels() {
        let arm = Variant { platform: Some(Platform::LinuxAarch64), ..Variant::new("cpu", Backend::Cpu) };
        for (level, isa) in [("armv8.0_1", Isa::Neon), ("armv8.2_3", Isa::Sve), ("apple_m4", Isa::I8mm)] {
            assert_eq!(
                kernels(Some(level), &[], &arm),
                CpuKernels::of(&Variant { isa, ..arm.clone() }),
                "{level}"
            );
        }
        let judged = |level, used: &[&str]| {
            let CpuKernels { level, precision, .. } = kernels(level, used, &arm);
            format!("{} {precision}", level.name())
        };
        assert_eq!(judged(Some("armv8.2_2"), &[]), "dotprod cpu-f16-sums");
        assert_eq!(judged(Some("haswell"), &[]), "haswell cpu");
        assert_eq!(
            [judged(None, &["FP16"]), judged(None, &["FP16", "SVE"])],
            ["neon cpu-f16-sums", "sve cpu"]
        );
    }
}
