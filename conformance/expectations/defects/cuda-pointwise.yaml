format: 1
backend: cuda
defects:
  - id: cuda-binary-in-place-element-stride
    versions: "*"
    when: ["inplace = 1", "layout_a = transposed|strided"]
    also: [SUB, MUL, DIV]
    verdicts: [wrong, out_of_bounds]
    reason: The kernels of binbcast.cu read with a stride for a row's elements, and write without one.
    witness: ADD(type=f32,type_b=f32,broadcast=0,ne=[5,3,2,4],inplace=1,layout_a=perm3210,seed=1)

  - id: cuda-add-id-fourth-dimension
    versions: "*"
    when: ["ne[3] > 1"]
    verdicts: [wrong]
    reason: The grid in add-id.cu has no fourth dimension, so only the first batch is computed.
    witness: ADD_ID(type=f32,type_b=f32,ne=[5,3,2,4],experts=5,seed=1)

  - id: cuda-clamp-strides
    versions: "<1.1.1"
    when: ["layout_a = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong, out_of_bounds]
    reason: clamp.cu addresses its operand as contiguous, and supports_op accepts any layout.
    witness: CLAMP(type=f32,ne=[5,3,2,4],min=-1.5,max=2,layout_a=gap100,seed=1)

  - id: cuda-scale-row-gaps
    versions: "<1.1.1"
    when: ["layout_a = rowgap"]
    verdicts: [wrong, out_of_bounds]
    reason: scale.cu addresses its operand as contiguous, and the constructor allows a gap after each row.
    witness: SCALE(type=f32,ne=[5,3,2,4],scale=0.3,bias=0.7,layout_a=gap100,seed=1)

  - id: cuda-soft-cap-row-gaps
    versions: "<1.1.1"
    when: ["layout_a = rowgap"]
    verdicts: [wrong]
    reason: softcap.cu, which fuses these three, addresses its operand as contiguous, and the constructor allows a gap after each row.
    witness: SCALE+TANH+SCALE(type=f32,ne=[5,3,2,4],scale=0.02,cap=0.02,layout_a=gap100,seed=1)

  - id: cuda-silu-back-second-type
    versions: "*"
    when: ["type = f32", "type_x = f16|bf16"]
    verdicts: [wrong]
    reason: ggml_cuda_op_silu_back reads the second operand in the type of the first.
    witness: SILU_BACK(type=f32,type_x=f16,ne=[5,3,2,4],seed=1)

  - id: cuda-silu-back-strides
    versions: "*"
    when: ["layout_x = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: ggml_cuda_op_silu_back addresses the second operand as contiguous, and only the first is checked.
    witness: SILU_BACK(type=f32,type_x=f32,ne=[5,3,2,4],layout_x=gap100,seed=1)
