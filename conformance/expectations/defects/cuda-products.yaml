format: 1
backend: cuda
defects:
  - id: cuda-one-token-writes-past-each-expert
    versions: "*"
    when: ["n = 1", "used > 1", "type_a = quantised", "m % 4"]
    also:
      [MUL_MAT_ID+MUL, MUL_MAT_ID+ADD_ID+MUL, MUL_MAT_ID+MUL_MAT_ID+GLU, MUL_MAT_ID+ADD_ID+MUL_MAT_ID+ADD_ID+GLU]
    verdicts: [out_of_bounds]
    reason: For short rows mul_mat_vec_q takes several at once, and checks them against stride_col_dst, which here spans all of a token's experts. So the spare rows of each expert land on the next, or past the output.
    witness: MUL_MAT_ID(type_a=q4_0,type_b=f32,k=32,m=1,n=1,experts=3,used=3,b_rows=3,routing=even,data=lattice,acc=f16,threads=1,seed=2075701795)

  - id: cuda-mmq-reads-past-a-row
    versions: "*"
    when: ["n > 8", "type_a = quantised", "k % 256", "layout_a != dense"]
    also: [MUL_MAT_ID]
    verdicts: [wrong]
    reason: MMQ loads 256 weights at a time, and trusts zero activations to cancel what follows a row. In a view that is not zeroed padding, and a scale of NaN there spoils the sum.
    witness: MUL_MAT(type_a=q8_0,type_b=f32,k=64,m=12,n=9,bs=[2,2],nr=[2,1],data=lattice,layout_a=gap100,seed=1)

  - id: cuda-mmq-activation-strides
    versions: "*"
    when: ["n > 8", "type_a = quantised", "type_b = f32", "layout_b = rowgap|gaps"]
    also: [MUL_MAT_ID]
    verdicts: [wrong]
    reason: quantize_mmq_q8_1 reads four activations at a time, and rounds a stride that is not a multiple of four down.
    # The models' strides are multiples of four.
    spares_models: true
    witness: MUL_MAT(type_a=q4_K,type_b=f32,k=512,m=12,n=9,bs=[2,2],nr=[2,1],data=lattice,layout_b=gap100,seed=1)

  - id: cuda-mul-mat-id-token-gaps
    versions: "*"
    when: ["type_a = f32|f16|bf16|iq1_m", "layout_b = gaps"]
    verdicts: [wrong]
    reason: The fallback of ggml_cuda_mul_mat_id gathers the activations as if no gap followed a token's rows.
    witness: MUL_MAT_ID(type_a=f32,type_b=f32,k=48,m=12,n=9,experts=3,used=2,b_rows=2,routing=skewed,data=lattice,layout_b=gap111,seed=1)

  - id: cuda-fused-bias-strides
    versions: "*"
    when: ["n = 1", "layout_bias = rowgap|gaps|permuted|transposed|strided", "bs[0]*bs[1]*nr[0]*nr[1] > 1 or layout_bias = strided"]
    also: [MUL_MAT+ADD+ADD]
    verdicts: [wrong]
    reason: The matrix-vector kernels address a fused bias with the output's strides, and ggml_cuda_try_fuse compares only shapes.
    witness: MUL_MAT+ADD(type_a=f32,type_b=f32,k=40,m=20,n=1,nr=[1,2],data=lattice,form_bias=same,swap_bias=1,layout_bias=gap502+off2,seed=3808655381)

  - id: cuda-product-of-unaligned-view
    versions: "*"
    when: ["layout_a = offset|rowgap|gaps or layout_b = offset|rowgap|gaps"]
    also:
      [MUL_MAT_ID, ggml_conv_1d, ggml_conv_1d_ph, ggml_conv_1d_dw, ggml_conv_1d_dw_ph, ggml_conv_2d,
       ggml_conv_2d_dw, ggml_conv_2d_s1_ph, ggml_conv_2d_sk_p0, ggml_conv_3d]
    verdicts: [abort]
    message: misaligned address
    deadly: ["type_a != quantised", "layout_a = odd or layout_b = odd"]
    reason: MMVF, MMF and quantize_mmq_q8_1 load several values at once, and cublasGemmBatchedEx needs aligned matrices. Nothing checks where every row of a view starts.
    # The rows of the models' views are aligned.
    spares_models: true
    witness: MUL_MAT(type_a=f32,type_b=f32,k=2,m=2,n=1,bs=[1,1],nr=[1,2],hint=hadamard,data=large,acc=f32,layout_a=off9,layout_b=perm0132,threads=3,seed=1450411605)

  - id: cuda-batched-blas-unaligned-bf16
    versions: "*"
    when: ["type_b = bf16", "acc = bf16", "layout_b = offset", "bs[0]*bs[1]*nr[0]*nr[1] > 1"]
    verdicts: [wrong]
    reason: With this hint ggml_cuda_mul_mat_cublas hands bf16 activations to cublasGemmBatchedEx where they lie, and that needs aligned matrices.
    witness: MUL_MAT(type_a=q4_0,type_b=bf16,k=96,m=56,n=5,bs=[3,3],nr=[1,3],data=lattice,acc=bf16,layout_b=off7,seed=1219174696)

  - id: cuda-odd-activation-stride
    versions: "*"
    when: ["type_a != quantised", "layout_b = rowgap|gaps"]
    also: [MUL_MAT_ID]
    verdicts: [abort]
    message: stride_col_y % 2 == 0
    reason: ggml_cuda_should_use_mmvf and ggml_cuda_should_use_mmf check the strides of the weights, and the kernels need even strides of the activations too.
    witness: MUL_MAT(type_a=f16,type_b=f32,k=22,m=16,n=1,bs=[1,1],nr=[1,2],data=lattice,acc=f16,layout_b=gap700,threads=1,seed=2980558229)

  - id: cuda-mmf-weight-stride
    versions: "*"
    when: ["type_a = f16|bf16", "layout_a = rowgap|gaps"]
    also: [MUL_MAT]
    verdicts: [abort]
    message: stride_row % 2 == 0
    reason: MMF needs an even stride in pairs of weights, and ggml_cuda_should_use_mmf asks for an even stride in weights.
    # The models' strides are multiples of four.
    spares_models: true
    witness: MUL_MAT_ID(type_a=bf16,type_b=f32,k=128,m=64,n=32,experts=3,used=3,b_rows=1,routing=skewed,data=lattice,layout_a=gap600,layout_ids=gap521,threads=1,seed=944263275)

  - id: cuda-mul-mat-id-ids-stride
    versions: "*"
    when: ["layout_ids = transposed|strided"]
    also:
      [MUL_MAT_ID+MUL, MUL_MAT_ID+ADD_ID+MUL, MUL_MAT_ID+MUL_MAT_ID+GLU, MUL_MAT_ID+ADD_ID+MUL_MAT_ID+ADD_ID+GLU]
    verdicts: [abort]
    message: ids->nb[0] == ggml_type_size
    reason: Only the fallback of ggml_cuda_mul_mat_id takes a stride between a token's ids, and supports_op does not look at the ids.
    witness: MUL_MAT_ID(type_a=q4_0,type_b=f32,k=64,m=12,n=9,experts=3,used=2,b_rows=2,routing=skewed,data=lattice,layout_ids=perm3210,threads=1,seed=1)

  - id: cuda-mul-mat-id-tokens-in-shared-memory
    versions: "<1.1.1"
    when: ["n > 12288"]
    verdicts: [abort]
    message: nbytes_shared <= smpbo
    reason: mmid.cu keeps four bytes of shared memory for each token, and supports_op does not limit them.
    witness: MUL_MAT_ID(type_a=q4_0,type_b=f32,k=32,m=2,n=65539,experts=3,used=1,b_rows=1,routing=even,data=pilot,threads=2,seed=0)

  - id: cuda-mmq-source-hint
    versions: "*"
    when: ["type_a = quantised", "src = f32|bf16|f16"]
    also: [MUL_MAT_ID]
    verdicts: [abort]
    message: prec == GGML_PREC_Q8
    reason: MMQ asserts that the hint allows 8-bit activations, and ggml_cuda_should_use_mmq does not read the hint.
    witness: MUL_MAT(type_a=iq4_nl,type_b=f32,k=192,m=48,n=9,bs=[1,1],nr=[1,1],data=one_hot,src=f16,threads=1,seed=1154184295)

  - id: cuda-mul-mat-ignores-source-hint
    versions: "*"
    when: ["src = f32|bf16|f16"]
    also: [MUL_MAT_ID]
    verdicts: [wrong]
    modelled: ignores_src_hint
    reason: ggml_prec_set_src forbids converting activations below a rank, and only MMQ reads it. The matrix-vector kernels quantise them all the same, and cuBLAS gets them in the type of the weights.
    witness: MUL_MAT(type_a=iq2_xxs,type_b=f32,k=512,m=1,n=4,bs=[2,2],nr=[1,1],data=pilot,src=bf16,threads=6,seed=1050817857)
