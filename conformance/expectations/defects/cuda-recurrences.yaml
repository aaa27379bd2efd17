format: 1
backend: cuda
defects:
  - id: cuda-linear-attention-half-inputs
    versions: "*"
    when: ["type = f16|bf16"]
    also: [RWKV_WKV7, GATED_LINEAR_ATTN]
    verdicts: [wrong]
    reason: wkv.cu and gla.cu read every operand as f32, and check the type of the state alone.
    witness: RWKV_WKV6(type=f16,sizes=model,head_size=128,heads_tokens_sequences=[3,2,2],memory=short,seed=1)

  - id: cuda-gated-delta-net-head-size
    versions: "*"
    when: ["head_size != 16|32|64|128"]
    also: [GATED_DELTA_NET+CPY]
    verdicts: [abort]
    message: fatal error
    reason: gated_delta_net.cu has kernels for four head sizes, and supports_op accepts any.
    witness: GATED_DELTA_NET(sizes=any,gates=per_head,head_size=5,heads_tokens_sequences=[2,3,2],nr=[2,1],snapshots=2,memory=short,threads=1,seed=1)
