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
      [native, sandybridge, ivybridge, piledriver, haswell, alderlake, skylakex, cannonlake, cascadelake, icelake,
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
