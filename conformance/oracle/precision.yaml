# What each backend may lose. docs/precision.md gives the reasons.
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
  products: &tensor-cores {activations: q8_1, staging: [f16, tf32], f16_accumulator: always, truncates: true}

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
