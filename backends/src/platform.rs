//! Builds for another system: the cross compiler, and the emulator that runs the result.

use std::env::consts::{ARCH, OS};

use ggml_harness_matrices::{Platform, Variant};

use crate::backend::{self, Options};
use crate::prerequisites::not_installed;
use crate::{cpu, toolchain};

/// How Linux builds for another platform and runs its programs.
pub struct Cross {
    system: &'static str,
    /// As CMake names it.
    processor: &'static str,
    /// The C and C++ compilers, in pairs. The first that is installed is used.
    compilers: &'static [[&'static str; 2]],
    flags: &'static str,
    pub emulator: &'static str,
    /// The words before a program's name.
    pub(crate) launcher: &'static [&'static str],
    /// The processor that qemu plays, unless the variant sets `QEMU_CPU`.
    pub(crate) model: Option<&'static str>,
    /// The Debian packages of the compiler and the emulator.
    pub packages: [&'static str; 2],
}

static AARCH64: Cross = Cross {
    system: "Linux",
    processor: "aarch64",
    model: Some("max"),
    compilers: &[["aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"]],
    flags: "",
    emulator: "qemu-aarch64",
    launcher: &["qemu-aarch64"],
    packages: ["g++-aarch64-linux-gnu", "qemu-user"],
};

static RISCV64: Cross = Cross {
    processor: "riscv64",
    // GCC has the vector intrinsics only from 14 on. clang links with its libraries.
    // Only GNU's assembler takes ggml's `vsetvli`, which leaves out the policies for tails and masks.
    compilers: &[[
        "clang-19 --target=riscv64-linux-gnu -fno-integrated-as",
        "clang++-19 --target=riscv64-linux-gnu",
    ]],
    emulator: "qemu-riscv64",
    launcher: &["qemu-riscv64"],
    model: Some("rv64,v=true,vlen=128,vext_spec=v1.0"),
    packages: ["clang-19 g++-riscv64-linux-gnu", "qemu-user"],
    ..AARCH64
};

static S390X: Cross = Cross {
    processor: "s390x",
    compilers: &[["s390x-linux-gnu-gcc", "s390x-linux-gnu-g++"]],
    emulator: "qemu-s390x",
    launcher: &["qemu-s390x"],
    packages: ["g++-s390x-linux-gnu", "qemu-user"],
    ..AARCH64
};

static PPC64LE: Cross = Cross {
    processor: "ppc64le",
    compilers: &[["powerpc64le-linux-gnu-gcc", "powerpc64le-linux-gnu-g++"]],
    emulator: "qemu-ppc64le",
    launcher: &["qemu-ppc64le"],
    model: Some("power9"),
    packages: ["g++-powerpc64le-linux-gnu", "qemu-user"],
    ..AARCH64
};

static WINDOWS: Cross = Cross {
    system: "Windows",
    processor: "x86_64",
    model: None,
    // Debian's plain names may lead to a compiler that has no std::thread.
    compilers: &[
        ["x86_64-w64-mingw32-gcc-posix", "x86_64-w64-mingw32-g++-posix"],
        ["x86_64-w64-mingw32-gcc", "x86_64-w64-mingw32-g++"],
    ],
    // For a later Windows, ggml uses power throttling, which MinGW 10's headers lack.
    flags: "-D_WIN32_WINNT=0x0601",
    emulator: "wine",
    // Unless its server lingers, wine boots again after each abort.
    launcher: &["sh", "-c", r#"wineserver -p10 </dev/null >&2; exec wine "$@""#, "wine"],
    packages: ["g++-mingw-w64-x86-64-posix", "wine"],
};

/// The variant's operating system, as in `std::env::consts::OS`.
pub fn os(variant: &Variant) -> &'static str {
    variant.platform.map_or(OS, Platform::os)
}

/// The variant's processor, as in `std::env::consts::ARCH`.
pub fn arch(variant: &Variant) -> &'static str {
    variant.platform.map_or(ARCH, Platform::arch)
}

fn foreign(variant: &Variant) -> Option<Platform> {
    variant.platform.filter(|&platform| Some(platform) != Platform::host())
}

/// How the variant is cross-compiled, if it is.
pub fn cross(variant: &Variant) -> Option<&'static Cross> {
    from_linux_x64(foreign(variant).filter(|_| Platform::host() == Some(Platform::LinuxX64))?)
}

