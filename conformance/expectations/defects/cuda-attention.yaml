format: 1
backend: cuda
defects:
  - id: cuda-attention-query-stride
    versions: "*"
    when: ["layout_q = gaps"]
    verdicts: [wrong]
    reason: &pairs The kernels of fattn-mma-f16.cuh read pairs of values, and round an odd stride down.
    witness: FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=7,queries=3,dk=64,dv=64,kv_heads=2,batches=2,group=2,prec=f32,scale=0.125,mask=per_batch,masking=values,sinks=1,data=pilot,layout_q=gap111,seed=1)

  - id: cuda-attention-key-stride
    versions: "*"
    when: ["type_k = f16", "layout_k = gaps"]
    verdicts: [wrong]
    reason: *pairs
    witness: FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=7,queries=3,dk=64,dv=64,kv_heads=2,batches=2,group=2,prec=f32,scale=0.125,mask=per_batch,masking=values,sinks=1,data=pilot,layout_k=gap111,seed=1)

  - id: cuda-attention-value-stride
    versions: "*"
    when: ["type_v = f16", "layout_v = gaps"]
    verdicts: [wrong]
    reason: *pairs
    witness: FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=7,queries=3,dk=64,dv=64,kv_heads=2,batches=2,group=2,prec=f32,scale=0.125,mask=per_batch,masking=values,sinks=1,data=pilot,layout_v=gap111,seed=1)

  - id: cuda-attention-unaligned-view
    versions: "*"
    when: ["layout_q = offset|rowgap or layout_k = offset|rowgap or layout_v = offset|rowgap"]
    verdicts: [abort]
    message: misaligned address
    deadly: ["layout_q = odd"]
    reason: The kernels load several values of Q, K and V at once, and nothing checks where the rows of a view start.
    witness: FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=7,queries=3,dk=64,dv=64,kv_heads=2,batches=2,group=2,prec=f32,scale=0.125,mask=per_batch,masking=values,sinks=1,data=pilot,layout_q=off1,seed=1)

  - id: cuda-attention-sinks-stride
    versions: "*"
    when: ["layout_sinks = strided"]
    verdicts: [wrong]
    reason: The kernels read the vector `sinks` as contiguous, and nothing checks that it is.
    witness: FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=7,queries=3,dk=64,dv=64,kv_heads=2,batches=2,group=2,prec=f32,scale=0.125,mask=per_batch,masking=values,sinks=1,data=pilot,layout_sinks=perm3210+gap111,seed=1)

  - id: cuda-attention-masked-row
    versions: "*"
    when: ["sinks = 0", "mask != none"]
    verdicts: [wrong]
    modelled: masked_row_is_nan
    reason: The kernels and launch_fattn's reductions divide by the sum of the weights, so a fully masked row gives NaN. The CPU gives zeros.
    # Each query of the models' cases sees a key.
    spares_models: true
    witness: FLASH_ATTN_EXT(type_k=q4_1,type_v=q4_1,keys=1,queries=2,dk=64,dv=64,kv_heads=3,batches=1,group=3,prec=default,scale=0.47,mask=per_batch,masking=rows,max_bias=0,softcap=0,sinks=0,sparse=1,data=flat,threads=6,runs=2,seed=1428091454)

  - id: cuda-attention-soft-cap-head-size
    versions: "*"
    when: ["softcap != 0", "dk != 128|256|512"]
    verdicts: [abort]
    message: has no device code
    deadly: []
    reason: With a soft cap the kernels are compiled only for heads of 128, 256 and 512, and ggml_cuda_get_best_fattn_kernel accepts the others too.
    witness: FLASH_ATTN_EXT(type_k=f16,type_v=q8_0,keys=1,queries=4,dk=64,dv=64,kv_heads=2,batches=2,group=1,prec=f32,scale=0.5,mask=none,masking=values,max_bias=0,softcap=1.5,sinks=0,data=flat,threads=1,seed=3938925369)
