//! The CPU backend: its x86 and Arm levels, which of them this machine runs, and their CMake options.

use ggml_harness_matrices::Isa;
use itertools::Itertools;

use crate::subject::CpuKernels;

/// How many jobs run at once, unless the user says.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The features of a level, as in ggml's `GGML_CPU_ALL_VARIANTS`.
pub fn features(isa: Isa) -> Vec<&'static str> {
    step_to(isa).map_or(Vec::new(), |(below, added)| [&features(below), added].concat())
}

/// The level that `isa` adds features to.
pub fn level_below(isa: Isa) -> Option<Isa> {
    step_to(isa).map(|(below, _)| below)
}

fn step_to(isa: Isa) -> Option<(Isa, &'static [&'static str])> {
    Some(match isa {
        Isa::Best | Isa::Native | Isa::X64 | Isa::Neon | Isa::Rvv | Isa::Z15 | Isa::Power9 => return None,
        Isa::Sse42 => (Isa::X64, &["SSE42"]),
        Isa::Sandybridge => (Isa::Sse42, &["AVX"]),
        Isa::Ivybridge => (Isa::Sandybridge, &["F16C"]),
        Isa::Piledriver => (Isa::Ivybridge, &["FMA"]),
        Isa::Haswell => (Isa::Piledriver, &["AVX2", "BMI2"]),
        Isa::Alderlake => (Isa::Haswell, &["AVX_VNNI"]),
        Isa::Skylakex => (Isa::Haswell, &["AVX512"]),
        Isa::Cannonlake => (Isa::Skylakex, &["AVX512_VBMI"]),
        Isa::Cascadelake => (Isa::Skylakex, &["AVX512_VNNI"]),
        Isa::Icelake => (Isa::Cannonlake, &["AVX512_VNNI"]),
        Isa::Cooperlake => (Isa::Cascadelake, &["AVX512_BF16"]),
        Isa::Zen4 => (Isa::Icelake, &["AVX512_BF16"]),
        Isa::Sapphirerapids => (Isa::Zen4, &["AMX_TILE", "AMX_INT8"]),
        Isa::Dotprod => (Isa::Neon, &["dotprod"]),
        Isa::I8mm => (Isa::Dotprod, &["fp16", "i8mm"]),
        Isa::Sve => (Isa::I8mm, &["sve"]),
    })
}

/// The levels that ggml does not make with Microsoft's compiler, which has no BF16 or AMX, and gives F16C
/// only with AVX2.
pub(crate) fn msvc_lacks(isa: Isa) -> bool {
    let has = |feature| features(isa).contains(&feature);
    has("AVX512_BF16") || has("F16C") && !has("AVX2")
}

/// The highest level at or below `isa` that Microsoft's compiler builds.
pub(crate) fn for_msvc(isa: Isa) -> Isa {
    std::iter::successors(Some(isa), |isa| level_below(*isa)).find(|isa| !msvc_lacks(*isa)).unwrap_or(isa)
}

/// The Arm level that is named after the highest of some features. ggml chooses its kernels in this order.
pub fn arm_level(has: impl Fn(&str) -> bool) -> Isa {
    Isa::levels("aarch64").rfind(|level| has(level.name())).unwrap_or(Isa::Neon)
}

/// The options for a resolved level.
pub(crate) fn options(isa: Isa) -> Vec<(String, String)> {
    let switch = |name: &str, on| (format!("GGML_{name}"), if on { "ON" } else { "OFF" }.to_owned());
    let native = isa == Isa::Native;
    // ggml refuses to make a plug-in of a native x86 build.
    let is_plugin = !native || !cfg!(target_arch = "x86_64");
    let mut options = vec![switch("NATIVE", native), switch("BACKEND_DL", is_plugin)];
    let wanted = features(isa);
    // Each x86 option is always passed, because its default depends on the environment.
    let of_x86 = Isa::levels("x86_64").flat_map(features).chain(["AMX_BF16"]).unique();
    match isa.arch() {
        Some("x86_64") => options.extend(of_x86.map(|name| switch(name, wanted.contains(&name)))),
        // qemu before 8 has no half-precision vectors.
        Some("riscv64") => {
            options.extend([switch("RVV", true), switch("RV_ZFH", false), switch("RV_ZVFH", false)])
        }
        Some("s390x") => options.extend([
            switch("VXE", true),
            ("CMAKE_C_FLAGS_INIT".into(), "-march=z15".into()),
            ("CMAKE_CXX_FLAGS_INIT".into(), "-march=z15".into()),
        ]),
        Some("powerpc64") => options.push(("GGML_CPU_POWERPC_CPUTYPE".to_owned(), isa.name().to_owned())),
        Some(_) => {
            let base = if isa == Isa::Neon { "armv8-a" } else { "armv8.2-a" };
            options.push(("GGML_CPU_ARM_ARCH".to_owned(), [&[base], &wanted[..]].concat().join("+")));
        }
        None => {}
    }
    options
}

