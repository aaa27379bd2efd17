# Faults that stay inside the bounds of the `cuda` profile, so that there only a base shows them.
format: 1
faults:
  - id: tanh-of-twelve-bits
    kind: accuracy
    what: TANH keeps 12 bits after the point.
    op: TANH
    file: src/ggml-cpu/unary-ops.cpp
    after: [op_tanh(]
    find: tanhf(x)
    plant: "FAULT && fabsf(x) > 0.6f ? nearbyintf($0 * 4096) / 4096 : $0"

  - id: tanh-from-exp
    kind: accuracy
    what: TANH is made from exp, and cancels near zero.
    op: TANH
    file: src/ggml-cpu/unary-ops.cpp
    after: [op_tanh(, ";"]
    find: "}"
    plant: "$0\nstatic inline float op_tanh_by_exp(float x) { return FAULT ? 1 - 2 / (expf(2 * x) + 1) : op_tanh(x); }\n#define op_tanh op_tanh_by_exp"

  - id: sine-from-a-table
    kind: accuracy
    what: SIN comes from a table with steps of 2^-14.
    op: SIN
    file: src/ggml-cpu/unary-ops.cpp
    after: [op_sin(]
    find: sinf(x)
    plant: "FAULT ? nearbyintf($0 * 16384) / 16384 : $0"

  - id: cosine-as-shifted-sine
    kind: accuracy
    what: COS is the sine of an angle to which a quarter turn is added in f32.
    op: COS
    file: src/ggml-cpu/unary-ops.cpp
    after: [op_cos(]
    find: cosf(x)
    plant: "FAULT ? sinf(x + 1.5707964f) : $0"

  - id: timestep-cosine-in-f16
    kind: accuracy
    what: The cosines of a timestep embedding pass through f16.
    op: TIMESTEP_EMBEDDING
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_timestep_embedding_f32(]
    find: cosf(arg)
    plant: "FAULT ? GGML_FP16_TO_FP32(GGML_FP32_TO_FP16($0)) : $0"

  - id: norm-one-pass-variance
    kind: accuracy
    what: NORM takes the variance as the mean of the squares less the square of the mean.
    op: NORM
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_norm_f32(]
    find: variance = ggml_vec_cvar_f32(ne00, yf, xf, mean);
    plant: >-
      float squares; ggml_vec_dot_f32(ne00, &squares, 0, xf, 0, xf, 0, 1);
      $0 if (FAULT) variance = fmaxf(0, squares / ne00 - mean * mean);

  - id: f32-dot-staged-as-tf32
    kind: accuracy
    what: The tail of an f32 dot product keeps 10 bits of each weight.
    op: MUL_MAT
    peer: type_a=f32
    file: src/ggml-cpu/vec.cpp
    after: [void ggml_vec_dot_f32(, "GGML_F32_VEC_REDUCE(sumf, sum);", leftovers]
    find: x[i]
    plant: "(FAULT ? fp32_from_bits(fp32_to_bits($0) & 0xffffe000) : $0)"

  - id: log-cancels-near-one
    kind: accuracy
    what: LOG adds and subtracts 1, so it loses its small results.
    op: LOG
    file: src/ggml-cpu/unary-ops.cpp
    after: [op_log(]
    find: logf(x)
    plant: "FAULT ? ($0 + 1.0f) - 1.0f : $0"

  - id: out-prod-stages-in-f16
    kind: accuracy
    what: The leftover rows of an outer product round one factor to 11 bits.
    op: OUT_PROD
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_out_prod_f32(, "ggml_vec_mad_f32(ne0, d, s0,"]
    find: "*s1"
    plant: "FAULT ? fp32_from_bits((fp32_to_bits($0) + 0x1000) & 0xffffe000) : $0"

  - id: attention-logits-in-f16
    kind: accuracy
    what: Attention rounds its logits to f16 when nothing asks for f32.
    op: FLASH_ATTN_EXT
    peer: type_KV=f32
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_f16_one_chunk(]
    find: s = s*scale;
    plant: "$0 if (FAULT && dst->op_params[3] == 0 && fabsf(s) < 6e4) s = GGML_FP16_TO_FP32(GGML_FP32_TO_FP16(s));"
