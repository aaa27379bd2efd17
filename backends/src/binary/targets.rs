//! The GPU code that a build for a target holds.

use ggml_harness_matrices::targets::{Amd, Cuda};

/// What a library built for `target` holds. The target is written as in CMake, or as in the result.
pub fn code_for(target: &str) -> Result<Vec<String>, String> {
    if is_amd(target) {
        let Amd { processor, features, .. } = target.parse()?;
        return Ok(vec![[vec![processor], features].concat().join(":")]);
    }
    let in_cmake = match target.split_once('_') {
        Some(("sm", number)) => format!("{number}-real"),
        Some(("compute", number)) => format!("{number}-virtual"),
        _ => target.to_owned(),
    };
    let Cuda { number, suffix, real, ptx } = in_cmake.parse()?;
    let kinds = [("sm", real), ("compute", ptx)].into_iter().filter(|(_, is_held)| *is_held);
    Ok(kinds.map(|(kind, _)| format!("{kind}_{number}{}", String::from_iter(suffix))).collect())
}

pub fn is_amd(target: &str) -> bool {
    target.starts_with("gfx")
}
