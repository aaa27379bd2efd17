format: 1
backend: cpu
defects:
  - id: mul-mat-repack-four-dimensions
    versions: "*"
    when: ["buffer = CPU_REPACK", "nr[1] > 1"]
    verdicts: [abort]
    message: "ne13 == 1"
    reason: supports_op accepts activations with a fourth dimension beside repacked weights, and the kernel asserts that they have none.
    witness: MUL_MAT(type_a=q4_0,k=32,m=8,nr=[1,2],buffer=CPU_REPACK)

  - id: mul-mat-repack-row-stride
    versions: "*"
    when: ["buffer = CPU_REPACK", "n > 3", "layout_b = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: Beside repacked weights, activations are quantised four rows at a time as if those rows were contiguous.
    witness: MUL_MAT(type_a=q4_0,k=32,m=8,n=4,buffer=CPU_REPACK,layout_b=gap100)

  - id: mul-mat-hadamard-element-stride
    versions: "*"
    when: ["hint = hadamard", "layout_b = transposed|strided"]
    verdicts: [wrong]
    reason: The Hadamard kernel reads each row of activations as if it were contiguous, and does not check that it is.
    witness: MUL_MAT(k=2,m=2,n=2,hint=hadamard,layout_b=perm1023)

  - id: mul-mat-tiled-plane-stride
    versions: "*"
    isa: &avx
      [sandybridge, ivybridge, piledriver, haswell, alderlake, skylakex, cannonlake, cascadelake, icelake,
       cooperlake, zen4, sapphirerapids]
    when: ["type_b = q8_K", "n > 7", "layout_b = gaps|permuted"]
    verdicts: [wrong, crash]
    reason: With activations that are already Q8_K, the tiled kernel finds each row by the row stride alone, and ignores the strides of the batch dimensions.
    witness: MUL_MAT(type_a=q4_K,type_b=q8_K,n=8,nr=[2,1],layout_b=gap010)

  - id: mul-mat-id-tiled-plane-stride
    versions: "*"
    isa: *avx
    when: ["type_b = q8_K", "n > 7", "layout_b = gaps|permuted"]
    verdicts: [wrong, crash]
    reason: With activations that are already Q8_K, the tiled kernel finds each token by the row stride alone, and ignores the stride between tokens.
    witness: MUL_MAT_ID(type_a=q4_K,type_b=q8_K,n=8,layout_b=gap010)

  - id: mul-mat-no-dot-product
    versions: "*"
    when: ["type_a = f64|i8|i16|i32|i64|q8_1|q8_K"]
    verdicts: [crash]
    reason: supports_op accepts weights of a type that has no dot product, and the kernel calls a null pointer.
    witness: MUL_MAT(type_a=q8_K)

  - id: mul-mat-id-no-dot-product
    versions: "*"
    when: ["type_a = f64|i8|i16|i32|i64|q8_1|q8_K"]
    verdicts: [crash]
    reason: supports_op accepts weights of a type that has no dot product, and the kernel calls a null pointer.
    witness: MUL_MAT_ID(type_a=q8_K)

  - id: mul-mat-ignores-source-hint
    versions: "*"
    when: ["src = f32|bf16|f16"]
    verdicts: [wrong]
    modelled: ignores_src_hint
    reason: ggml_prec_set_src forbids converting activations below a rank, and the CPU converts them to suit the weights whatever it says.
    witness: MUL_MAT(type_a=q4_0,m=4,src=f32)

  - id: mul-mat-id-ignores-source-hint
    versions: "*"
    when: ["src = f32|bf16|f16"]
    verdicts: [wrong]
    modelled: ignores_src_hint
    reason: ggml_prec_set_src forbids converting activations below a rank, and the CPU converts them to suit the weights whatever it says.
    witness: MUL_MAT_ID(type_a=q4_0,m=4,src=f32)

  - id: im2col-row-stride
    versions: "*"
    when: ["is_2d = 1", "in[1] > 1", "layout_b = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: The kernel takes the rows of each plane of the input to be contiguous, and does not check that they are.
    witness: IM2COL(in=[1,2],layout_b=gap100)

  - id: conv-2d-row-stride
    versions: "*"
    when: ["in[1] > 1", "layout_b = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: Its IM2COL takes the rows of each plane of the input to be contiguous.
    witness: ggml_conv_2d(in=[1,2],layout_b=gap100)

  - id: conv-2d-sk-p0-row-stride
    versions: "*"
    when: ["in[1] > 1", "layout_b = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: Its IM2COL takes the rows of each plane of the input to be contiguous.
    witness: ggml_conv_2d_sk_p0(in=[1,2],layout_b=gap100)

  - id: conv-2d-s1-ph-row-stride
    versions: "*"
    when: ["in[1] > 1", "layout_b = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: Its IM2COL takes the rows of each plane of the input to be contiguous.
    witness: ggml_conv_2d_s1_ph(in=[1,2],layout_b=gap100)

  - id: im2col-back-strides
    versions: "*"
    when: ["layout_a = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: The kernel reads the gradient as if it were contiguous, and does not check that it is.
    witness: IM2COL_BACK(in=[1,2],layout_a=gap100)

  - id: conv-2d-f16-input
    versions: "*"
    when: ["type_b = f16"]
    verdicts: [wrong, out_of_bounds, crash]
    reason: An f16 input gives an f16 output, and the kernel reads and writes both as f32, past their ends.
    witness: CONV_2D(type_a=f16,type_b=f16)

  - id: conv-3d-f16-input
    versions: "*"
    when: ["type_b = f16"]
    verdicts: [wrong, crash]
    reason: The kernel reads an f16 input as f32, and does not check its type.
    witness: CONV_3D(type_a=f16,type_b=f16)

  - id: conv-2d-dw-f16-input
    versions: "*"
    when: ["type_b = f16"]
    verdicts: [wrong, out_of_bounds, crash, nondeterministic]
    reason: An f16 input gives an f16 output, and the kernel reads and writes both as f32, past their ends.
    witness: CONV_2D_DW(type_a=f16,type_b=f16)

  - id: conv-2d-dw-kernel-strides
    versions: "*"
    when: ["layout_a = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: The filter is read as if it were packed in the input's order, whatever its strides.
    witness: CONV_2D_DW(in=[1,2],kernel=[1,2],layout_a=gap100)

  - id: conv-2d-dw-cwhn-input-strides
    versions: "*"
    when: ["order = cwhn", "layout_b = rowgap|gaps"]
    verdicts: [wrong]
    reason: Any input with its channels innermost is read as if it had no gaps.
    witness: CONV_2D_DW(in=[2,1],order=cwhn,layout_b=gap100)

  - id: conv-2d-dw-cwhn-one-column
    versions: "*"
    when: ["order = cwhn", "in[0] = 1", "in[1] > 1", "ic > 1"]
    verdicts: [abort]
    message: non-contiguous memory layout
    reason: A packed input with its channels innermost is not recognised when it is one pixel wide, since two of its strides are then equal.
    witness: CONV_2D_DW(in=[1,2],ic=2,order=cwhn)

  - id: conv-2d-dw-cwhn-one-pixel
    versions: "*"
    when: ["order = cwhn", "in[0] = 1", "in[1] = 1", "ic > 1", "kernel[0] > 1 or kernel[1] > 1"]
    verdicts: [wrong]
    reason: An input of one pixel counts as contiguous, so the kernel reads a filter with its channels innermost in the other order.
    witness: CONV_2D_DW(ic=2,kernel=[3,3],pad=[1,1],order=cwhn)

  - id: conv-transpose-2d-kernel-row-stride
    versions: "*"
    when: ["kernel[1] > 1", "layout_a = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: The rows of each plane of the filter are taken to be contiguous, and nothing checks that they are.
    witness: CONV_TRANSPOSE_2D(kernel=[1,2],layout_a=gap100)

  - id: ssm-conv-kernel-row-stride
    versions: "*"
    when: ["ic > 1", "layout_a = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: Each thread finds its first row of the filter by the row stride, and the rest as if they were contiguous.
    witness: SSM_CONV(ic=2,layout_a=gap100)
