format: 1
backend: cuda
defects:
  - id: cuda-norm-in-place-strides
    versions: "*"
    when: ["inplace = 1", "layout_a = rowgap|gaps|permuted"]
    also: [NORM, L2_NORM, RMS_NORM+MUL]
    verdicts: [wrong, out_of_bounds]
    reason: The kernels of norm.cu write their result as contiguous, even when it is the view that they read.
    witness: RMS_NORM(type=f32,ne=[5,3,2,4],eps=0.1,inplace=1,layout_a=perm0321,seed=1)

  - id: cuda-group-norm-uneven-groups
    versions: "*"
    when: ["groups > 1", "groups != 2 or ne[2] % 2", "groups != 3 or ne[2] % 3", "groups != 4 or ne[2] % 4", "groups != 5 or ne[2] % 5", "groups != 8 or ne[2] % 8"]
    also: [GROUP_NORM+MUL+ADD]
    verdicts: [wrong]
    reason: group_norm_f32 gives every group the full size, so where the channels do not divide evenly the last has too small a mean, or runs into the next batch.
    # The models' channels divide evenly.
    spares_models: true
    witness: GROUP_NORM(type=f32,ne=[5,3,7,2],groups=3,eps=0.1,seed=1)

  - id: cuda-rms-norm-back-strides
    versions: "*"
    when: ["layout_x = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: ggml_cuda_op_rms_norm_back addresses the second operand as contiguous, and only the first is checked.
    witness: RMS_NORM_BACK(type=f32,type_x=f32,ne=[5,3,2,4],eps=0.1,layout_x=gap100,seed=1)

  - id: cuda-soft-max-back-strides
    versions: "*"
    when: ["layout_dy = rowgap|gaps|permuted|transposed|strided or layout_y = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong, out_of_bounds]
    reason: ggml_cuda_op_soft_max_back addresses both operands as contiguous, and nothing checks that they are.
    witness: SOFT_MAX_BACK(type=f32,type_y=f32,ne=[5,3,2,4],max_bias=0,scale=0.125,layout_dy=gap100,seed=1)

  - id: cuda-soft-max-sinks-stride
    versions: "*"
    when: ["layout_sinks = strided"]
    verdicts: [wrong]
    reason: softmax.cu reads the vector `sinks` as contiguous, and nothing checks that it is.
    witness: SOFT_MAX(type=f32,mask=f32,ne=[5,3,2,4],nr=[2,2],spare=1,scale=0.125,max_bias=8,masking=values,sinks=1,layout_sinks=perm3210+gap111,seed=1)

  - id: cuda-rms-norm-squared-is-fused
    versions: "*"
    when: ["form_w = itself", "type_ids = i64"]
    verdicts: [wrong]
    reason: ggml_cuda_can_fuse takes the norm times itself for the norm times a weight, so the weight is the node that the fusion never computes.
    witness: RMS_NORM+MUL+ROPE+SET_ROWS(mode=norm,n_dims=4,form_w=itself,type_ids=i64)

  - id: cuda-graph-squares-a-fused-node
    versions: "*"
    when: ["model = random"]
    verdicts: [wrong]
    message: A fused node is both operands of the next
    reason: As in RMS_NORM+MUL+ROPE+SET_ROWS alone, the norm times itself is fused like the norm times a weight.
    witness: GRAPH(model=random,type=bf16,route=device,drive=decode,nodes=0-15,width=44,tokens=4,heads=2,interrupt=5,seed=2587094867)
