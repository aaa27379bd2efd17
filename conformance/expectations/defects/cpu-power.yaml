format: 1
backend: cpu
defects:
  - id: iq1-s-negates-by-the-top-bit
    versions: "*"
    isa: [power9]
    when: ["type_a = iq1_s"]
    also: [MUL_MAT_ID]
    verdicts: [wrong]
    reason: &top_bit The kernel negates 16-bit sums of the activations by flipping their top bit, as if they were floats.
    code: [powerpc/quants.c, ggml_vec_dot_iq1_s_q8_K]
    witness: MUL_MAT(type_a=iq1_s,k=256,seed=1)

  - id: iq1-s-keys-negate-by-the-top-bit
    versions: "*"
    isa: [power9]
    when: ["type_k = iq1_s"]
    verdicts: [wrong]
    reason: *top_bit
    code: [powerpc/quants.c, ggml_vec_dot_iq1_s_q8_K]
    witness: FLASH_ATTN_EXT(type_k=iq1_s,type_v=iq1_s,dk=256,dv=256,sinks=1)