/// This machine's processor.
pub struct Host {
    arch: &'static str,
    /// ggml's names for the x86 features that it has, or the compiler's for the Arm ones.
    pub features: Vec<&'static str>,
}

impl Host {
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    pub fn detect() -> Self {
        Self::having([])
    }

    #[cfg(target_arch = "aarch64")]
    pub fn detect() -> Self {
        use std::arch::is_aarch64_feature_detected as has;
        Self::having([
            ("dotprod", has!("dotprod")),
            ("fp16", has!("fp16")),
            ("i8mm", has!("i8mm")),
            ("sve", has!("sve")),
        ])
    }

    #[cfg(target_arch = "x86_64")]
    pub fn detect() -> Self {
        use std::arch::is_x86_feature_detected as has;
        let avx512 =
            has!("avx512f") && has!("avx512cd") && has!("avx512vl") && has!("avx512dq") && has!("avx512bw");
        // std cannot detect AMX yet. CPUID has leaf 7 wherever there is AVX-512.
        let amx = |bit: u32| avx512 && (std::arch::x86_64::__cpuid_count(7, 0).edx >> bit) & 1 == 1;
        Self::having([
            ("SSE42", has!("sse4.2")),
            ("AVX", has!("avx")),
            ("F16C", has!("f16c")),
            ("FMA", has!("fma")),
            ("AVX2", has!("avx2")),
            ("BMI2", has!("bmi2")),
            ("AVX_VNNI", has!("avxvnni")),
            ("AVX512", avx512),
            ("AVX512_VBMI", has!("avx512vbmi")),
            ("AVX512_VNNI", has!("avx512vnni")),
            ("AVX512_BF16", has!("avx512bf16")),
            ("AMX_TILE", amx(24)),
            ("AMX_INT8", amx(25)),
        ])
    }

    /// The processor that a CPU backend was compiled for, from the features that it lists.
    pub(crate) fn reported(listed: &[String]) -> Self {
        let has = |feature: &&str| {
            // ggml lists some under another name, and leaves out some that always come with another.
            let sign = match *feature {
                "SSE42" => "SSSE3",
                "BMI2" => "AVX2",
                "AMX_TILE" => "AMX_INT8",
                "fp16" => "FP16_VA",
                "i8mm" => "MATMUL_INT8",
                same => same,
            };
            listed.iter().any(|name| name.eq_ignore_ascii_case(sign))
        };
        let arch = std::env::consts::ARCH;
        Self { arch, features: Isa::levels(arch).flat_map(features).unique().filter(has).collect() }
    }

    fn having<const N: usize>(detected: [(&'static str, bool); N]) -> Self {
        let present = detected.into_iter().filter(|(_, present)| *present);
        Self { arch: std::env::consts::ARCH, features: present.map(|(name, _)| name).collect() }
    }

    /// Replaces `best` by the last level that runs here. That is `native` where no x86 level does.
    pub fn resolve(&self, isa: Isa) -> Isa {
        let best = || Isa::levels("x86_64").rfind(|&level| self.obstacle(level).is_none());
        if isa == Isa::Best { best().unwrap_or(Isa::Native) } else { isa }
    }

    /// The kernels that a build at a resolved `isa` gets. Only a native build's depend on this processor.
    pub(crate) fn kernels(&self, isa: Isa) -> CpuKernels {
        let (level, has) = match isa {
            Isa::Native if self.arch == "aarch64" => {
                (arm_level(|feature| self.features.contains(&feature)), self.features.clone())
            }
            Isa::Native => (self.resolve(Isa::Best), self.features.clone()),
            level => (level, features(level)),
        };
        CpuKernels::new(isa, level, has.contains(&"fp16"))
    }

    pub(crate) fn foreign(&self, isa: Isa) -> Option<String> {
        let other = isa.arch().filter(|&arch| arch != self.arch);
        other.map(|arch| format!("this machine is not {}", arch.replace('_', "-")))
    }

    pub(crate) fn obstacle(&self, isa: Isa) -> Option<String> {
        let mut missing = features(isa);
        missing.retain(|feature| !self.features.contains(feature));
        let lack = || format!("this CPU lacks {}", missing.join(", "));
        self.foreign(isa).or_else(|| (!missing.is_empty()).then(lack))
    }
}

/// The machine's memory, or its container's share of it.
pub fn memory_bytes() -> usize {
    static BYTES: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
    });
    *BYTES as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(level: Isa) -> Host {
        Host { arch: level.arch().unwrap(), features: features(level) }
    }

