//! The builds that must never be shipped.

use ggml_harness_backends::build::release::is_on;
use ggml_harness_matrices::{Isa, Variant};

const NATIVE: &str = "it is built for this machine's processor, and would crash on others";
const SANITIZED: &str = "it is built with a sanitizer";
const FINITE: &str = "it is built with finite math, and ggml's masks need infinities";

pub fn of_variant(variant: &Variant) -> Option<String> {
    let is_set =
        |start: &str| variant.options.iter().any(|(name, value)| name.starts_with(start) && is_on(value));
    let flags = variant.options.values().chain(&variant.flags).cloned().collect::<Vec<_>>().join(" ");
    let reason = if variant.isa == Isa::Native || is_set("GGML_NATIVE") {
        NATIVE
    } else if is_set("GGML_SANITIZE_") {
        SANITIZED
    } else if let Some(reason) = of_command(&flags) {
        return Some(reason);
    } else if variant.guard.is_some() {
        "its build is meant to fail"
    } else if variant.options.get("GGML_BACKEND_DL").is_some_and(|value| !is_on(value)) {
        "an archive's backends are plug-ins, which takes GGML_BACKEND_DL=ON"
    } else if !variant.edits.is_empty() && !variant.package_edits {
        "it edits the source; give it `package-edits: true` if that is meant"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// A compiler's arguments, in which the last word on finite math counts.
pub fn of_command(command: &str) -> Option<String> {
    let mut finite = None;
    for word in command.split([' ', ';']).map(|word| word.trim_matches(['\'', '"'])) {
        match word {
            "-ffinite-math-only" | "-ffast-math" | "-Ofast" | "/fp:fast" | "-fp:fast" => finite = Some(word),
            "-fno-finite-math-only" | "-fno-fast-math" => finite = None,
            "-march=native" | "-mcpu=native" | "-arch=native" | "-xHost" => {
                return Some(format!("{NATIVE} ({word})"));
            }
            _ if word.get(1..).is_some_and(|rest| rest.starts_with("fsanitize=")) => {
                return Some(format!("{SANITIZED} ({word})"));
            }
            _ => {}
        }
    }
    finite.map(|word| format!("{FINITE} ({word})"))
}
