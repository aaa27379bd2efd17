//! Any GPU with Vulkan 1.2, and Mesa's lavapipe.

use std::path::Path;

use ggml_harness_matrices::{Feature, Variant};
use regex::Regex;

use super::{BackendFacts, CPU, GpuQuery, Software, switches};
use crate::devices::Api;
use crate::sdk::{self, Packages, Sdk, Search};

pub(super) static VULKAN: BackendFacts = BackendFacts {
    registry: "Vulkan",
    options: |_| switches(&["GGML_VULKAN"], &[]),
    sdk: Some(Search {
        name: "the Vulkan SDK",
        variables: &["VULKAN_SDK"],
        program: Some("glslc"),
        usual: &[],
        // ggml tries each shader extension for this version.
        oldest: [1, 3],
        open,
        pinned: Some(&PINNED),
        advice: "install it from LunarG and set VULKAN_SDK",
    }),
    gpu_query: Some(GpuQuery {
        api: Api::Vulkan,
        is_usable: |gpu| gpu.features.contains(&Feature::Storage16),
        wanted: "Vulkan GPU",
    }),
    software: Some(Software {
        name: "lavapipe",
        variant: "vulkan-lavapipe",
        packages: &LAVAPIPE,
        env: |prefix, kernels| {
            vec![
                ("VK_DRIVER_FILES", prefix.join("share/vulkan/icd.d/lvp_icd.x86_64.json").into()),
                ("VK_LOADER_LAYERS_DISABLE", "~implicit~".into()),
                // ggml passes over a software device unless it is named.
                ("GGML_VK_VISIBLE_DEVICES", "0".into()),
                // lavapipe loses stores after the subgroup barriers in ggml's cooperative-matrix shaders.
                ("GGML_VK_DISABLE_COOPMAT", "1".into()),
                // Otherwise ggml enables this extension without the one above, which Vulkan forbids.
                ("GGML_VK_DISABLE_COOPMAT2", "1".into()),
                ("MESA_SHADER_CACHE_DISABLE", "false".into()),
                ("MESA_SHADER_CACHE_DIR", kernels.into()),
            ]
        },
    }),
    ..CPU
};

static PINNED: Packages = Packages {
    name: "vulkan",
    // A later glslang writes code that this spirv-tools cannot optimise.
    conda: &[
        "shaderc=2026.2",
        "glslang=16.3.0",
        "spirv-tools=2026.2",
        "spirv-headers=1.4.350.0",
        "libvulkan-headers=1.4.341.0",
        "libvulkan-loader=1.4.341.0",
    ],
    wheels: &[],
};

static LAVAPIPE: Packages = Packages {
    name: "lavapipe",
    conda: &["mesa-lavapipe=26.2.3", "libvulkan-loader=1.4.341.0"],
    wheels: &[],
};

static VALIDATION: Packages =
    Packages { name: "vulkan-validation", conda: &["vulkan-validation-layers=1.4.341.0"], wheels: &[] };

/// The pinned layer, for a variant that asks for it. The loader would pass over a missing one in silence.
pub(crate) fn validation_layer(variant: &Variant) -> Option<&'static Packages> {
    let layers = variant.env.get("VK_INSTANCE_LAYERS")?;
    (layers.contains("VK_LAYER_KHRONOS_validation") && !variant.env.contains_key("VK_LAYER_PATH"))
        .then_some(&VALIDATION)
}

fn open(root: &Path) -> Option<Sdk> {
    let glslc = sdk::program(&root.join("bin"), "glslc")?;
    let has = |header| root.join("include").join(header).exists();
    if !has("vulkan/vulkan.hpp") || !has("spirv/unified1/spirv.hpp") && !has("spirv-headers/spirv.hpp") {
        return None;
    }
    let header = std::fs::read_to_string(root.join("include/vulkan/vulkan_core.h")).ok()?;
    let pattern = r"(?s)define VK_HEADER_VERSION (\d+).*?VK_HEADER_VERSION_COMPLETE \w+\(0, (\d+), (\d+)";
    let (_, [patch, major, minor]) = Regex::new(pattern).ok()?.captures(&header)?.extract();
    let compiler = sdk::ask(&glslc, "--version", r"(\d\S*)")?;
    let mut found = Sdk::new(root, format!("{major}.{minor}.{patch} with glslc {compiler}"));
    found.options.push(("Vulkan_GLSLC_EXECUTABLE", sdk::cmake_path(&glslc)));
    found.env.push(("VULKAN_SDK", sdk::cmake_path(root)));
    Some(found)
}
