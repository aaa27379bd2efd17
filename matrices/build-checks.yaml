# yaml-language-server: $schema=matrix.schema.json
# The cheapest real builds of the slow backends, for checking a toolchain on a machine with no GPU.
format: 1

variants:
  cuda-sm90:
    inherits: cuda
    targets: [90-real]
    options:
      GGML_CUDA_FA: OFF
      GGML_CUDA_FA_QUANTS: f16-f16
      CMAKE_CUDA_FLAGS_RELEASE: -DNDEBUG --Ofast-compile=max

  # One target of each wave size.
  hip-two-targets:
    inherits: hip
    targets: [gfx90a, gfx1030]
    options:
      GGML_CUDA_FA: OFF
      GGML_CUDA_FA_QUANTS: f16-f16
      CMAKE_HIP_FLAGS_RELEASE: -DNDEBUG -O1

  # Debian 13 has ROCm 5.7.
  hip-rocm5:
    inherits: hip-two-targets
    edits:
      - file: src/ggml-hip/CMakeLists.txt
        find: VERSION_LESS 6.1
        replace: VERSION_LESS 5.7
        reason: ggml refuses a ROCm older than 6.1
