format: 1
backend: vulkan
defects:
  - id: vulkan-sgd-gradient-type
    versions: "*"
    when: ["type = f32", "type_grad = f16|bf16"]
    verdicts: [wrong]
    reason: The shader reads the gradient as f32, and nothing checks its type.
    witness: OPT_STEP_SGD(type=f32,type_grad=f16,ne=[1,1,1,1],data=uniform,rate=1,decay=0)

  - id: vulkan-sgd-gradient-strides
    versions: "*"
    when: ["layout_grad = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: &unchecked_operand The shader addresses this operand as contiguous, and supports_op looks only at the first.
    witness: OPT_STEP_SGD(type=f32,type_grad=f32,ne=[1,1,1,2],data=uniform,rate=1,decay=0,layout_grad=gap100)

  - id: vulkan-silu-back-strides
    versions: "*"
    when: ["layout_x = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: *unchecked_operand
    witness: SILU_BACK(type=f32,type_x=f32,ne=[1,1,1,2],data=uniform,layout_x=gap100)

  - id: vulkan-silu-squared-is-fused
    versions: "*"
    when: ["form_b = itself"]
    verdicts: [wrong]
    reason: &reads_the_fused_node f(x) * f(x) is fused like f(x) * b, so b is the node that the fusion never computes.
    witness: SILU+MUL(type=f32,form_b=itself)

  - id: vulkan-gelu-squared-is-fused
    versions: "*"
    when: ["form_b = itself"]
    verdicts: [wrong]
    reason: *reads_the_fused_node
    witness: GELU+MUL(type=f32,form_b=itself)

  - id: vulkan-sigmoid-squared-is-fused
    versions: "*"
    when: ["form_b = itself"]
    verdicts: [wrong]
    reason: *reads_the_fused_node
    witness: SIGMOID+MUL(type=f32,form_b=itself)

  - id: vulkan-softplus-squared-is-fused
    versions: "*"
    when: ["form_b = itself"]
    verdicts: [wrong]
    reason: *reads_the_fused_node
    witness: SOFTPLUS+MUL(type=f32,form_b=itself)

  - id: vulkan-add-id-fourth-dimension
    versions: "*"
    when: ["ne[3] > 1"]
    verdicts: [wrong]
    reason: Only the first batch is computed. The CPU computes them all.
    witness: ADD_ID(ne=[1,1,1,2])

  - id: vulkan-round-adds-a-half
    versions: "*"
    verdicts: [wrong]
    modelled: adds_a_half
    reason: The shader adds a half and cuts, and that sum itself rounds. An odd number above 2^23 moves by one.
    witness: ROUND(ne=[2,2,3,3],data=wide,seed=3)
