//! Building for Android, with the NDK.

use std::env::consts::OS;

use ggml_harness_matrices::Variant;

/// GitHub's Linux and macOS machines set it.
const ROOT: &str = "ANDROID_NDK_ROOT";

pub fn obstacle() -> Option<String> {
    std::env::var_os(ROOT).is_none().then(|| format!("it needs Android's NDK; set {ROOT}"))
}

/// The variant's own options stay as they are.
pub fn add_options(variant: &mut Variant) {
    let root = std::env::var(ROOT).unwrap_or_default();
    let bin = format!("{root}/toolchains/llvm/prebuilt/{}-x86_64/bin", OS.replace("macos", "darwin"));
    for (name, value) in [
        ("CMAKE_TOOLCHAIN_FILE", format!("{root}/build/cmake/android.toolchain.cmake")),
        ("CMAKE_SYSTEM_NAME", "Android".to_owned()),
        ("CMAKE_C_COMPILER", format!("{bin}/clang")),
        ("CMAKE_CXX_COMPILER", format!("{bin}/clang++")),
        ("ANDROID_ABI", "arm64-v8a".to_owned()),
        ("ANDROID_PLATFORM", "android-28".to_owned()),
        // Android has no OpenMP library of its own.
        ("GGML_OPENMP", "OFF".to_owned()),
    ] {
        variant.options.entry(name.to_owned()).or_insert(value);
    }
}
