//! No binary holds instructions beyond the level that it is declared for.

use ggml_harness_backends::binary::{Binary, levels};
use ggml_harness_reports::release::{Check, Checked, State};

use super::{OpenArchive, list};

/// Microsoft's library links guarded code with these features into everything. It makes 1 in 135 of the
/// instructions of a DLL as small as ggml.dll, and compiling for a higher level makes over 1 in 50.
const GUARDED: [&str; 5] = ["SSE42", "AVX", "AVX2", "BMI2", "AVX512"];
const MOST_GUARDED: u64 = 80;

pub(super) fn check(archive: &OpenArchive) -> Checked {
    let mut checked = Checked::new(Check::Instructions, "");
    let (mut scanned, mut named) = (0, Vec::new());
    for binary in &archive.binaries {
        let claimed =
            archive.claims.isa.as_deref().filter(|isa| levels::features(isa, binary.arch).is_some());
        let oldest = levels::oldest(binary.os(), binary.arch);
        let level = binary.level().or(claimed).unwrap_or(oldest);
        let Some(mut allowed) = levels::features(level, binary.arch) else {
            let name = binary.level().unwrap_or(binary.arch);
            let why = format!("the instructions of {name} are not known here");
            checked.note(&binary.path, format!("was not scanned: {why}"));
            continue;
        };
        allowed.extend(levels::features(oldest, binary.arch).unwrap_or_default());
        scanned += 1;
        named.extend(binary.level());
        let beyond = binary.features.iter().filter(|(feature, _)| !allowed.contains(feature));
        let count: u64 = beyond.clone().map(|(_, used)| used.count).sum();
        if count == 0 {
            continue;
        }
        // Libraries that ask the processor first have no use for F16C, and ggml has it from Ivy Bridge on.
        let is_ggmls = binary.has_cpu_backend && beyond.clone().any(|(feature, _)| *feature == "F16C");
        if !is_ggmls
            && may_be_guarded(binary, count, beyond.clone().all(|(feature, _)| GUARDED.contains(feature)))
        {
            let features = list(beyond.map(|(feature, _)| feature));
            checked.note(&binary.path, format!("has {features}, but asks the processor first; not judged"));
            continue;
        }
        let uses =
            beyond.map(|(feature, used)| format!("{feature} ({} in {})", used.count, list(&used.places)));
        let other_way = if binary.level().is_some() { "" } else { ", or declare the level with --isa" };
        let advice = format!("build it with GGML_NATIVE=OFF and no -march or -m flag of your own{other_way}");
        let promise = match binary.level().or(claimed) {
            Some(_) => format!("is declared for {level} and"),
            None => format!("has no declared level, so it must run on {level}, and it"),
        };
        checked.fail(&binary.path, format!("{promise} has {}; {advice}", list(uses)));
    }
    if scanned == 0 {
        return Checked { state: State::Skipped, summary: "no binary could be scanned".into(), ..checked };
    }
    let named = if named.is_empty() { String::new() } else { format!("; levels {}", list(named)) };
    checked.summary = format!("{scanned} scanned{named}");
    checked
}

/// ggml itself never chooses code at run time: it asks the processor only to choose a plug-in.
fn may_be_guarded(binary: &Binary, count: u64, is_as_in_library: bool) -> bool {
    let is_microsoft = binary.needs.iter().any(|need| need.to_ascii_lowercase().starts_with("vcruntime"));
    let is_library_code = is_microsoft && is_as_in_library && count * MOST_GUARDED < binary.instructions;
    binary.asks_processor && (is_library_code || !binary.name().contains("ggml"))
}
