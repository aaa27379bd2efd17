format: 1
backend: vulkan
defects:
  - id: vulkan-argsort-half-input
    versions: "*"
    when: ["type = f16|bf16"]
    verdicts: [wrong]
    reason: &reads_f32 The shader reads f32, and supports_op does not check the type.
    witness: ARGSORT(type=f16,ne=[5,3,2,4],data=uniform,order=asc,seed=1)

  - id: vulkan-top-k-half-input
    versions: "*"
    when: ["type = f16|bf16"]
    verdicts: [wrong]
    reason: *reads_f32
    witness: TOP_K(type=f16,ne=[5,3,2,4],data=uniform,k=3,seed=1)