/// How x86-64 Linux builds for the platform, if it can.
pub fn from_linux_x64(platform: Platform) -> Option<&'static Cross> {
    match platform {
        Platform::LinuxAarch64 => Some(&AARCH64),
        Platform::LinuxRiscv64 => Some(&RISCV64),
        Platform::LinuxS390x => Some(&S390X),
        Platform::LinuxPpc64le => Some(&PPC64LE),
        Platform::WindowsX64 => Some(&WINDOWS),
        Platform::LinuxX64 | Platform::MacosAarch64 => None,
    }
}

/// What the variant's programs run under. A processor chosen with `QEMU_CPU` is emulated on Arm too.
pub fn emulation(variant: &Variant) -> Option<&'static Cross> {
    let chooses_cpu = variant.env.contains_key("QEMU_CPU") && (OS, arch(variant)) == ("linux", "aarch64");
    cross(variant).or(chooses_cpu.then_some(&AARCH64))
}

/// The name of the processor that qemu plays. ggml would give the host's.
pub fn emulated_processor(variant: &Variant) -> Option<String> {
    let usual = emulation(variant)?.model?;
    Some(format!("qemu {}", variant.env.get("QEMU_CPU").map_or(usual, String::as_str)))
}

pub(crate) fn build_obstacle(variant: &Variant) -> Option<String> {
    let of_compiler = || toolchain::msvc_obstacle(variant).filter(|_| toolchain::is_msvc(variant));
    foreignness(variant).or_else(of_compiler)
}

fn foreignness(variant: &Variant) -> Option<String> {
    match foreign(variant) {
        Some(platform) => cross(variant).is_none().then(|| format!("it needs {platform}")),
        None => cpu::Host::detect().foreign(variant.isa),
    }
}

pub(crate) fn run_obstacle(variant: &Variant) -> Option<String> {
    match emulation(variant) {
        Some(Cross { emulator, packages: [_, package], .. }) if which::which(emulator).is_err() => {
            Some(not_installed(emulator, package))
        }
        // qemu has every feature. wine runs the code on this processor.
        Some(Cross { model: Some(_), .. }) => None,
        _ => foreignness(variant).or_else(|| cpu::Host::detect().obstacle(backend::isa(variant))),
    }
}

pub(crate) fn missing_compiler(variant: &Variant) -> Option<String> {
    let cross = cross(variant).filter(|_| !variant.options.contains_key("CMAKE_CXX_COMPILER"))?;
    // clang needs the libraries that come with GCC.
    let gcc = (cross.system == "Linux").then(|| format!("{}-g++", cross.triple()));
    let mut needed = [program(cross.compilers()[1])].into_iter().chain(gcc.as_deref());
    needed.find(|name| which::which(name).is_err()).map(|name| not_installed(name, cross.packages[0]))
}

fn program(command: &str) -> &str {
    command.split(' ').next().unwrap_or(command)
}

/// The options that both ggml and the worker are cross-compiled with.
pub(crate) fn system_options(variant: &Variant) -> Options {
    let Some(cross) = cross(variant) else { return Vec::new() };
    vec![
        ("CMAKE_SYSTEM_NAME", cross.system.to_owned()),
        ("CMAKE_SYSTEM_PROCESSOR", cross.processor.to_owned()),
    ]
}

pub(crate) fn options(variant: &Variant) -> Options {
    let Some(cross) = cross(variant) else { return Vec::new() };
    let ([c, cxx], mut options) = (cross.compilers(), system_options(variant));
    options.extend([("CMAKE_C_COMPILER", c.to_owned()), ("CMAKE_CXX_COMPILER", cxx.to_owned())]);
    let flags = ["CMAKE_C_FLAGS_INIT", "CMAKE_CXX_FLAGS_INIT"].map(|name| (name, cross.flags.to_owned()));
    options.extend(flags.into_iter().filter(|_| !cross.flags.is_empty()));
    options
}

impl Cross {
    /// Debian's name for a Linux target. Its loader and C library are in the folder of that name in `/usr`.
    pub(crate) fn triple(&self) -> String {
        format!("{}-linux-gnu", self.processor.replace("ppc", "powerpc"))
    }

    fn compilers(&self) -> [&'static str; 2] {
        let installed = self.compilers.iter().find(|[_, cxx]| which::which(program(cxx)).is_ok());
        *installed.unwrap_or(&self.compilers[0])
    }
}
