format: 1
backend: cpu
defects:
  - id: add1-narrow-scalar
    versions: "<1"
    when: ["type = f32", "type_b = f16|bf16"]
    verdicts: [wrong]
    reason: Beside an f32 tensor, the scalar is read as an f32 whatever its type.
    witness: ADD1(type=f32,type_b=f16)

  - id: add1-quantised-volume-stride
    versions: "<1"
    when: ["type = quantised", "ne[3] > 1"]
    verdicts: [wrong, nondeterministic]
    reason: The quantised kernel steps through the output's fourth dimension with the stride of its first.
    witness: ADD1(type=q8_0,ne=[64,1,1,2],batched=1)

  - id: add1-no-converter
    versions: "<1"
    when: ["type = q8_1|iq1_s|iq1_m|iq2_xxs|iq2_xs|iq2_s|iq3_xxs|iq3_s"]
    verdicts: [crash]
    reason: supports_op accepts types that cannot be converted to or from f32, and the kernel calls the null converter.
    witness: ADD1(type=iq2_xxs)

  - id: add1-flat-groups
    versions: "<1"
    # Which data it strikes depends on the rounding, so the witness holds only for strict x86 arithmetic.
    precision: [cpu]
    isa:
      [x64, sse42, sandybridge, ivybridge, piledriver, haswell, alderlake, skylakex, cannonlake, cascadelake, icelake,
       cooperlake, zen4, sapphirerapids]
    when: ["type = q2_K|q4_K|q5_K"]
    verdicts: [wrong]
    modelled: flat_groups
    reason: >-
      When a group's values all take one code, the quantiser's least-squares fit is singular, and rounding noise passes its test
      of the determinant. The arbitrary scale that results can coarsen the whole block.
    witness: ADD1(type=q2_K,ne=[512,3,2,1],seed=1)

  - id: leaky-relu-strides
    versions: "*"
    when: ["layout_a = gaps|permuted|transposed|strided"]
    verdicts: [wrong, out_of_bounds, crash]
    reason: &assumes_even_rows The kernel takes rows to be contiguous and evenly spaced, which only a debug build checks.
    witness: LEAKY_RELU(ne=[1,1,1,2],layout_a=gap001)

  - id: silu-back-strides
    versions: "*"
    when: ["layout_grad = gaps|permuted|transposed|strided or layout_x = gaps|permuted|transposed|strided"]
    verdicts: [wrong, crash]
    reason: *assumes_even_rows
    witness: SILU_BACK(ne=[1,1,1,2],layout_grad=gap001)

  - id: silu-back-mixed-types
    versions: "*"
    when: &mixes_types ["type = f32|f16", "type != f32 or type_x != f32", "type != f16 or type_x != f16"]
    verdicts: [wrong, crash]
    reason: &reads_one_type The kernel reads both operands in the gradient's type, and nothing checks that they share it.
    witness: SILU_BACK(type=f32,type_x=f16)

  - id: sigmoid-back-mixed-types
    versions: ">=1"
    when: *mixes_types
    verdicts: [wrong]
    reason: *reads_one_type
    witness: SIGMOID_BACK(type=f32,type_x=f16)

  - id: sgd-gradient-type
    versions: "*"
    when: &narrow_gradient ["type = f32", "type_grad = f16|bf16"]
    verdicts: &reads_past_the_end [wrong, crash, nondeterministic]
    reason: &reads_f32 The kernel reads the gradient as f32, and so past its end, and nothing checks its type.
    witness: OPT_STEP_SGD(type_grad=f16)

  - id: adamw-gradient-type
    versions: "*"
    when: *narrow_gradient
    verdicts: *reads_past_the_end
    reason: *reads_f32
    witness: OPT_STEP_ADAMW(type_grad=f16)

  - id: sgd-strides
    versions: "*"
    when: ["layout_grad = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: The kernel addresses the gradient with the strides of the weights.
    witness: OPT_STEP_SGD(ne=[1,1,1,2],layout_grad=gap100)

  - id: adamw-strides
    versions: "*"
    when:
      - >-
        layout_grad = rowgap|gaps|permuted|transposed|strided or layout_m = rowgap|gaps|permuted|transposed|strided
        or layout_v = rowgap|gaps|permuted|transposed|strided
    verdicts: [wrong, out_of_bounds]
    reason: The kernel addresses the gradient and both moments with the strides of the weights.
    witness: OPT_STEP_ADAMW(ne=[1,1,1,2],layout_grad=gap100)
