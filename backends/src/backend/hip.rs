//! AMD GPUs. One library holds the code of every target.

use std::path::{Path, PathBuf};

use regex::bytes::regex;

use super::{BackendFacts, CPU, GpuQuery, switches};
use crate::devices::Api;
use crate::sdk::{self, Sdk, Search};
use crate::source::Tree;

pub(super) static HIP: BackendFacts = BackendFacts {
    registry: "ROCm",
    options: |targets| {
        let mut options = switches(&["GGML_HIP", "GGML_HIP_GRAPHS", "GGML_HIP_NO_VMM"], &[]);
        // ROCm's CMake files read one name or the other, by their age.
        options.extend(["GPU_TARGETS", "AMDGPU_TARGETS"].map(|name| (name, targets.join(";"))));
        options
    },
    sdk: Some(Search {
        name: "ROCm",
        variables: &["ROCM_PATH", "HIP_PATH"],
        program: Some("hipconfig"),
        usual: &["/opt/rocm"],
        // The tree states its own floor, which `check` reads.
        oldest: [0, 0],
        open,
        pinned: None,
        advice: "add AMD's package repository and run `sudo apt-get install rocm-hip-sdk`, or set ROCM_PATH",
    }),
    check,
    gpu_query: Some(GpuQuery { api: Api::Amd, is_usable: |_| true, wanted: "AMD GPU" }),
    ..CPU
};

fn open(root: &Path) -> Option<Sdk> {
    let hipconfig = sdk::program(&root.join("bin"), "hipconfig")?;
    let mut found = Sdk::new(root, sdk::ask(&hipconfig, "--version", r"(\d+\.\d+\.\d+)")?);
    let compilers = PathBuf::from(sdk::ask(&hipconfig, "--hipclangpath", r"(\S.*\S)")?);
    let compiler = |name: &str| sdk::program(&compilers, name).map(|path| sdk::cmake_path(&path));
    if cfg!(windows) {
        // There ggml compiles its kernels as C++.
        found.options.push(("CMAKE_C_COMPILER", compiler("clang")?));
        found.options.push(("CMAKE_CXX_COMPILER", compiler("clang++")?));
    } else {
        // Debian's ROCm uses a numbered clang, which CMake does not look for. A plain one there may be another.
        let major = sdk::ask(&hipconfig, "--full", r"clang version (\d+)");
        let numbered = major.and_then(|major| compiler(&format!("clang++-{major}")));
        found.options.push(("CMAKE_HIP_COMPILER", numbered.or_else(|| compiler("clang++"))?));
        // The configuration file of AMD's clang would write ROCm's folder into the plug-in's RUNPATH.
        found.options.push(("CMAKE_HIP_FLAGS_INIT", "-fno-rtlib-add-rpath".to_owned()));
    }
    // With this set, clang would not look for device libraries where a distribution keeps them.
    if root != Path::new("/usr") {
        found.env.push(("ROCM_PATH", sdk::cmake_path(root)));
    }
    found.library_path.push(root.join(if cfg!(windows) { "bin" } else { "lib" }));
    Some(found)
}

fn check(sdk: &Sdk, _: &[String], tree: &Tree) -> Result<(), String> {
    let floor = regex!(r"hip_VERSION\}? VERSION_LESS (\d+)\.(\d+)");
    let stated = tree.0.get("src/ggml-hip/CMakeLists.txt").and_then(|lists| floor.captures(lists));
    let number = |digits: &[u8]| String::from_utf8_lossy(digits).parse().unwrap_or(0);
    match stated.map(|found| [number(&found[1]), number(&found[2])]) {
        Some([major, minor]) if !sdk.is_at_least([major, minor]) => {
            Err(format!("this ggml needs ROCm {major}.{minor}; update it, or set ROCM_PATH"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_rocm_is_the_one_that_the_tree_states() {
        let lists = b"if (${hip_VERSION} VERSION_LESS 6.1)".to_vec();
        let tree = Tree([("src/ggml-hip/CMakeLists.txt".to_owned(), lists)].into());
        let checked = |version: &str| check(&Sdk::new(Path::new(""), version.into()), &[], &tree);
        assert!(checked("5.7.31921").unwrap_err().contains("needs ROCm 6.1"));
        assert_eq!(checked("10.0.1"), Ok(()));
    }
}
