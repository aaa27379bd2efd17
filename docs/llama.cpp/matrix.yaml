# The variants that only llama.cpp's release needs.
format: 1

variants:
  cuda-12:
    inherits: cuda
    targets: [50-virtual, 61-virtual, 70-virtual, 75-virtual, 80-virtual, 86-real, 89-real, 90-virtual]
  hip-windows:
    inherits: hip
    targets:
      [gfx1010, gfx1011, gfx1012, gfx1030, gfx1031, gfx1032, gfx1033, gfx1034, gfx1035, gfx1036, gfx1100,
       gfx1101, gfx1102, gfx1103, gfx1150, gfx1151, gfx1152, gfx1153, gfx1200, gfx1201]
  # ggml has no ISA levels for Windows on Arm, and refuses Microsoft's compiler there.
  cpu-windows-arm:
    inherits: cpu
    isa: neon
    options: {CMAKE_C_COMPILER: clang, CMAKE_CXX_COMPILER: clang++, GGML_OPENMP: OFF}
  opencl-adreno:
    inherits: opencl
    options: {GGML_OPENCL_USE_ADRENO_KERNELS: ON}

profiles:
  # A file's own variants would take the place of these.
  quick: {variants: [cpu, cpu-x64, cpu-fast-math, cpu-finite-math]}
