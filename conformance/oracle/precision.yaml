# What each backend may lose. docs/precision.md gives the reasons, and src/numbers/precision.rs explains each field.
cpu:
  ulps: {divide: 1, sqrt: 1, exp: 2, exp_growth: 0, log: 2, pow: 1, tanh: 2.5, erf: 2, sin_cos: 2}
  sin_cos_absolute: 0
  cancels_near_zero: false
  gelu_table: true
  attention: {f16_accumulator: true}
  products: {activations: by_weight_type}

# No backend's. It allows only f32 arithmetic in any order, and measures an answer against its base's.
f32:
  ulps: {divide: 1, sqrt: 1, exp: 2, exp_growth: 0, log: 2, pow: 1, tanh: 2.5, erf: 2, sin_cos: 2}
  sin_cos_absolute: 0
  cancels_near_zero: false
  gelu_table: false
  attention: {f16_accumulator: false}

# Where Arm has half-precision arithmetic and no SVE, ggml's dot product of f16 rows keeps its sums in f16.
cpu-f16-sums:
  ulps: {divide: 1, sqrt: 1, exp: 2, exp_growth: 0, log: 2, pow: 1, tanh: 2.5, erf: 2, sin_cos: 2}
  sin_cos_absolute: 0
  cancels_near_zero: false
  gelu_table: true
  attention: {f16_accumulator: true}
  products: {activations: by_weight_type, f16_accumulator: f16_weights}

cpu-relaxed:
  ulps: {divide: 2.5, sqrt: 3, exp: 4, exp_growth: 2, log: 4, pow: 16, tanh: 5, erf: 16, sin_cos: 4}
  sin_cos_absolute: 0
  cancels_near_zero: true
  gelu_table: true
  attention: {f16_accumulator: true}
  products: {activations: by_weight_type}

# The limits of Vulkan's specification. sqrt is 1 / inversesqrt, pow is exp2(y * log2(x)) up to 2^20,
# and the shaders make tanh and erf from exp. It promises nothing for an angle outside [-pi, pi], which
# hardware divides by 2 pi in f32.
vulkan:
  ulps: &shader {divide: 2.5, sqrt: 4.5, exp: 3, exp_growth: 2, log: 4, pow: 96, tanh: 8, erf: 16, sin_cos: 4}
  sin_cos_absolute: 0.00048828125
  angle_reduction: &in-f32 2.4e-7
  cancels_near_zero: true
  gelu_table: false
  one_pass_variance: true
  scales_each_term: true
  attention: &half {f16_accumulator: true, f16_staging: true}
  products: {activations: q8_1, staging: [f16], f16_accumulator: always, truncates: true}
  # ggml_vk_mul_mat and ggml_vk_mul_mat_id give these to the matrix-vector shaders, which have only f32.
  # MUL_MAT has them for up to 8 tokens, but ggml 1.1 stops at 4 on some devices.
  product_paths:
    - ops: [MUL_MAT]
      when: ["n < 5", "n = 1 or bs[0]*bs[1]*nr[0]*nr[1] = 1", "type_a != f8_e4m3"]
      # A matrix past the device's maxStorageBufferRange goes to the matrix shaders. No device has less.
      most_weight_bytes: 134217728
      products: {activations: q8_1}
    - ops: [MUL_MAT_ID]
      when: ["n < 9", "type_a != bf16|f8_e4m3"]
      products: {activations: q8_1}

# Built with -use_fast_math, under which tanh is one instruction that is good to 2^-11.
cuda:
  ulps: {divide: 2, sqrt: 2, exp: 2, exp_growth: 1.2, log: 4, pow: 96, tanh: 4096, erf: 16, sin_cos: 4}
  sin_cos_absolute: 0.00048828125
  angle_reduction: *in-f32
  cancels_near_zero: true
  gelu_table: false
  one_pass_variance: true
  scales_each_term: true
  attention: *half
  scans_by_products_above: 128
  products: &tensor-cores
    {activations: q8_1, staging: [f16, tf32], f16_accumulator: always, truncates: true, one_scale_for_64: [q2_K]}
  product_paths:
    # ggml_cuda_should_use_mmvq takes these, or leaves a K type to MMQ. Both sum in f32, and MMQ holds scales in f16.
    - &integer-kernels
      ops: [MUL_MAT, MUL_MAT_ID]
      when: ["n < 9", "type_a = quantised", "type_a != f8_e4m3", "type_b = f32"]
      products:
        activations: q8_1
        staging: [f16]
        one_scale_for_64: [q2_K]
        integer_division: [iq2_xxs, iq2_xs, iq2_s, iq3_xxs]
        f16_scale_products: [q4_1, q5_1]
    # ggml_cuda_mul_mat_cublas computes in the type of float weights, as MMVF and MMF do. Only f16 is summed in f16.
    - &f32-weights
      ops: [MUL_MAT, MUL_MAT_ID]
      when: ["type_a = f32"]
      products: {staging: [tf32], truncates: true}
    - ops: [MUL_MAT, MUL_MAT_ID]
      when: ["type_a = bf16"]
      products: {staging: [tf32], truncates: true}
    # Asked for the range of bf16, it computes in bf16 what it would have in f16.
    - &bf16-hint
      ops: [MUL_MAT, MUL_MAT_ID]
      when: ["acc = bf16", "type_a = f16|iq1_m or type_b != f32"]
      products: {activations: q8_1, staging: [f16, bf16, tf32], truncates: true}

# CUDA's kernels without fast math. ROCm's library keeps OpenCL's full-profile limits.
hip:
  ulps: {divide: 2.5, sqrt: 3, exp: 3, exp_growth: 0, log: 3, pow: 16, tanh: 5, erf: 16, sin_cos: 4}
  sin_cos_absolute: 0
  cancels_near_zero: true
  gelu_table: false
  one_pass_variance: true
  scales_each_term: true
  attention: *half
  products: *tensor-cores
  product_paths: [*integer-kernels, *f32-weights, *bf16-hint]

# The kernels call sycl::native functions.
sycl:
  ulps: *shader
  sin_cos_absolute: 0.00048828125
  angle_reduction: *in-f32
  cancels_near_zero: true
  gelu_table: false
  one_pass_variance: true
  scales_each_term: true
  attention: *half
  products: {activations: q8_1}

sycl-f16:
  ulps: *shader
  sin_cos_absolute: 0.00048828125
  angle_reduction: *in-f32
  cancels_near_zero: true
  gelu_table: false
  one_pass_variance: true
  scales_each_term: true
  attention: *half
  products: {activations: q8_1, staging: [f16], f16_accumulator: always}

# Fast math, and both operands of a matrix product staged as half.
metal:
  ulps: *shader
  sin_cos_absolute: 0.0001220703125
  angle_reduction: *in-f32
  cancels_near_zero: true
  gelu_table: false
  attention: *half
  products: {staging: [f16]}

# -cl-fast-relaxed-math.
opencl:
  ulps: *shader
  sin_cos_absolute: 0.00048828125
  angle_reduction: *in-f32
  cancels_near_zero: true
  gelu_table: false
  attention: *half
  products: {staging: [f16], f16_accumulator: always}
