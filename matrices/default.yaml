# yaml-language-server: $schema=matrix.schema.json
format: 1

target-sets:
  x86-levels:
    [x64, sse42, sandybridge, ivybridge, piledriver, haswell, alderlake, skylakex, cannonlake,
     cascadelake, icelake, cooperlake, zen4, sapphirerapids]
  # What ggml builds by default with CUDA 13, and what its HIP releases hold.
  nvidia-gpus: [75-virtual, 80-virtual, 86-real, 89-real, 90-virtual, 120a-real, 121a-real]
  amd-gpus:
    [gfx908, gfx90a, gfx942, gfx950, gfx1010, gfx1011, gfx1012, gfx1030, gfx1031, gfx1032, gfx1033,
     gfx1034, gfx1035, gfx1036, gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151, gfx1152, gfx1200,
     gfx1201]

variants:
  cpu:
    backend: cpu
    isa: best
    precision: cpu

  cpu-{level}:
    inherits: cpu
    axes:
      level: [x86-levels]
    isa: "{level}"

  # llama.cpp turns these matmul kernels on, and ggml on its own does not.
  cpu-llamafile:
    inherits: cpu
    options: {GGML_LLAMAFILE: ON}

  cpu-fast-math:
    inherits: cpu
    # The second flag takes back the part of the first that ggml forbids.
    flags: [-ffast-math, -fno-finite-math-only]
    precision: cpu-relaxed

  cpu-finite-math:
    inherits: cpu
    flags: [-ffinite-math-only]
    guard: require non-finite math arithmetics

  # Shows what the guard protects against, by hiding the macro that it tests.
  cpu-finite-math-unguarded:
    inherits: cpu
    flags: [-ffinite-math-only, -U__FINITE_MATH_ONLY__]
    gates: false

  cpu-asan:
    inherits: cpu
    options: {GGML_SANITIZE_ADDRESS: ON, GGML_SANITIZE_UNDEFINED: ON}
    flags: [-O1, -g1]
    env:
      # The worker never frees what it keeps until its end.
      ASAN_OPTIONS: detect_leaks=0
      UBSAN_OPTIONS: halt_on_error=1:print_summary=1:report_error_type=1
    slowdown: 10

  # For `replay --under`: no optimisation, line numbers, and ggml's `assert`s.
  cpu-debug:
    inherits: cpu
    options: {CMAKE_BUILD_TYPE: Debug}
    slowdown: 20

  # ggml's own thread pool.
  cpu-no-openmp:
    inherits: cpu
    options: {GGML_OPENMP: OFF}

  # ThreadSanitizer cannot see OpenMP's barriers.
  cpu-tsan:
    inherits: cpu-no-openmp
    options: {GGML_SANITIZE_THREAD: ON}
    flags: [-O1, -g1]
    env: {TSAN_OPTIONS: halt_on_error=1}
    slowdown: 20

  # clang's OpenMP is a package of its own.
  cpu-clang:
    inherits: cpu-no-openmp
    options: {CMAKE_C_COMPILER: clang, CMAKE_CXX_COMPILER: clang++}
    requires: {clang++: clang}

  cpu-aarch64:
    inherits: cpu
    platform: linux-aarch64
    isa: i8mm
    slowdown: 20

  cpu-aarch64-{level}:
    inherits: cpu-aarch64
    axes:
      level: [neon, dotprod]
    isa: "{level}"

  # One build, at each vector length.
  cpu-aarch64-sve{bits}:
    inherits: cpu-aarch64
    axes:
      bits: [128, 256, 512]
    isa: sve
    env: {QEMU_CPU: "max,sve{bits}=on"}

  cpu-riscv64:
    inherits: cpu-no-openmp
    platform: linux-riscv64
    isa: rvv
    slowdown: 100

  cpu-s390x:
    inherits: cpu
    platform: linux-s390x
    isa: z15
    slowdown: 50

  cpu-ppc64le:
    inherits: cpu
    platform: linux-ppc64le
    isa: power9
    slowdown: 50

  cpu-windows:
    inherits: cpu
    platform: windows-x64
    slowdown: 4

  cpu-macos:
    inherits: cpu
    platform: macos-aarch64

  rpc:
    backend: rpc
    precision: cpu
    slowdown: 4

  blas:
    backend: {name: blas, switch: GGML_BLAS, registry: BLAS, on-cpu: true}
    options: {GGML_BLAS_VENDOR: OpenBLAS}
    requires: {openblas_config.h: libopenblas-dev, pkg-config: pkg-config}
    precision: f32

  cuda:
    backend: cuda
    targets: [nvidia-gpus]
    local-targets: true

  cuda-no-vmm:
    inherits: cuda
    options: {GGML_CUDA_NO_VMM: ON}

  cuda-no-graphs:
    inherits: cuda
    env: {GGML_CUDA_DISABLE_GRAPHS: 1}

  cuda-no-fusion:
    inherits: cuda
    env: {GGML_CUDA_DISABLE_FUSION: 1}

  cuda-sanitizer:
    inherits: cuda
    under: [compute-sanitizer, --tool, memcheck, --report-api-errors, "no"]
    fails-on: "========= Invalid"
    slowdown: 20

  hip:
    backend: hip
    targets: [amd-gpus]
    local-targets: true

  hip-vmm:
    inherits: hip
    options: {GGML_HIP_NO_VMM: OFF}

  hip-no-graphs:
    inherits: hip
    env: {GGML_CUDA_DISABLE_GRAPHS: 1}

  hip-no-fusion:
    inherits: hip
    env: {GGML_CUDA_DISABLE_FUSION: 1}

  sycl:
    backend: sycl

  sycl-f16:
    inherits: sycl
    options: {GGML_SYCL_F16: ON}
    precision: sycl-f16

  sycl-graphs:
    inherits: sycl
    env: {GGML_SYCL_ENABLE_GRAPH: 1}

  sycl-no-fusion:
    inherits: sycl
    env: {GGML_SYCL_ENABLE_FUSION: 0}

  sycl-cpu:
    inherits: sycl
    software: true
    slowdown: 20
    edits:
      - file: src/ggml-sycl/dpct/helper.hpp
        find: throw std::runtime_error("can not find preferred GPU platform");
        replace: result = sycl::device(sycl::default_selector_v).get_platform().get_info<sycl::info::platform::name>();
        reason: ggml throws at start-up unless a platform has a GPU

  vulkan:
    backend: vulkan

  vulkan-no-f16:
    inherits: vulkan
    needs: [f16]
    env: {GGML_VK_DISABLE_F16: 1}

  vulkan-no-coopmat2:
    inherits: vulkan
    needs: [coopmat2]
    env: {GGML_VK_DISABLE_COOPMAT2: 1}

  vulkan-no-coopmat:
    inherits: vulkan
    needs: [coopmat]
    env: {GGML_VK_DISABLE_COOPMAT: 1, GGML_VK_DISABLE_COOPMAT2: 1}

  vulkan-no-integer-dot:
    inherits: vulkan
    needs: [integer-dot]
    env: {GGML_VK_DISABLE_INTEGER_DOT_PRODUCT: 1}

  vulkan-no-fusion:
    inherits: vulkan
    env: {GGML_VK_DISABLE_FUSION: 1}

  # Mesa's driver for AMD runs compute shaders with 64 lanes unless it is told otherwise.
  vulkan-wave32:
    inherits: vulkan
    needs: [wave-32-and-64]
    env: {RADV_PERFTEST: cswave32}

  vulkan-lavapipe:
    inherits: vulkan
    software: true
    env:
      # Subgroups of 8, whatever the processor.
      LP_NATIVE_VECTOR_WIDTH: 256
    edits:
      - file: src/ggml-vulkan/vulkan-shaders/dequant_*
        find: "[[unroll]] for (uint wgy = 0; wgy < 256;"
        replace: "for (uint wgy = 0; wgy < 256;"
        reason: lavapipe takes minutes to compile a loop of 256 early returns that is unrolled, and then skips its later rounds
      - file: src/ggml-vulkan/vulkan-shaders/mul_mat_vec*
        find: "[[unroll]]"
        replace: "[[dont_unroll]]"
        reason: lavapipe takes minutes to compile each unrolled pipeline
      - file: src/ggml-vulkan/vulkan-shaders/flash_attn*
        find: "[[unroll]]"
        replace: "[[dont_unroll]]"
        reason: lavapipe takes minutes to compile each unrolled pipeline
    slowdown: 20

  vulkan-lavapipe-subgroup4:
    inherits: vulkan-lavapipe
    env: {LP_NATIVE_VECTOR_WIDTH: 128}

  vulkan-lavapipe-no-f16:
    inherits: vulkan-lavapipe
    env: {GGML_VK_DISABLE_F16: 1}

  vulkan-lavapipe-validation:
    inherits: vulkan-lavapipe
    # By default the layer stops repeating a message, and later cases would pass.
    env: {VK_INSTANCE_LAYERS: VK_LAYER_KHRONOS_validation, VK_LAYER_ENABLE_MESSAGE_LIMIT: "false"}
    fails-on: Validation Error

  metal:
    backend: metal

  metal-no-fusion:
    inherits: metal
    env: {GGML_METAL_FUSION_DISABLE: 1}

  opencl:
    backend: opencl

  opencl-cpu:
    inherits: opencl
    software: true
    slowdown: 20
    edits:
      - file: src/ggml-opencl/ggml-opencl.cpp
        find: strstr(dev_ctx->device_name.c_str(), "Intel")
        replace: strstr(dev_ctx->platform_name.c_str(), "Intel")
        reason: ggml drops a device unless its name has Intel in it, and this one is named after the processor
      - file: src/ggml-opencl/ggml-opencl.cpp
        find: " -cl-unsafe-math-optimizations"
        replace: ""
        reason: Intel's CPU runtime has no relaxed exp for half
      - file: src/ggml-opencl/ggml-opencl.cpp
        find: " -cl-fast-relaxed-math"
        replace: ""
        reason: Intel's CPU runtime has no relaxed exp for half

