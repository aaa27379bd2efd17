format: 1
backend: cpu
defects:
  - id: attention-ignores-f32-hint
    versions: "<1.0.0"
    when: ["type_v = f16", "prec = f32"]
    verdicts: [wrong]
    modelled: ignores_f32_hint
    reason: With an f16 V, the weighted sum is kept in f16 although F32 was asked for. The mean of 4,096 ones comes out as 0.5.
    witness: FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=4096,queries=2,dk=32,dv=32,prec=f32,data=flat)

  - id: attention-sinks-stride-ignored
    versions: "*"
    when: ["layout_sinks = strided"]
    verdicts: [wrong]
    reason: The vector `sinks` is read as contiguous, and nothing checks that it is.
    witness: FLASH_ATTN_EXT(group=2,sinks=1,layout_sinks=perm1023+gap100)

  - id: soft-max-sinks-stride-ignored
    versions: "*"
    when: ["layout_sinks = strided"]
    verdicts: [wrong]
    reason: The vector `sinks` is read as contiguous, and nothing checks that it is.
    witness: SOFT_MAX(ne=[1,1,2,1],sinks=1,layout_sinks=perm1023+gap100)

  - id: rope-positions-stride-ignored
    versions: "*"
    when: ["layout_pos = strided"]
    verdicts: [wrong]
    reason: The vector `pos` is read as contiguous, and nothing checks that it is.
    witness: ROPE(heads_tokens_batches=[1,2,1],layout_pos=perm1023+gap100)

  - id: rope-factors-stride-ignored
    versions: "*"
    when: ["layout_factors = strided"]
    verdicts: [wrong]
    reason: The vector `factors` is read as contiguous, and nothing checks that it is.
    witness: ROPE(n_dims=4,factors=1,layout_factors=perm1023+gap100)

  - id: rope-back-positions-stride-ignored
    versions: "*"
    when: ["layout_pos = strided"]
    verdicts: [wrong]
    reason: The vector `pos` is read as contiguous, and nothing checks that it is.
    witness: ROPE_BACK(heads_tokens_batches=[1,2,1],layout_pos=perm1023+gap100)

  - id: rope-back-factors-stride-ignored
    versions: "*"
    when: ["layout_factors = strided"]
    verdicts: [wrong]
    reason: The vector `factors` is read as contiguous, and nothing checks that it is.
    witness: ROPE_BACK(n_dims=4,factors=1,layout_factors=perm1023+gap100)

  - id: attention-sums-logits-in-f16
    versions: "<1.0.0"
    precision: [cpu-f16-sums]
    when: ["type_k = f16", "prec = f32"]
    verdicts: [wrong]
    modelled: ignores_f32_hint
    reason: On Arm with half-precision arithmetic, the product of a query and an f16 key is summed in f16 although F32 was asked for.
    code: [ggml_vec_dot_f16]
    witness: FLASH_ATTN_EXT(type_k=f16,dk=32,prec=f32,sinks=1,data=pilot)
