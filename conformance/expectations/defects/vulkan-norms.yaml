format: 1
backend: vulkan
defects:
  - id: vulkan-group-norm-uneven-groups
    versions: "*"
    when: ["groups > 1", "groups != 2 or ne[2] != 2|4|6|8|10|12|14|16", "groups != 3 or ne[2] != 3|6|9|12|15|18|21|24", "groups != 4 or ne[2] != 4|8|12|16|20|24|28|32", "groups != 5 or ne[2] != 5|10|15|20|25|30|35|40", "groups != 8 or ne[2] != 8|16|24|32|40|48|56|64"]
    verdicts: [wrong, out_of_bounds]
    reason: Every group is given the full size, so where the channels do not divide evenly the last runs into the next batch, or past the end.
    witness: GROUP_NORM(type=f32,ne=[5,3,7,2],groups=3)

  - id: vulkan-group-norm-chain-uneven-groups
    versions: "*"
    when: ["groups > 1", "groups != 2 or ne[2] != 2|4|6|8|10|12|14|16", "groups != 3 or ne[2] != 3|6|9|12|15|18|21|24", "groups != 4 or ne[2] != 4|8|12|16|20|24|28|32", "groups != 5 or ne[2] != 5|10|15|20|25|30|35|40", "groups != 8 or ne[2] != 8|16|24|32|40|48|56|64"]
    verdicts: [wrong, out_of_bounds]
    reason: Every group is given the full size, as in GROUP_NORM alone.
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
