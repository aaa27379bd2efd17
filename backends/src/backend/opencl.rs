//! Intel and Adreno GPUs, and Intel's runtime for CPUs.

use std::ffi::OsString;
use std::path::Path;

use regex::regex;

use super::{BackendFacts, CPU, GpuQuery, Software, switches};
use crate::devices::Api;
use crate::sdk::{self, Packages, Sdk, Search};

pub(super) const CPU_RUNTIME: &str = "Intel's CPU runtime";

pub(super) static OPENCL: BackendFacts = BackendFacts {
    registry: "OpenCL",
    // With Adreno's kernels ggml drops every other device.
    options: |_| switches(&["GGML_OPENCL", "GGML_OPENCL_EMBED_KERNELS"], &["GGML_OPENCL_USE_ADRENO_KERNELS"]),
    sdk: Some(Search {
        name: "the OpenCL SDK",
        variables: &["OpenCL_ROOT", "OCL_ROOT"],
        program: None,
        usual: &["/usr", "/usr/local"],
        oldest: [3, 0],
        open,
        pinned: Some(&PINNED),
        advice: "run `sudo apt-get install ocl-icd-opencl-dev`, or set OpenCL_ROOT",
    }),
    gpu_query: Some(GpuQuery {
        api: Api::OpenCl,
        is_usable: |gpu| ["Intel", "Adreno", "Qualcomm"].iter().any(|maker| gpu.name.contains(maker)),
        wanted: "Intel or Adreno GPU",
    }),
    software: Some(Software {
        name: CPU_RUNTIME,
        variant: "opencl-cpu",
        packages: &RUNTIME,
        env: |prefix, kernels| {
            [only_driver_in(prefix), vec![("GGML_OPENCL_KERNEL_CACHE_DIR", kernels.into())]].concat()
        },
    }),
    ..CPU
};

static PINNED: Packages =
    Packages { name: "opencl", conda: &["opencl-headers=2025.06.13", "ocl-icd=2.3.4"], wheels: &[] };

// 2026.2 refuses one of ggml's kernels, which assigns a float pointer to a half pointer.
static RUNTIME: Packages =
    Packages { name: "opencl-cpu", conda: &["intel-opencl-rt=2025.3.2", "ocl-icd=2.3.4"], wheels: &[] };

pub(super) fn only_driver_in(prefix: &Path) -> Vec<(&'static str, OsString)> {
    vec![("OCL_ICD_VENDORS", prefix.join("etc/OpenCL/vendors").into())]
}

fn open(root: &Path) -> Option<Sdk> {
    let header = std::fs::read_to_string(root.join("include/CL/cl.h")).ok()?;
    let versions = regex!(r"\bCL_VERSION_(\d)_(\d)");
    let newest = versions.captures_iter(&header).map(|found| format!("{}.{}", &found[1], &found[2])).max()?;
    let mut found = Sdk::new(root, newest);
    found.options.push(("OpenCL_ROOT", sdk::cmake_path(root)));
    Some(found)
}
