format: 1
backend: vulkan
defects:
  - id: vulkan-argsort-half-input
    versions: "*"
    when: ["type = f16|bf16"]
    verdicts: [wrong]
    also: [ggml_argsort_top_k]
    reason: &reads_f32 The shader reads f32, and supports_op does not check the type.
    witness: ARGSORT(type=f16,ne=[5,3,2,4],data=uniform,order=asc,seed=1)

  - id: vulkan-top-k-half-input
    versions: "*"
    when: ["type = f16|bf16"]
    verdicts: [wrong]
    reason: *reads_f32
    witness: TOP_K(type=f16,ne=[5,3,2,4],data=uniform,k=3,seed=1)

  - id: vulkan-top-1-of-negative-row
    versions: "*"
    when: ["k = 1", "data != positive"]
    verdicts: [wrong]
    reason: For k = 1 the shader compares the bits of floats as integers, so of a row that is all negative it gives the least value.
    witness: TOP_K(ne=[2,1,1,1],data=negative,k=1)

  - id: vulkan-fused-router-offset
    versions: "*"
    when: ["layout_logits = offset"]
    also: [SOFT_MAX+ARGSORT+GET_ROWS, SIGMOID+ARGSORT+GET_ROWS, SOFTPLUS+SQRT+ARGSORT+GET_ROWS]
    verdicts: [abort]
    message: misalign_bytes == 0
    reason: The fused shader needs logits at the device's alignment, which neither the separate ops nor the test for fusing do.
    witness: ARGSORT+GET_ROWS+SOFT_MAX(layout_logits=off1)
