format: 1
backend: cpu
defects:
  - id: cont-counts-elements-as-blocks
    versions: "*"
    when: ["type = quantised", "reshape != none", "layout_a = rowgap|gaps|permuted"]
    verdicts: [crash, out_of_bounds]
    reason: When the shape changes, a row's size is taken as its elements times the size of a block, so the copy runs far past the output.
    code: [ggml_compute_forward_dup_bytes]
    witness: CONT(type=q8_0,ne=[32,1,1,2],reshape=rotate,layout_a=gap001)

  - id: cpy-counts-elements-as-blocks
    versions: "*"
    when: ["type = quantised", "type_dst = quantised", "reshape != none or ne_dst[0] > 0", "layout_a = rowgap|gaps|permuted"]
    verdicts: [crash, out_of_bounds]
    reason: When the shape changes, a row's size is taken as its elements times the size of a block, so the copy runs far past the output.
    code: [ggml_compute_forward_dup_bytes]
    witness: CPY(type=q8_0,type_dst=q8_0,ne=[32,1,1,2],reshape=rotate,layout_a=gap001)

  - id: cpy-half-to-i32-has-no-converter
    versions: "*"
    when: ["type = f16|bf16", "type_dst = i32"]
    verdicts: [crash, wrong]
    reason: The pair is sent down the path for quantised types, which calls a conversion that i32 lacks.
    witness: CPY(type=f16,type_dst=i32)

  - id: cpy-q8-has-no-decoder
    versions: "*"
    when: ["type = q8_1|q8_K", "type_dst = f32"]
    verdicts: [crash]
    message: null pointer
    reason: supports_op accepts the two activation types, which have no decoder, and the kernel calls the missing function.
    witness: CPY(type=q8_1,type_dst=f32)

  - id: get-rows-ignores-element-stride
    versions: "*"
    when: ["layout_a = transposed|strided"]
    verdicts: [wrong, crash]
    reason: Rows are read as contiguous, and neither supports_op nor an assert checks that they are.
    witness: GET_ROWS(type=f32,ne=[2,2,1,1],rows=1,layout_a=perm1023)

  - id: get-rows-q8-has-no-decoder
    versions: "*"
    when: ["type = q8_1"]
    verdicts: [crash]
    message: null pointer
    reason: The kernel takes q8_1, which has no decoder, and calls the missing function.
    witness: GET_ROWS(type=q8_1)

  - id: set-rows-scratch-for-one-thread
    versions: "<1.0.0"
    when: ["type_src = f16", "type != f16", "threads > 1"]
    verdicts: [crash]
    message: scratch memory
    reason: Scratch memory is planned for one thread, and every thread converts a row in its own part of it.
    witness: SET_ROWS(type=f32,type_src=f16,ne=[256,2,1,1],threads=2)

  - id: fast-math-f16-overflow
    versions: "*"
    precision: [cpu-relaxed]
    every_op: true
    verdicts: [wrong]
    modelled: f16_overflow
    reason: Fast math folds the two factors by which the conversion to f16 overflows, so any op stores a value past its range as garbage and not as infinity.
    code: [ggml_compute_fp32_to_fp16]
    witness: CPY(type=f32,type_dst=f16,data=wide)

  - id: nvfp4-scale-saturates
    versions: "*"
    every_op: true
    verdicts: [wrong]
    modelled: nvfp4_top_scales
    reason: In any op that writes NVFP4, a scale from 248 upwards becomes 448, although E4M3 has the values in between.
    witness: CPY(type=f16,type_dst=nvfp4,ne=[64,1,1,1],data=wide,seed=3)
