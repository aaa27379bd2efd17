format: 1
backend: vulkan
defects:
  - id: vulkan-gated-delta-net-key-strides
    versions: "*"
    when: ["layout_q = rowgap|gaps|permuted or layout_k = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: &strides_of_q The shader addresses k with the strides of q.
    witness: GATED_DELTA_NET(sizes=model,head_size=32,heads_tokens_sequences=[1,1,2],layout_k=gap100)

  - id: vulkan-gated-delta-net-cpy-key-strides
    versions: "*"
    when: ["layout_q = rowgap|gaps|permuted or layout_k = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: *strides_of_q
    witness: GATED_DELTA_NET+CPY(sizes=model,head_size=32,heads_tokens_sequences=[1,1,2],layout_k=gap100)
