//! Intel GPUs, through oneAPI.

use std::path::{Path, PathBuf};

use super::{BackendFacts, CPU, GpuQuery, Software, opencl, switches};
use crate::devices::Api;
use crate::sdk::{self, Packages, Sdk, Search};

pub(super) static SYCL: BackendFacts = BackendFacts {
    registry: "SYCL",
    options: |_| {
        // oneDNN and Level Zero would be linked only where they happen to be installed.
        // Intel's OpenMP would be a second one beside the CPU plug-in's.
        let off = ["GGML_SYCL_F16", "GGML_SYCL_DNN", "GGML_SYCL_SUPPORT_LEVEL_ZERO_API", "GGML_OPENMP"];
        let mut options = switches(&["GGML_SYCL"], &off);
        options.push(("MKL_THREADING", "sequential".into()));
        options
    },
    sdk: Some(Search {
        name: "oneAPI",
        variables: &["ONEAPI_ROOT"],
        program: Some("icpx"),
        usual: &["/opt/intel/oneapi", r"C:\Program Files (x86)\Intel\oneAPI"],
        oldest: [2025, 0],
        open,
        pinned: Some(&PINNED),
        advice: "install Intel's oneAPI Base Toolkit and set ONEAPI_ROOT",
    }),
    // Intel's one driver package serves both OpenCL and SYCL.
    gpu_query: Some(GpuQuery {
        api: Api::OpenCl,
        is_usable: |gpu| gpu.name.contains("Intel"),
        wanted: "Intel GPU",
    }),
    software: Some(Software {
        name: opencl::CPU_RUNTIME,
        variant: "sycl-cpu",
        packages: &PINNED,
        env: |prefix, _| {
            let selection = [
                ("ONEAPI_DEVICE_SELECTOR", "opencl:cpu".into()),
                // ggml embeds an option that only the GPU driver knows.
                ("SYCL_PROGRAM_COMPILE_OPTIONS", "".into()),
                ("SYCL_PROGRAM_LINK_OPTIONS", "".into()),
                // With this cache, the runtime crashes on many of ggml's kernels.
                ("SYCL_CACHE_PERSISTENT", "0".into()),
            ];
            [opencl::only_driver_in(prefix), selection.into()].concat()
        },
    }),
    ..CPU
};

static PINNED: Packages = Packages {
    name: "oneapi",
    conda: &["dpcpp_linux-64=2025.3.2"],
    wheels: &[
        "mkl==2025.3.1",
        "mkl-include==2025.3.1",
        "mkl-devel==2025.3.1",
        "mkl-devel-dpcpp==2025.3.1",
        "onemkl-sycl-blas==2025.3.1",
        "onemkl-sycl-include==2025.3.1",
    ],
};

/// Intel's installer gives each component a folder, and conda puts them all in one.
fn open(root: &Path) -> Option<Sdk> {
    let component = |name: &str| {
        let own = root.join(name).join("latest");
        if own.is_dir() { own } else { root.to_owned() }
    };
    let compilers = component("compiler").join("bin");
    let c = sdk::program(&compilers, "icx")?;
    let cxx = sdk::program(&compilers, if cfg!(windows) { "icx" } else { "icpx" })?;
    let mkl = [Some(component("mkl")), std::env::var_os("MKLROOT").map(PathBuf::from)];
    let mkl = mkl.into_iter().flatten().find(|mkl| mkl.join("lib/cmake/mkl").is_dir())?;

    let mut found = Sdk::new(root, sdk::ask(&cxx, "--version", r"(\d{4}\.\d+\.\d+)")?);
    found.options = vec![
        ("CMAKE_C_COMPILER", sdk::cmake_path(&c)),
        ("CMAKE_CXX_COMPILER", sdk::cmake_path(&cxx)),
        ("MKL_DIR", sdk::cmake_path(&mkl.join("lib/cmake/mkl"))),
    ];
    found.env.push(("MKLROOT", sdk::cmake_path(&mkl)));
    let libraries = if cfg!(windows) { "bin" } else { "lib" };
    let components = ["compiler", "tbb", "umf"].map(component).into_iter().chain([mkl]);
    found.library_path = components.map(|folder| folder.join(libraries)).collect();
    found.library_path.dedup();
    Some(found)
}
