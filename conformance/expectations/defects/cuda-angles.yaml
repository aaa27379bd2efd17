format: 1
backend: cuda
defects:
  - id: cuda-rope-vector-strides
    versions: "*"
    when: ["layout_pos = strided or layout_factors = strided"]
    also: [ROPE_BACK]
    verdicts: [wrong]
    reason: rope.cu reads the positions and the factors as contiguous, and nothing checks that they are.
    witness: ROPE(type=f32,mode=vision,n_dims=12,heads_tokens_batches=[5,3,2],n_offs=0,n_rest=0,sections=[1,5,0,0],max_pos=8,factors=1,freq_base=1000000,freq_scale=0.25,ext_factor=0.75,attn_factor=1.4,n_ctx_orig=4096,beta_fast=8,beta_slow=2,layout_pos=perm3210+gap111,seed=1)

  - id: cuda-rope-unaligned-view
    versions: "*"
    when: ["mode = norm", "inplace = 1", "layout_a = odd"]
    verdicts: [abort]
    message: misaligned address
    deadly: []
    reason: rope_norm stores each pair as one float2 or half2, which in place may start at an odd element.
    witness: ROPE(type=f32,mode=norm,n_dims=12,heads_tokens_batches=[5,3,2],n_offs=0,n_rest=2,sections=[0,0,0,0],max_pos=8,factors=1,freq_base=1000000,freq_scale=0.25,ext_factor=0.75,attn_factor=1.4,n_ctx_orig=4096,beta_fast=8,beta_slow=2,inplace=1,layout_a=off1,seed=1)

  - id: cuda-timestep-stride
    versions: "*"
    when: ["layout_times = strided"]
    verdicts: [wrong]
    reason: tsembd.cu reads the timesteps as contiguous, and nothing checks that they are.
    witness: TIMESTEP_EMBEDDING(type=f32,dim=7,steps=3,max_period=10000,max_time=1000,layout_times=perm3210+gap111,seed=1)
