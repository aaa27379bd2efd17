# yaml-language-server: $schema=matrix.schema.json
# Backends whose SDK or device you must bring. They are not built in, since `full` and `nightly` take every variant.
format: 1

variants:
  # It needs Dawn, in CMAKE_PREFIX_PATH.
  webgpu:
    backend: {name: webgpu, switch: GGML_WEBGPU, registry: WebGPU}
    precision: vulkan

  # It needs ASCEND_TOOLKIT_HOME and an Ascend NPU.
  cann:
    backend: {name: cann, switch: GGML_CANN, registry: CANN}
    precision: sycl-f16

  # It compiles CUDA's kernels, with the SDK in MUSA_PATH.
  musa:
    backend: {name: musa, switch: GGML_MUSA, registry: MUSA}
    precision: cuda

  # ggml's CMake files download KleidiAI from GitHub.
  cpu-kleidiai:
    inherits: cpu-aarch64
    options: {GGML_CPU_KLEIDIAI: ON}