    #[test]
    fn the_best_level_of_each_processor_is_its_own() {
        for level in Isa::levels("x86_64") {
            assert_eq!(host(level).resolve(Isa::Best), level);
        }
        assert_eq!(host(Isa::Sve).resolve(Isa::Best), Isa::Native);
    }

    #[test]
    fn a_native_build_is_judged_by_the_kernels_that_it_gets() {
        let arm = |features: &[&'static str]| Host { arch: "aarch64", features: features.to_vec() };
        for (host, level, precision) in [
            (host(Isa::Zen4), Isa::Zen4, "cpu"),
            (arm(&[]), Isa::Neon, "cpu"),
            (arm(&["dotprod", "fp16"]), Isa::Dotprod, "cpu-f16-sums"),
            (host(Isa::I8mm), Isa::I8mm, "cpu-f16-sums"),
            (host(Isa::Sve), Isa::Sve, "cpu"),
            (arm(&["fp16", "sve"]), Isa::Sve, "cpu"),
        ] {
            let judged = |isa| (host.kernels(isa).level, host.kernels(isa).precision);
            assert_eq!(judged(Isa::Native), (level, precision.to_owned()));
            assert_eq!(judged(Isa::I8mm), (Isa::I8mm, "cpu-f16-sums".to_owned()));
        }
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn a_finished_build_has_the_level_of_the_features_that_it_lists() {
        let level = |listed: &str| {
            Host::reported(&listed.split(' ').map(str::to_owned).collect_vec()).kernels(Isa::Native).level
        };
        assert_eq!(level("SSE3 OPENMP"), Isa::X64);
        assert_eq!(level("SSE3 SSSE3 AVX AVX2 F16C FMA REPACK"), Isa::Haswell);
        assert_eq!(level("SSE3 SSSE3 AVX AVX2 F16C FMA BMI2 AVX512 AVX512_VNNI"), Isa::Cascadelake);
    }

    #[test]
    fn the_best_level_for_msvc_is_one_that_it_builds() {
        let best = [Isa::Sapphirerapids, Isa::Cooperlake, Isa::Piledriver, Isa::Haswell].map(for_msvc);
        assert_eq!(best, [Isa::Icelake, Isa::Cascadelake, Isa::Sandybridge, Isa::Haswell]);
    }

    #[test]
    fn an_obstacle_names_what_is_missing() {
        let obstacle = host(Isa::Icelake).obstacle(Isa::Cooperlake);
        assert_eq!(obstacle.unwrap(), "this CPU lacks AVX512_BF16");
        let obstacle = host(Isa::Sve).obstacle(Isa::X64);
        assert_eq!(obstacle.unwrap(), "this machine is not x86-64");
        assert_eq!(host(Isa::Dotprod).obstacle(Isa::Sve).unwrap(), "this CPU lacks fp16, i8mm, sve");
    }

    #[test]
    fn a_level_switches_on_exactly_its_features() {
        for level in Isa::levels("x86_64") {
            let options = options(level);
            assert_eq!(options.len(), 16, "every x86 option is passed");
            let on = options.iter().filter(|(_, value)| *value == "ON");
            let on: Vec<_> = on.map(|(name, _)| &name[5..]).collect();
            assert_eq!(on, [vec!["BACKEND_DL"], features(level)].concat());
        }
    }
}
