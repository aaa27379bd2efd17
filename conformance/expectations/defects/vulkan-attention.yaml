format: 1
backend: vulkan
defects:
  - id: vulkan-attention-query-stride
    versions: "*"
    when: ["layout_q = rowgap|gaps"]
    verdicts: [wrong]
    reason: &vectors_of_four Rows are read four values at a time, and a stride that is not a multiple of four is rounded down.
    witness: FLASH_ATTN_EXT(dk=64,dv=64,batches=2,layout_q=gap100)

  - id: vulkan-attention-key-stride
    versions: "*"
    when: ["type_k = f16|bf16", "layout_k = rowgap|gaps"]
    verdicts: [wrong]
    reason: *vectors_of_four
    witness: FLASH_ATTN_EXT(type_k=f16,type_v=f16,dk=64,dv=64,batches=2,layout_k=gap100)

  - id: vulkan-attention-value-stride
    versions: "*"
    when: ["type_v = f16|bf16", "layout_v = rowgap|gaps"]
    verdicts: [wrong]
    reason: *vectors_of_four
    witness: FLASH_ATTN_EXT(type_k=f16,type_v=f16,dk=64,dv=64,batches=2,layout_v=gap100)

  - id: vulkan-attention-f32-key-stride
    versions: "*"
    when: ["type_k = f32", "layout_k = rowgap|gaps"]
    verdicts: [wrong, hang]
    reason: &blocks_of_four An f32 row is read in blocks of four, and ggml_vk_flash_attn rounds its stride down to whole blocks. With coopmat2 a block must also be aligned, and a GPU that faults on it never answers.
    witness: FLASH_ATTN_EXT(dk=64,dv=64,batches=2,layout_k=gap100)

  - id: vulkan-attention-f32-value-stride
    versions: "*"
    when: ["type_v = f32", "layout_v = rowgap|gaps"]
    verdicts: [wrong, hang]
    reason: *blocks_of_four
    witness: FLASH_ATTN_EXT(dk=64,dv=64,batches=2,layout_v=gap100)

  - id: vulkan-attention-sinks-stride
    versions: "*"
    when: ["layout_sinks = strided"]
    verdicts: [wrong]
    reason: The vector `sinks` is read as contiguous, and nothing checks that it is.
    witness: FLASH_ATTN_EXT(dk=64,dv=64,group=2,sinks=1,layout_sinks=perm1230+gap001)