profiles:
  quick:
    variants: [cpu, cpu-x64, cpu-fast-math, cpu-finite-math]
    seed: 1
    cases: 20000
  # One variant of each kind that GitHub's own machines can run.
  platforms:
    variants:
      [cpu, cpu-x64, cpu-fast-math, cpu-finite-math, cpu-asan, rpc, cpu-aarch64, cpu-windows, cpu-macos,
       metal, vulkan-lavapipe]
    seed: 1
    cases: 30000
  full:
    variants: ["*"]
    seed: 1
    cases: 100000
  # Operands past 2 GiB and 2^31 elements.
  large:
    variants: [cpu, cuda, hip, sycl, vulkan, metal]
    seed: 1
    cases: 2000
    large: true
  nightly:
    variants: ["*"]
    seed: fresh
    cases: 300000

archives:
  cpu-aarch64: {label: cpu, levels: ["*"]}
  cpu-windows: {label: cpu}
  cpu-macos: {label: cpu}
  cuda: {companion: cudart}
  # ROCm and oneAPI run to gigabytes, and must match the user's driver.
  hip:
    outside: {"libamdhip64.*": toolkit, "*hipblas*": toolkit, "*rocblas*": toolkit}
  sycl:
    outside:
      {"*sycl*": toolkit, "*mkl_*": toolkit, "*tbb*": toolkit, "*svml*": toolkit, "libimf.*": toolkit,
       "libintlc.*": toolkit, "libirng.*": toolkit, libmmd.dll: toolkit}
