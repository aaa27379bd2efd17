format: 1
backend: vulkan
defects:
  - id: vulkan-group-norm-uneven-groups
    versions: "*"
    when: ["groups > 1", "groups != 2 or ne[2] % 2", "groups != 3 or ne[2] % 3", "groups != 4 or ne[2] % 4", "groups != 5 or ne[2] % 5", "groups != 8 or ne[2] % 8"]
    verdicts: [wrong, out_of_bounds]
    reason: Every group is given the full size, so where the channels do not divide evenly the last runs into the next batch, or past the end.
    witness: GROUP_NORM(type=f32,ne=[5,3,7,2],groups=3)

  - id: vulkan-group-norm-chain-uneven-groups
    versions: "*"
    when: ["groups > 1", "groups != 2 or ne[2] % 2", "groups != 3 or ne[2] % 3", "groups != 4 or ne[2] % 4", "groups != 5 or ne[2] % 5", "groups != 8 or ne[2] % 8"]
    verdicts: [wrong, out_of_bounds]
    reason: Every group is given the full size, as in GROUP_NORM alone.
    # The models' channels divide evenly.
    spares_models: true
    witness: GROUP_NORM+MUL+ADD(type=f32,ne=[5,3,7,2],groups=3,eps=0.1,data=uniform,form_w=same,form_b=same,seed=1)

  - id: vulkan-rms-norm-back-strides
    versions: "*"
    when: ["layout_x = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: &unchecked_operand The shader addresses this operand as contiguous, and supports_op looks only at the first.
    witness: RMS_NORM_BACK(type=f32,type_x=f32,ne=[5,3,2,4],data=uniform,eps=0.1,layout_x=gap100,seed=1)

  - id: vulkan-soft-max-sinks-stride
    versions: "*"
    when: ["layout_sinks = strided"]
    verdicts: [wrong]
    reason: The vector `sinks` is read as contiguous, and nothing checks that it is.
    witness: SOFT_MAX(type=f32,mask=f32,ne=[5,3,2,4],nr=[2,2],spare=1,scale=0.125,max_bias=8,masking=values,sinks=1,data=uniform,layout_sinks=perm3210+gap111,seed=1)

  - id: vulkan-rms-norm-element-stride
    versions: "*"
    when: ["layout_a = transposed|strided"]
    also:
      [RMS_NORM+MUL, RMS_NORM+MUL+ADD, RMS_NORM+MUL+ADD+MUL, RMS_NORM+ADD, RMS_NORM+SCALE, RMS_NORM+SET_ROWS,
       RMS_NORM+MUL+ROPE, RMS_NORM+MUL+ROPE+SET_ROWS]
    verdicts: [wrong]
    reason: The shader has no stride for a row's elements, and supports_op accepts any layout.
    witness: RMS_NORM(ne=[2,2,1,1],layout_a=perm1023)

  - id: vulkan-rms-norm-in-place-strides
    versions: "*"
    when: ["inplace = 1", "layout_a = rowgap|gaps|permuted|transposed|strided"]
    also: [RMS_NORM+MUL]
    verdicts: [wrong, out_of_bounds]
    reason: The result is written as contiguous, even when it is the view that was read.
    witness: RMS_NORM(ne=[2,2,1,1],inplace=1,layout_a=gap100)

  - id: vulkan-norm-in-place-extra-rows
    versions: "<1.1.1"
    when: ["inplace = 1", "layout_a = permuted|transposed|strided"]
    also: [L2_NORM]
    verdicts: [wrong, out_of_bounds]
    reason: More than 512 rows are dispatched as a multiple of 512, and the shader does not check its row. In a permuted view the extra rows lie inside the tensor's memory.
    witness: NORM(ne=[1,1,2,257],inplace=1,layout_a=perm0132+gap001)

  - id: vulkan-rms-norm-squared-is-fused
    versions: "*"
    when: ["form_w = itself"]
    verdicts: [wrong]
    reason: The norm times itself is fused like the norm times a weight, so the weight is the node that the fusion never computes.
    witness: RMS_NORM+MUL+ROPE+SET_ROWS(n_dims=4,form_w=itself)
