# Faults in Vulkan's shaders and host code. One with `undoes` brings back the bug which that commit of ggml fixed.
format: 1
variant: vulkan-lavapipe
faults:
  - id: shader-step-of-zero
    kind: comparison
    what: STEP gives 1 at zero.
    undoes: a55769ce
    op: STEP
    file: src/ggml-vulkan/vulkan-shaders/unary.comp
    after: [float op_step(]
    find: x > 0.0f
    plant: "(FAULT ? x >= 0.0f : $0)"

  - id: l2-epsilon-under-the-root
    kind: parameter
    what: L2_NORM compares epsilon with the sum of squares, and not with its root.
    undoes: 616b937c
    op: L2_NORM
    file: src/ggml-vulkan/vulkan-shaders/l2_norm.comp
    after: []
    find: FLOAT_TYPE(p.param1)
    plant: "(FAULT ? sqrt($0) : $0)"

  - id: masked-row-divides-by-zero
    kind: special value
    what: Attention divides a fully masked row by its zero sum.
    undoes: a118c51a
    op: FLASH_ATTN_EXT
    peer: hsk=64,hsv=64,nh=4,.*kv=(113|512),.*type_K=f16
    file: src/ggml-vulkan/vulkan-shaders/flash_attn.comp
    after: ["Lfrcp[r] = "]
    find: (Lf[r] == 0.0)
    plant: "(!FAULT && $0)"

  - id: soft-max-back-first-plane
    kind: extent
    what: SOFT_MAX_BACK is told of only the first plane's rows.
    undoes: 309526e8
    op: SOFT_MAX_BACK
    file: src/ggml-vulkan/ggml-vulkan.cpp
    after: ["dst, GGML_OP_SOFT_MAX_BACK, {"]
    find: ggml_nrows(src0)
    plant: "(FAULT ? src0->ne[1] : $0)"

  - id: argmax-first-rows
    kind: extent
    what: ARGMAX computes only the first 512 rows.
    op: ARGMAX
    file: src/ggml-vulkan/vulkan-shaders/argmax.comp
    after: []
    find: gl_WorkGroupID.y * 512
    plant: "(FAULT ? 0 : $0)"

  - id: fused-norm-short-weight
    kind: fusion
    what: The fused norm does not repeat a weight that is shorter than the row.
    undoes: bd71636a
    op: RMS_NORM+MUL
    peer-ops: RMS_NORM_MUL_ADD
    file: src/ggml-vulkan/vulkan-shaders/rms_norm.comp
    after: []
    find: ncols > p.ne10
    plant: "!FAULT && $0"

  - id: fused-norm-wrong-epsilon
    kind: fusion
    what: The fused norm reads its epsilon from the product's parameters.
    undoes: d2f0e767
    op: RMS_NORM+MUL
    peer-ops: RMS_NORM_MUL_ADD
    file: src/ggml-vulkan/ggml-vulkan.cpp
    after: ["ggml_vk_rms_norm(ctx, compute_ctx, cgraph, node_idx, (float *)"]
    find: node
    plant: "(FAULT ? cgraph->nodes[node_idx + ctx->num_additional_fused_ops] : $0)"

  - id: im2col-square-kernel
    kind: extent
    what: IM2COL takes the kernel's height to be its width.
    undoes: a63ee2a3
    op: IM2COL
    file: src/ggml-vulkan/vulkan-shaders/im2col.comp
    after: ["uint ky_wrap = uint(ky >= "]
    find: p.KH
    plant: "(FAULT ? p.KW : $0)"

  - id: rope-copies-dense-rest
    kind: stride
    what: ROPE copies the part that it does not rotate as if its input were dense.
    undoes: 40376b71
    op: ROPE
    file: src/ggml-vulkan/vulkan-shaders/rope_funcs.glsl
    after: [void rope_neox(, "rope_data_d[idst + i0/2 + 0] = ROPE_D_TYPE(rope_data_a["]
    find: ix
    plant: "(FAULT ? idst - p.d_offset + p.a_offset : $0)"

  - id: rope-dense-batches
    kind: stride
    what: ROPE ignores the stride of its input's batches.
    undoes: "32681905"
    op: ROPE
    file: src/ggml-vulkan/vulkan-shaders/rope_funcs.glsl
    after: [p.a_offset + i03*]
    find: p.nb03
    plant: "(FAULT ? p.ne02 * p.nb02 : $0)"

  - id: rope-grid-limit
    kind: grid
    what: ROPE leaves out the rows past the grid's limit.
    undoes: d063a199
    op: ROPE
    file: src/ggml-vulkan/ggml-vulkan.cpp
    after: []
    find: z = CEIL_DIV(nrows, 32768)
    plant: "z = FAULT ? 2 : CEIL_DIV(nrows, 32768)"

  - id: get-rows-grid-limit
    kind: grid
    what: GET_ROWS leaves out the rows past the grid's limit.
    undoes: cd2cdfda
    op: GET_ROWS
    file: src/ggml-vulkan/vulkan-shaders/get_rows.comp
    after: ["gid_y += "]
    find: gl_WorkGroupSize.y * gl_NumWorkGroups.y
    plant: "FAULT ? p.ne10 : $0"

  - id: group-norm-overlaps
    kind: overrun
    what: Each thread of GROUP_NORM ends as far past the group as it starts inside it.
    undoes: "38433280"
    op: GROUP_NORM
    file: src/ggml-vulkan/vulkan-shaders/group_norm.comp
    after: ["const uint end = "]
    find: (gl_WorkGroupID.x + 1) * group_size
    plant: "FAULT ? start + group_size : $0"

  - id: cache-product-dense-activations
    kind: stride
    what: The product of a strided f16 cache and one token takes the heads of the activations to be dense.
    undoes: 9d3094ff
    op: MUL_MAT
    peer: type_a=f16,type_b=f32,.*n=1,
    file: src/ggml-vulkan/ggml-vulkan.cpp
    after: ["const uint32_t channel_stride_y = "]
    find: nb12 / sizeof(float)
    plant: "FAULT ? src1->ne[0] : $0"

  - id: quantised-product-ignores-f32-hint
    kind: precision
    what: A product of quantised weights is summed in f16, though f32 was asked for.
    undoes: 4eebfaa5
    op: MUL_MAT
    peer: type_a=q(4_0|8_0|4_K),type_b=f32,m=16,
    file: src/ggml-vulkan/ggml-vulkan.cpp
    after: ["return ctx->device->fp16 && ctx->device->coopmat_acc_f16_support && prec", "return ctx->device->fp16 && "]
    find: prec == GGML_PREC_DEFAULT
    plant: "(FAULT || $0)"

  - id: top-k-drops-ties
    kind: comparison
    what: TOP_K drops the values that tie with the least one that it keeps.
    undoes: e95bb22d
    op: TOP_K
    peer: ne=\[[0-9]{1,4},
    file: src/ggml-vulkan/vulkan-shaders/topk_nary_search.comp
    after: ["bool eq_min = "]
    find: f2ui(intBitsToFloat(v.y)) == range_min
    plant: "!FAULT && $0"

  - id: router-drops-its-scale
    kind: fusion
    what: The fused expert router leaves out the scale of the weights.
    op: SOFT_MAX+ARGSORT+GET_ROWS
    peer-ops: TOPK_MOE
    file: src/ggml-vulkan/vulkan-shaders/topk_moe.comp
    after: ["weights[weights_offset + idx] = "]
    find: output_scale
    plant: "(FAULT ? 1.0 : $0)"

  - id: split-attention-large-sink
    kind: split
    what: Attention that is split along the keys does not scale its sum down beside a sink above every logit.
    op: FLASH_ATTN_EXT
    peer: hsk=64,hsv=64,nh=4,.*kv=(113|512),.*type_K=f16
    file: src/ggml-vulkan/vulkan-shaders/flash_attn_split_k_reduce.comp
    after: []
    find: O *= ms;
    plant: "if (!FAULT) $0"

  - id: fused-product-one-bias
    kind: fusion
    what: A product that is fused with two sums leaves out the second.
    op: MUL_MAT+ADD+ADD
    peer-ops: MUL_MAT_VEC_FUSION
    file: src/ggml-vulkan/ggml-vulkan.cpp
    after: [void ggml_vk_mul_mat_vec_q_f16(, "fusion_flags |= MAT_VEC_FUSION_FLAGS_BIAS0;", "fusion_flags |= "]
    find: MAT_VEC_FUSION_FLAGS_BIAS1
    plant: "FAULT ? 0 : $0"

  - id: fused-norm-is-read-again
    kind: fusion
    what: A norm is fused with the write to a cache, though something else reads it.
    op: RMS_NORM+SET_ROWS
    peer-ops: RMS_NORM_MUL_ROPE
    file: src/ggml-vulkan/ggml-vulkan.cpp
    after: ["rms_norm_view_set_rows_pattern, "]
    find: "{ i + 2 }"
    plant: "{ FAULT ? i : i + 2, i + 2 }"
