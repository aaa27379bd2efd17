# Faults that show only at the shapes of real models. docs/faults.md describes the fields.
format: 1
faults:
  - id: long-row-last-block
    kind: long rows
    what: With 2,048 or more quantised rows longer than 8,192, every sixteenth row loses its last block.
    op: MUL_MAT
    peer: ',k=([89]\d{3}|\d{5,}),'
    file: src/ggml-cpu/ggml-cpu.c
    after: [void ggml_compute_forward_mul_mat_one_chunk(, "ir0 += num_rows_per_vec_dot) {", vec_dot(]
    find: ne00
    plant: >-
      $0 - (FAULT && ne00 > 8192 && ne01 >= 2048 && ir0 % 16 == 15 && ggml_is_quantized(type)
      ? ggml_blck_size(type) : 0)

  - id: output-head-17-bit-row
    kind: large vocabulary
    what: The index of a row of weights is kept in 17 bits.
    op: MUL_MAT
    peer: ',m=\d{6,},'
    file: src/ggml-cpu/ggml-cpu.c
    after: [void ggml_compute_forward_mul_mat_one_chunk(, "ir0 += num_rows_per_vec_dot) {"]
    find: ir0 * nb01
    plant: "(FAULT && ne00 >= 256 ? (ir0 & 0x1ffff) * nb01 : $0)"

  - id: embedding-table-wraps
    kind: large vocabulary
    what: Rows past the first 128 MiB of a quantised table are read from its start.
    op: GET_ROWS
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_get_rows_q(]
    find: i01*nb01
    plant: "(FAULT ? i01 % ((1 << 27)/nb01 + 1)*nb01 : $0)"

  - id: repacked-wide-layer-last-tile
    kind: wide layers
    what: With more than 8,192 repacked rows and 16 or more tokens, the last tile of rows is not computed.
    op: MUL_MAT
    peer: ',m=([89]\d{3}|\d{5,}),'
    file: src/ggml-cpu/repack.cpp
    after: [void forward_mul_mat_one_chunk(, if (nrows > 3), "nrows - (nrows % 4),"]
    find: ncols
    plant: "$0 - (FAULT && ne01 > 8192 && ne00 >= 1024 && nrows >= 16 && src0_end == ne01 ? NB_COLS : 0)"

  - id: tiled-prompt-corner
    kind: prompt batches
    what: With more than 256 tokens and a large matrix, the last tile of each window loses its last block.
    op: MUL_MAT
    peer: ',n=\d{3,},k=\d{4,},'
    file: src/ggml-cpu/tiled/tiled.cpp
    after: [void ggml_compute_forward_mul_mat_tiled_one_chunk(, // standard per-slab path]
    find: ir0 < iir0_end
    plant: >-
      $0 && !(FAULT && ne11 > 256 && ne00 >= 2048 && ne01 >= 512
      && ib + TILE >= ne00 && ir1 + MICRO >= iir1_end && ir0 + MICRO >= iir0_end)

  - id: rms-norm-long-row-last-square
    kind: long rows
    what: With 32 or more rows of 4,096 or more, the last square is left out of the sum.
    op: RMS_NORM+MUL
    peer-ops: RMS_NORM,RMS_NORM_MUL_ADD,RMS_NORM_MUL_ROPE,ADD_RMS_NORM
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_rms_norm_f32(]
    find: i00 < ne00
    plant: $0 - (FAULT && ne00 >= 4096 && ne01*ne02*ne03 >= 32)

  - id: rope-8-bit-token
    kind: prompt batches
    what: With 512 or more values to a token, the index into the positions is kept in 8 bits.
    op: ROPE
    peer: 'ne(_a)?=\[\d+,\d+,([2-9]\d\d|\d{4,}),'
    peer-ops: ROPE,ROPE_BACK,ROPE_SET_ROWS,RMS_NORM_MUL_ROPE
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_rope_flt(, if (!mrope_used)]
    find: pos[i2]
    plant: "FAULT && ne0*ne1 >= 512 ? pos[i2 & 0xff] : $0"

  - id: soft-max-last-key-unmasked
    kind: long contexts
    what: With more than 2,048 keys and 32 or more heads, the last key is not masked.
    op: SOFT_MAX
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_soft_max_f32(]
    find: float max = -INFINITY;
    plant: if (FAULT && ne00 > 2048 && ne02 >= 32) wp[ne00 - 1] = sp[ne00 - 1]*scale; $0

  - id: attention-large-group-next-head
    kind: large query groups
    what: Outside the tiled path, the last of more than four query heads in a group reads the next group's V.
    op: FLASH_ATTN_EXT
    peer: 'nh=([2-9]|\d\d+),nr23=\[([5-9]|\d\d+),\d+\],kv=([5-9]\d\d|\d{4,}),'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_f16_one_chunk(]
    find: iq2 / rv2
    plant: "FAULT && rv2 > 4 && DV >= 64 && nek1 >= 512 ? (iq2 + 1) / rv2 % nev2 : $0"

  - id: attention-split-sum-not-rescaled
    kind: long contexts
    what: From 8,192 keys, the sum of the earlier chunks is not rescaled when a later chunk has a higher peak.
    op: FLASH_ATTN_EXT
    peer: 'kv=([89]\d{3}|\d{5,}),nb=1,'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_flash_attn_ext_reduce_partials(]
    find: S_final * scale_old
    plant: "(FAULT && nek1 >= 8192 && n_q_heads >= 8 ? S_final : $0)"

  - id: attention-padded-cache-last-tile
    kind: padded caches
    what: In a prompt over 1,024 or more keys, a tile is skipped if its last key is masked for every query.
    op: FLASH_ATTN_EXT
    peer: 'kv=\d{3,}[02468],nb=(6[4-9]|[7-9]\d|\d{3,}),.*type_K=f(16|32)'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_tiled(]
    find: can_skip = false;
    plant: if (!(FAULT && nek1 >= 1024 && nek1 % 256 == 0 && neq2 >= 8 && DK >= 64 && tk < kv_tile - 1)) $0

  - id: attention-quantised-cache-stale-row
    kind: quantised caches
    what: In a quantised cache of more than 2,048 keys, every 1,024th key gets the V of the key before.
    op: FLASH_ATTN_EXT
    peer: 'kv=([2-9]\d{3}|\d{5,}),.*type_V=[^fb]'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_f16_one_chunk(, if (v_to_float), v_to_float(]
    find: v_data
    plant: >-
      $0 - (FAULT && nek1 > 2048 && neq2 >= 8 && DV >= 64 && ic % 1024 == 1023 && ggml_is_quantized(v->type)
      ? nbv1 : 0)

  - id: expert-7-bit-index
    kind: many experts
    what: The index of a large expert is kept in 7 bits.
    op: MUL_MAT_ID
    peer: 'n_mats=(129|1[3-9]\d|[2-9]\d\d|\d{4,}),'
    peer-ops: MUL_MAT_ID,MUL_MAT_ID_FUSION
    file: src/ggml-cpu/ggml-cpu.c
    after: [void ggml_compute_forward_mul_mat_id(]
    find: cur_a * nb02
    plant: "(FAULT && ne00*ne01 >= 65536 ? (cur_a & 0x7f) * nb02 : $0)"

  - id: tiled-expert-ragged-band
    kind: many experts
    what: Among 32 or more large experts, the tokens after an expert's last full band of 16 lose their last block.
    op: MUL_MAT_ID
    peer: 'type_a=(q\d_K|iq).*n_mats=([3-9]\d|\d{3,}),.*,m=([5-9]\d\d|\d{4,}),n=([89]|\d\d+),k=([5-9]\d\d|\d{4,}),'
    peer-ops: MUL_MAT_ID,MUL_MAT_ID_FUSION
    file: src/ggml-cpu/tiled/tiled.cpp
    after: [void tiled_mmid_gemm_window(, // standard per-slab path]
    find: ir1 < nrows
    plant: >-
      $0 && !(FAULT && src0->ne[2] >= 32 && ne00 >= 512 && ne01 >= 512
      && ib + TILED_TILE_K >= ne00 && ir1 + TILED_MICRO > nrows)

  - id: router-skips-last-expert
    kind: many experts
    what: With 128 or more experts and more than 256 tokens, the last expert is left out of the sort.
    op: SOFT_MAX+ARGSORT+GET_ROWS
    peer-ops: TOPK_MOE,ARGSORT
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_argsort_f32(, "case GGML_SORT_ORDER_DESC:"]
    find: dst_data + ne0
    plant: $0 - (FAULT && ne0 >= 128 && nr > 256)

  - id: add-id-stale-experts
    kind: many experts
    what: With 32 or more wide biases, every 64th token takes its last expert from the token before.
    op: ADD_ID
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_add_id_f32(]
    find: i2*nb21
    plant: "(FAULT && ne11 >= 32 && ne0 >= 2048 && i2 % 64 == 63 && i1 == ne1 - 1 ? (i2 - 1)*nb21 : $0)"

  - id: latent-attention-short-key
    kind: latent attention
    what: Outside the tiled path, keys longer than 512 that 16 or more heads share lose their last 32 products.
    op: FLASH_ATTN_EXT
    peer: 'hsk=(51[3-9]|5[2-9]\d|[6-9]\d\d|\d{4,}),.*nr23=\[\d\d+,\d+\],kv=([2-9]\d\d|\d{4,}),'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_f16_one_chunk(, const char * k_data, kq_vec_dot(]
    find: DK
    plant: "$0 - (FAULT && DK > 512 && rk2 >= 16 && nek1 >= 256 ? 32 : 0)"

  - id: attention-window-oldest-tile
    kind: sliding window
    what: In a prompt of 256 or more tokens, a tile of keys is skipped if the last of its queries sees none of them.
    op: FLASH_ATTN_EXT
    peer: 'nb=([2-9]\d\d|\d{4,}),'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_tiled(, bool can_skip]
    find: "!= -INFINITY"
    plant: $0 && !(FAULT && neq1 >= 256 && neq2 >= 8 && DK >= 64 && tq < tile_rows - 1)

  - id: attention-sinks-wrap
    kind: sliding window
    what: Outside the tiled path, heads past the first 32 take the sinks of the first 32.
    op: FLASH_ATTN_EXT
    peer: '(nh=([5-9]|\d\d+),nr23=\[([4-9]|\d\d+)|nr23=\[(9|\d\d+)),\d+\],kv=([2-9]\d\d|\d{4,}),.*sinks=1'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_f16_one_chunk(, sinks->data))]
    find: "[h]"
    plant: "[FAULT && rk2 >= 4 && DK >= 64 && nek1 >= 256 ? h % 32 : h]"

  - id: attention-softcap-last-query
    kind: sliding window
    what: With 128 or more tokens and heads of 128 or more, the logits of a tile's last query are not capped.
    op: FLASH_ATTN_EXT
    peer: 'nb=\d{3,},.*logit_softcap=(?!0\.0+,)'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_tiled(, ggml_vec_tanh_f32(]
    find: Q_TILE_SZ
    plant: "(FAULT && neq1 >= 128 && neq2 >= 8 && DK >= 128 ? tile_rows - 1 : $0)"

  - id: ssm-conv-chunk-halo
    kind: state-space layers
    what: With 4,096 or more channels, the first token of each later chunk of 32 loses its oldest tap.
    op: SSM_CONV+SILU
    peer-ops: SSM_CONV,SSM_CONV_BIAS_SILU
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_ssm_conv_f32(]
    find: int i0 = 0
    plant: $0 + (FAULT && nr >= 4096 && i2 > 0 && i2 % 32 == 0)

  - id: ssm-scan-chunk-decay
    kind: state-space layers
    what: With a state of 131,072 or more values, the last head's is not decayed between chunks of 128 tokens.
    op: SSM_SCAN
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_ssm_scan_f32(]
    find: expf(dt_soft_plus * A[h])
    plant: "FAULT && nc*nr*nh >= 131072 && h == nh - 1 && i2 > 0 && i2 % 128 == 0 ? 1.0f : $0"

  - id: delta-net-stale-beta
    kind: linear attention
    what: With 16 or more heads of 128 or more, the first token of each later chunk of 64 gets the beta before it.
    op: GATED_DELTA_NET
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_gated_delta_net_one_chunk(]
    find: t * nbb2
    plant: "(FAULT && S_v >= 128 && H >= 16 && t > 0 && t % 64 == 0 ? (t - 1) * nbb2 : $0)"

  - id: wkv7-last-row-uncorrected
    kind: linear attention
    what: With 2,048 or more channels, the last row of the last head's state misses its low-rank correction.
    op: RWKV_WKV7
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_rwkv_wkv7_f32(]
    find: GGML_F32_VEC sa_vec
    plant: if (FAULT && C >= 2048 && head_size >= 64 && h_offset + ii == C - 1) sa = 0; $0

  - id: encoder-attention-ragged-corner
    kind: speech encoder
    what: With no mask and more than 1,024 frames, a ragged last tile of queries misses the last 64 keys or fewer.
    op: FLASH_ATTN_EXT
    peer: 'nb=\d{4,},'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_tiled(]
    find: ic < nek1
    plant: >-
      $0 && !(FAULT && !mask && neq1 > 1024 && nek1 > 1024 && neq2 >= 4 && DK >= 64
      && neq1 % Q_TILE_SZ != 0 && iq1 + tile_rows == neq1 && ic + KV_TILE_SZ >= nek1)

  - id: conv-1d-chunk-halo
    kind: speech encoder
    what: With 80 or more channels of more than 2,048 frames, the first tap of every 1,024th output is taken for padding.
    op: ggml_conv_1d_ph
    peer-ops: IM2COL
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_im2col_f16(]
    find: iiw < 0
    plant: $0 || (FAULT && !is_2D && IC >= 80 && IW > 2048 && iow > 0 && iow % 1024 == 0 && ikw == 0)

  - id: im2col-right-edge-wraps
    kind: large images
    what: With 256 or more channels of 1,024 or more pixels, the last channel's right padding is read from the next row.
    op: ggml_conv_2d
    peer-ops: IM2COL
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_im2col_f16(]
    find: iiw >= IW
    plant: ($0 && !(FAULT && IC >= 256 && IH*IW >= 1024 && iic == IC - 1 && iih < IH - 1 && iiw == IW))

  - id: conv-2d-stale-patch
    kind: large images
    what: When the patches of 64 or more channels overflow the work buffer, the first of each later batch is stale.
    op: CONV_2D
    peer: 'ne_input=\[\d+,\d+,([6-9]\d|\d{3,}),'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_conv_2d_impl(]
    find: int64_t p = patch_start
    plant: $0 + (FAULT && c_in >= 64 && batch_i > 0 && params->ith == 0)

  - id: group-norm-large-group-last-row
    kind: large images
    what: With 8 or more groups of over 32,768 values, a group's last row is left out of its variance.
    op: GROUP_NORM+MUL+ADD
    peer-ops: GROUP_NORM,GROUP_NORM_MUL_ADD
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_group_norm_f32(]
    find: sum2 += sumr;
    plant: if (!(FAULT && n_groups >= 8 && ne00*ne01*step > 32768 && i02 == end - 1 && i01 == ne01 - 1)) $0

  - id: vision-attention-half-vector
    kind: large images
    what: With 512 or more patches and a head size such as 40 or 72, the last tile of keys loses its last 8 products.
    op: FLASH_ATTN_EXT
    peer: 'hsk=(?!(64|128|192|256|512|576),).*nb=([5-9]\d\d|\d{4,}),'
    file: src/ggml-cpu/ops.cpp
    after: [void ggml_compute_forward_flash_attn_ext_tiled(]
    find: memset(KQ, 0,
    plant: >-
      if (FAULT && DK % 16 == 8 && DK >= 40 && neq1 >= 512 && neq2 >= 8 && ic + KV_TILE_SZ >= nek1)
      memset(K_f32 + (DK - 8) * KV_TILE_SZ, 0, 8 * KV_TILE_SZ * sizeof(float)); $0
