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
      - file: src/ggml-cuda/vendors/hip.h
        find: "#define cudaStreamWaitEvent hipStreamWaitEvent"
        replace: |
          static inline hipError_t cudaStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags = 0) {
              return hipStreamWaitEvent(stream, event, flags);
          }
        reason: ROCm 5.7 has no default for the flags
      - file: src/ggml-cuda/mma.cuh
        find: "nv_bfloat162 x[ne] = {{0.0f, 0.0f}};"
        replace: "nv_bfloat162 x[ne] = {};"
        reason: ROCm 5.7's bf16 has no constructor
      - file: src/ggml-cuda/solve_tri.cu
        find: "&alpha, A_ptrs_dev,"
        replace: "&alpha, const_cast<float **>(A_ptrs_dev),"
        reason: ROCm 5.7's hipBLAS does not mark this operand const
