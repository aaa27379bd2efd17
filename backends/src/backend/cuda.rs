//! NVIDIA GPUs.

use std::path::{Path, PathBuf};

use ggml_harness_matrices::targets::Cuda;

use super::{BackendFacts, CPU, GpuQuery, switches};
use crate::devices::Api;
use crate::sdk::{self, Packages, Sdk, Search};
use crate::source::Tree;

pub(super) static CUDA: BackendFacts = BackendFacts {
    registry: "CUDA",
    options: |targets| {
        // Graphs are on in llama.cpp. NCCL would be linked only where it happens to be installed.
        let mut options = switches(&["GGML_CUDA", "GGML_CUDA_GRAPHS"], &["GGML_CUDA_NCCL"]);
        options.push(("CMAKE_CUDA_ARCHITECTURES", targets.join(";")));
        options
    },
    sdk: Some(Search {
        name: "the CUDA toolkit",
        variables: &["CUDA_PATH", "CUDA_HOME", "CUDAToolkit_ROOT"],
        program: Some("nvcc"),
        usual: &["/usr/local/cuda", "/opt/cuda"],
        oldest: [11, 7],
        open,
        pinned: Some(&PINNED),
        advice: "install it from NVIDIA and set CUDA_PATH",
    }),
    check,
    gpu_query: Some(GpuQuery { api: Api::Cuda, is_usable: |_| true, wanted: "NVIDIA GPU" }),
    ..CPU
};

static PINNED: Packages = Packages {
    name: "cuda",
    conda: &[
        "cuda-version=13.2",
        "cuda-nvcc=13.2.51",
        "cuda-cudart-dev=13.2.51",
        "cuda-driver-dev=13.2.51",
        "cuda-cccl=13.2.27",
        "libcublas-dev=13.3.0.5",
    ],
    wheels: &[],
};

fn open(root: &Path) -> Option<Sdk> {
    let nvcc = sdk::program(&root.join("bin"), "nvcc")?;
    let mut found = Sdk::new(root, sdk::ask(&nvcc, "--version", r"V(\d+\.\d+\.\d+)")?);
    found.options.push(("CMAKE_CUDA_COMPILER", sdk::cmake_path(&nvcc)));
    // conda's `lib` also has a C++ library, which must not reach the driver.
    let folders = ["targets/x86_64-linux/lib", "targets/sbsa-linux/lib", "lib64", "bin/x64", "bin"];
    let holds_runtime = |folder: &PathBuf| !sdk::libraries(folder, &["cudart"]).is_empty();
    if let Some(folder) = folders.map(|folder| root.join(folder)).into_iter().find(holds_runtime) {
        found.redistributables = sdk::libraries(&folder, &["cudart", "cublas", "cublasLt"]);
        found.library_path.push(folder);
    }
    Some(found)
}

fn check(sdk: &Sdk, targets: &[String], _: &Tree) -> Result<(), String> {
    for target in targets {
        let number = target.parse::<Cuda>()?.number;
        let [major, minor] = match number {
            ..75 if sdk.is_at_least([13, 0]) => {
                return Err(format!("CUDA 13 dropped {target}; set CUDA_PATH to a CUDA 12 toolkit"));
            }
            ..89 => continue,
            89..100 => [11, 8],
            103 | 121 => [12, 9],
            110 => [13, 0],
            _ => [12, 8],
        };
        if !sdk.is_at_least([major, minor]) {
            return Err(format!("{target} needs CUDA {major}.{minor}; update it, or give other `targets`"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(version: &str, target: &str) -> Result<(), String> {
        check(&Sdk::new(Path::new(""), version.into()), &[target.into()], &Tree::default())
    }

    #[test]
    fn a_toolkit_must_be_neither_too_old_nor_too_new_for_a_target() {
        assert_eq!(checked("12.4.131", "61"), Ok(()));
        assert_eq!(checked("12.10.1", "121a-real"), Ok(()));
        assert!(checked("13.2.51", "70-virtual").unwrap_err().contains("dropped 70-virtual"));
        assert!(checked("12.4.131", "120a-real").unwrap_err().contains("needs CUDA 12.8"));
    }
}
