# What each backend may lose. docs/precision.md gives the reasons.
cpu:
  ulps: {divide: 1, sqrt: 1, exp: 2, exp_growth: 0, log: 2, pow: 1, tanh: 2.5, erf: 2, sin_cos: 2}
  sin_cos_absolute: 0
  cancels_near_zero: false
  gelu_table: true
  attention: {f16_accumulator: true}
  products: {activations: by_weight_type}

cpu-relaxed:
  ulps: {divide: 2.5, sqrt: 3, exp: 4, exp_growth: 2, log: 4, pow: 16, tanh: 5, erf: 16, sin_cos: 4}
  sin_cos_absolute: 0
  cancels_near_zero: true
  gelu_table: true
  attention: {f16_accumulator: true}
  products: {activations: by_weight_type}
