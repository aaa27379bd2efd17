format: 1
backend: cpu
defects:
  - id: mul-mat-sums-in-f16
    versions: "<1.0.0"
    precision: [cpu-f16-sums]
    when: ["type_a = f16", "acc = f32|bf16"]
    also: [MUL_MAT_ID]
    verdicts: [wrong]
    modelled: ignores_f32_hint
    reason: &f16_sums On Arm with half-precision arithmetic and no SVE, a product with f16 weights is summed in f16 whatever precision was asked for.
    code: [ggml_vec_dot_f16]
    witness: MUL_MAT(type_a=f16,k=256,m=4,data=large,acc=f32)

  - id: mul-mat-set-prec-sums-in-f16
    versions: "<1.0.0"
    precision: [cpu-f16-sums]
    when: ["type_a = f16", "acc = set_prec"]
    verdicts: [wrong]
    modelled: ignores_f32_hint
    reason: *f16_sums
    code: [ggml_vec_dot_f16]
    witness: MUL_MAT(type_a=f16,k=256,m=4,data=lattice,acc=set_prec)

  - id: q5-0-tail-miscompiled
    versions: "*"
    isa: [i8mm, sve]
    compiler: 12.2.0
    when: ["type_a = q5_0", "k % 64"]
    also: [MUL_MAT_ID]
    verdicts: [wrong]
    reason: &miscompiled The last of an odd number of blocks goes through plain C. GCC 12.2 turns that into `usdot`, which takes the signed codes as unsigned.
    witness: MUL_MAT(type_a=q5_0,k=32)

  - id: q5-0-keys-miscompiled
    versions: "*"
    isa: [i8mm, sve]
    compiler: 12.2.0
    when: ["type_k = q5_0", "dk % 64"]
    verdicts: [wrong]
    reason: *miscompiled
    witness: FLASH_ATTN_EXT(type_k=q5_0,type_v=q5_0,dk=32,dv=32,sinks=1)

  - id: k-quant-pairs-at-512-bits
    versions: "*"
    isa: [sve]
    device: sve512
    when: ["type_a = q4_K|q6_K", "m > 1", "n > 1"]
    verdicts: [wrong]
    reason: &too_wide The i8mm kernels of q4_K and q6_K for two rows by two columns run their 256-bit code on 512-bit vectors, and load whole vectors.
    code: [arm/quants.c, ggml_vec_dot_q4_K_q8_K, ggml_vec_dot_q6_K_q8_K]
    witness: MUL_MAT(type_a=q4_K,k=256,m=2,n=2)

  - id: k-quant-pairs-at-512-bits-in-chains
    versions: "*"
    isa: [sve]
    device: sve512
    when: ["type_a = q4_K", "m > 1", "n > 1"]
    also: [MUL_MAT+ADD+ADD, MUL_MAT+MUL_MAT+GLU, MUL_MAT+ADD+MUL_MAT+ADD+GLU]
    verdicts: [wrong]
    reason: *too_wide
    witness: MUL_MAT+ADD(type_a=q4_K,k=256,m=2,n=2)

  - id: k-quant-pairs-at-512-bits-in-graphs
    versions: "*"
    isa: [sve]
    device: sve512
    when: ["type = q4_K|q6_K"]
    verdicts: [wrong]
    message: (MUL_MAT) fails in its kernel
    reason: *too_wide
    witness: GRAPH(model=random,type=q4_K,width=256,heads=2,seed=1)
