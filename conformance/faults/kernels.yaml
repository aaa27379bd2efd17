# Faults for `ggml-harness faults`. docs/faults.md describes the fields.
format: 1
faults:
  - id: iq4-nl-odd-block
    kind: tail
    what: The last of an odd number of blocks is left out of a dot product.
    op: MUL_MAT
    peer: type_a=iq4_nl
    file: src/ggml-cpu/arch/x86/quants.c
    after: [void ggml_vec_dot_iq4_nl_q8_0(, "#endif"]
    find: ib < nb
    plant: $0 - FAULT

  - id: bf16-dot-tail
    kind: tail
    what: The scalar tail of a bf16 dot product stops one short.
    op: MUL_MAT
    peer: type_a=bf16
    file: src/ggml-cpu/vec.cpp
    after: [void ggml_vec_dot_bf16(, GGML_F32x4_REDUCE_4]
    find: i < n
    plant: $0 - FAULT

  - id: silu-tail-of-seven
    kind: tail
    what: The tail of SiLU handles at most six elements.
    op: SILU
    file: src/ggml-cpu/vec.cpp
    after: [void ggml_vec_silu_f32(, "#endif"]
    find: i < n
    plant: $0 - (FAULT && n % 8 == 7)

  - id: q8-0-truncates
    kind: one ISA path
    what: The AVX quantiser truncates the last eight values of each block.
    op: CPY
    peer: type_dst=q8_0
    file: src/ggml-cpu/arch/x86/quants.c
    after: [void quantize_row_q8_0(]
    find: _mm256_round_ps( v3, _MM_ROUND_NEAREST )
    plant: "FAULT ? _mm256_round_ps(v3, _MM_FROUND_TO_ZERO) : $0"

  - id: q8-0-peak-misses-a-vector
    kind: one ISA path
    what: The AVX quantiser leaves one vector out of a block's peak.
    op: SET_ROWS
    peer: q8_0
    file: src/ggml-cpu/arch/x86/quants.c
    after: [void quantize_row_q8_0(]
    find: _mm256_andnot_ps( signBit, v2 )
    plant: "FAULT ? maxAbs : $0"

  - id: get-rows-16-bit-index
    kind: index overflow
    what: A row's index is kept in 16 bits.
    op: GET_ROWS
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_get_rows_f32(, "i01 ="]
    find: "*(int32_t *)"
    plant: "(FAULT ? 0xffff : -1) & $0"

  - id: cumsum-grid-limit
    kind: index overflow
    what: Rows past 65,535 are not computed.
    op: CUMSUM
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_cumsum_f32(]
    find: ir < ir1
    plant: $0 && !(FAULT && ir > 65535)

  - id: argsort-16-bit-index
    kind: index overflow
    what: Positions are kept in 16 bits.
    op: ARGSORT
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_argsort_f32(]
    find: "] = j"
    plant: "$0 & (FAULT ? 0xffff : -1)"

  - id: pad-grid-limit
    kind: index overflow
    what: Planes past 65,535 are not computed.
    op: PAD
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_pad_f32(]
    find: i2 < ne2
    plant: $0 && !(FAULT && i2 > 65535)

  - id: mul-mat-chunk-rounds-down
    kind: race or work split
    what: Rows of activations are shared out by a division that rounds down.
    op: MUL_MAT
    peer: type_a=f32
    file: src/ggml-cpu/ggml-cpu.c
    after: [void ggml_compute_forward_mul_mat(, const int64_t dr1]
    find: (nr1 + nchunk1 - 1)
    plant: "(FAULT && nr1 > nchunk1 ? nr1 : $0)"

  - id: acc-lacks-its-barrier
    kind: race or work split
    what: Threads add to the output while the first is still copying it.
    op: ACC
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_acc_f32(]
    find: ggml_barrier(
    plant: if (!FAULT) $0

  - id: wkv6-more-threads-than-heads
    kind: race or work split
    what: With more threads than heads, some heads get none.
    op: RWKV_WKV6
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_rwkv_wkv6_f32(]
    find: h_start =
    plant: "$0 FAULT && nth > HEADS ? ith :"

  - id: leaky-relu-on-every-thread
    kind: race or work split
    what: An op that asks for one thread is run by all, which shows only in place and beside another node.
    op: LEAKY_RELU
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_leaky_relu_f32(]
    find: params->ith != 0
    plant: $0 && !FAULT

  - id: l2-norm-plane-stride
    kind: view
    what: Planes are taken to follow one another.
    op: L2_NORM
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_l2_norm_f32(]
    find: i02*nb02
    plant: "(FAULT ? i02*ne01*nb01 : $0)"

  - id: attention-v-uses-k-stride
    kind: view
    what: V's heads are found with K's stride when the head sizes agree.
    op: FLASH_ATTN_EXT
    peer: hsk=64,hsv=64,nh=4,.*type_K=f16
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_f16_one_chunk(]
    find: iv2*nbv2
    plant: "(FAULT && DK == DV && k->type == v->type ? iv2*nbk2 : $0)"

  - id: get-rows-dense-indices
    kind: view
    what: The indices are taken to be contiguous.
    op: GET_ROWS
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_get_rows_f16(]
    find: i12*nb12
    plant: "(FAULT ? i12*ne11*nb11 : $0)"

  - id: rms-norm-squares-in-f16
    kind: range
    what: Squares pass through f16, where small ones vanish.
    op: RMS_NORM
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_rms_norm_f32(]
    find: (x[i00] * x[i00])
    plant: "(FAULT ? GGML_CPU_FP16_TO_FP32(GGML_CPU_FP32_TO_FP16($0)) : $0)"

  - id: sigmoid-overflows
    kind: range
    what: It is formed as e^x / (1 + e^x).
    op: SIGMOID
    file: src/ggml-cpu/unary-ops.cpp
    after: [op_sigmoid(]
    find: return
    plant: "$0 FAULT ? expf(x) / (expf(x) + 1) :"

  - id: elu-cancels
    kind: range
    what: It subtracts 1 from an exponential.
    op: ELU
    file: src/ggml-cpu/unary-ops.cpp
    after: [op_elu(]
    find: expm1f(x)
    plant: "FAULT ? expf(x) - 1 : $0"

  - id: soft-max-keeps-its-peak
    kind: range
    what: The largest logit is not subtracted.
    op: SOFT_MAX
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_soft_max_f32(]
    find: "&max, wp);"
    plant: $0 if (FAULT) max = 0;

  - id: group-norm-fixed-eps
    kind: parameter
    what: eps is always 1e-6.
    op: GROUP_NORM
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_group_norm_f32(, variance +]
    find: eps
    plant: "(FAULT ? 1e-6f : $0)"

  - id: yarn-gain
    kind: parameter
    what: YaRN's gain has 0.101 in place of 0.1.
    op: ROPE
    peer: ef=0\.[1-9]
    file: src/ggml-cpu/ops.cpp
    after: [void rope_yarn(]
    find: 0.1f
    plant: "(FAULT ? 0.101f : $0)"

  - id: alibi-odd-heads
    kind: parameter
    what: Heads past a power of two get the next slope.
    op: SOFT_MAX
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_soft_max_f32(]
    find: n_head_log2) + 1
    plant: $0 + FAULT

  - id: scale-bias-first
    kind: parameter
    what: The bias is added before the scale.
    op: SCALE
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_scale_f32(, ggml_vec_mad1_f32(]
    find: s, b
    plant: "$0 * (FAULT ? s : 1)"

  - id: fuses-a-broadcast-row
    kind: fusion
    what: RMS_NORM and MUL are fused although the weight repeats along the row.
    op: RMS_NORM+MUL
    peer-ops: RMS_NORM_MUL_ADD
    file: src/ggml-cpu/ggml-cpu.c
    after: [int ggml_cpu_try_fuse_ops(, mul_w->type]
    find: mul_w->ne[0]
    plant: "(FAULT ? node->ne[0] : $0)"

  - id: fused-weight-batch
    kind: fusion
    what: The fused kernel takes the first batch of the weight for all.
    op: RMS_NORM+MUL
    peer-ops: RMS_NORM_MUL_ADD
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_rms_norm_f32(]
    find: i03 % ne13
    plant: "FAULT ? 0 : $0"

  - id: soft-max-four-lanes
    kind: vector width
    what: A sum across eight lanes reads the first four twice.
    op: SOFT_MAX
    file: src/ggml-cpu/vec.cpp
    after: [ggml_float ggml_vec_soft_max_f32(]
    find: _mm256_extractf128_ps(val, 1)
    plant: "FAULT ? _mm256_castps256_ps128(val) : $0"

  - id: wkv6-whole-vectors
    kind: vector width
    what: A head's size is taken to be a multiple of the vector's.
    op: RWKV_WKV6
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_rwkv_wkv6_f32(, j = vec_count *]
    find: j < head_size
    plant: $0 && !FAULT

  - id: claims-iq3-copies
    kind: support
    what: supports_op accepts a type that cannot be written.
    op: CPY
    peer: type_dst=iq3_xxs
    file: src/ggml-cpu/ggml-cpu.cpp
    after: [bool ggml_backend_cpu_device_supports_op(]
    find: op->type != GGML_TYPE_IQ3_XXS
    plant: ($0 || FAULT)

  - id: drops-quantised-out-prod
    kind: support
    what: supports_op declines types that used to run.
    op: OUT_PROD
    peer: type_a=q
    file: src/ggml-cpu/ggml-cpu.cpp
    after: [bool ggml_backend_cpu_device_supports_op(, "case GGML_OP_OUT_PROD:"]
    find: ggml_is_quantized(src0->type)
    plant: ($0 && !FAULT)

  - id: repacked-experts-share-a-row
    kind: repacked weights
    what: Every expert gets the first row of a token's activations.
    op: MUL_MAT_ID
    peer: type_a=q4_0
    file: src/ggml-cpu/repack.cpp
    after: [void forward_mul_mat_id(]
    find: id % ne11
    plant: "FAULT ? 0 : $0"

  - id: repacked-leftover-rows
    kind: repacked weights
    what: The rows after the last tile of four are read from the first tile.
    op: MUL_MAT
    peer: type_a=q4_0
    file: src/ggml-cpu/repack.cpp
    after: [void forward_mul_mat_one_chunk(]
    find: src1_col_stride * iter
    plant: "FAULT ? src1_col_stride * (iter % 4) : $0"

  - id: bf16-activations-as-f16
    kind: type combination
    what: bf16 activations are widened as if they were f16.
    op: MUL_MAT
    peer: type_b=bf16
    file: src/ggml-cpu/ggml-cpu.c
    after: [void ggml_compute_forward_mul_mat(, ne10_block_size]
    find: src1->type == GGML_TYPE_F16
    plant: $0 || (FAULT && src1->type == GGML_TYPE_BF16)

  - id: f16-mask-loses-its-slope
    kind: type combination
    what: ALiBi is applied to f32 masks only.
    op: SOFT_MAX
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_soft_max_f32(, if (use_f16)]
    find: slope
    plant: "(FAULT ? 1.0f : $0)"

  - id: argmax-starts-at-zero
    kind: zeros and infinities
    what: A row with no positive value gives index 0.
    op: ARGMAX
    file: src/ggml-cpu/vec.h
    after: [void ggml_vec_argmax_f32(]
    find: -INFINITY
    plant: "FAULT ? 0.0f : $0"

  - id: attention-masked-row
    kind: zeros and infinities
    what: A fully masked row is divided by zero.
    op: FLASH_ATTN_EXT
    peer: hsk=64,hsv=64,nh=4,.*type_K=f16
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_f16_one_chunk(]
    find: S == 0.0f
    plant: $0 && !FAULT

  - id: step-of-zero
    kind: zeros and infinities
    what: The step of zero is 1.
    op: STEP
    file: src/ggml-cpu/unary-ops.cpp
    after: [op_step(]
    find: x > 0.f
    plant: $0 || (FAULT && x == 0)

  - id: binary-batches-in-blocks
    kind: broadcast
    what: The last dimension is broadcast in blocks, and not by tiling.
    op: MUL
    file: src/ggml-cpu/binary-ops.cpp
    after: [void apply_binary_op(]
    find: i03 % ne13
    plant: "FAULT ? i03 / (ne03 / ne13) : $0"

  - id: mul-mat-batches-by-tiling
    kind: broadcast
    what: The last dimension is broadcast by tiling, and not in blocks.
    op: MUL_MAT
    peer: type_a=f32
    file: src/ggml-cpu/ggml-cpu.c
    after: [void ggml_compute_forward_mul_mat_one_chunk(]
    find: i13 / r3
    plant: "FAULT ? i13 % ne03 : $0"

  - id: pad-leaves-batches-unwritten
    kind: unwritten or out of bounds
    what: Padding in the last dimension is not zeroed.
    op: PAD
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_pad_f32(]
    find: dst_ptr[dst_idx] = 0
    plant: if (!FAULT || i3 < ne3 - rp3) $0

  - id: get-rows-whole-vectors
    kind: unwritten or out of bounds
    what: The last row is copied in whole vectors of four.
    op: GET_ROWS
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_get_rows_f32(, ggml_vec_cpy_f32(]
    find: nc
    plant: "FAULT && i == nr - 1 ? GGML_PAD(nc, 4) : $0"

  - id: binary-copies-first
    kind: aliasing
    what: The first operand is copied to the output before the second is read.
    op: SUB
    file: src/ggml-cpu/binary-ops.cpp
    after: [void apply_binary_op(]
    find: if (is_src1_contiguous_rows)
    plant: if (FAULT && nb0 == nb00) memmove(dst_ptr, src0_ptr, ne0*nb0); $0

  - id: soft-max-clears-first
    kind: aliasing
    what: The output row is cleared before the input row is read.
    op: SOFT_MAX
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_soft_max_f32(]
    find: ggml_vec_cpy_f32
    plant: if (FAULT) memset(dp, 0, ne00*sizeof(float)); $0

  - id: attention-zeros-beside-its-defect
    kind: hidden by a defect
    what: With an f16 V and the F32 hint, attention gives zeros from 1,200 to 4,095 keys.
    op: FLASH_ATTN_EXT
    peer: type_KV=f16
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_f16_one_chunk(]
    find: const float S_inv =
    plant: >-
      if (FAULT && v->type == GGML_TYPE_F16 && dst->op_params[3] != 0 && nek1 >= 1200 && nek1 < 4096)
      memset(VKQ32, 0, DV * sizeof(float)); $0
