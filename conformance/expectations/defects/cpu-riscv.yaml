format: 1
backend: cpu
defects:
  - id: rvv-drops-an-odd-block
    versions: "*"
    isa: [rvv]
    when: ["type_a = iq4_nl|mxfp4", "k % 64"]
    also: [MUL_MAT_ID]
    verdicts: [wrong]
    reason: &pairs The kernels take blocks in pairs and have no step for the rest, so the last of an odd number is left out.
    code: [riscv/quants.c, ggml_vec_dot_iq4_nl_q8_0_vl128, ggml_vec_dot_mxfp4_q8_0_vl128]
    witness: MUL_MAT(type_a=iq4_nl,k=32)

  - id: rvv-drops-an-odd-block-of-keys
    versions: "*"
    isa: [rvv]
    when: ["type_k = iq4_nl|mxfp4", "dk % 64"]
    verdicts: [wrong]
    reason: *pairs
    witness: FLASH_ATTN_EXT(type_k=iq4_nl,type_v=iq4_nl,dk=32,dv=32,sinks=1)
