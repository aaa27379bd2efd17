format: 1
backend: vulkan
defects:
  - id: vulkan-attention-query-stride
    versions: "*"
    when: ["layout_q = rowgap|gaps"]
    verdicts: [wrong]
    reason: &vectors_of_four Rows are read four values at a time, and a stride that is not a multiple of four is rounded down.
    witness: FLASH_ATTN_EXT(dk=64,dv=64,group=2,layout_q=gap100)

  - id: vulkan-attention-key-stride
    versions: "*"
    when: ["type_k != quantised", "layout_k = rowgap|gaps"]
    verdicts: [wrong]
    reason: *vectors_of_four
    witness: FLASH_ATTN_EXT(dk=64,dv=64,batches=2,layout_k=gap100)

  - id: vulkan-attention-value-stride
    versions: "*"
    when: ["type_v != quantised", "layout_v = rowgap|gaps"]
    verdicts: [wrong]
    reason: *vectors_of_four
    witness: FLASH_ATTN_EXT(dk=64,dv=64,batches=2,layout_v=gap100)

  - id: vulkan-attention-sinks-stride
    versions: "*"
    when: ["layout_sinks = strided"]
    verdicts: [wrong]
    reason: The vector `sinks` is read as contiguous, and nothing checks that it is.
    witness: FLASH_ATTN_EXT(dk=64,dv=64,group=2,sinks=1,layout_sinks=perm1230+gap001)
