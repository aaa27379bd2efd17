format: 1
backend: vulkan
defects:
  - id: vulkan-rope-back-pos-layout
    versions: "*"
    when: ["layout_pos = offset|strided"]
    also: [ROPE]
    verdicts: [wrong]
    reason: &dense_vector The vector is read as contiguous, and what its offset leaves over the device's alignment is dropped.
    witness: ROPE_BACK(type=f32,mode=norm,n_dims=12,heads_tokens_batches=[5,3,2],n_offs=0,n_rest=2,sections=[0,0,0,0],max_pos=8,factors=1,freq_base=1000000,freq_scale=0.25,ext_factor=0.75,attn_factor=1.4,n_ctx_orig=4096,beta_fast=8,beta_slow=2,layout_pos=off1,seed=1)

  - id: vulkan-rope-back-factors-layout
    versions: "*"
    when: ["layout_factors = offset|strided"]
    also: [ROPE]
    verdicts: [wrong]
    reason: *dense_vector
    witness: ROPE_BACK(type=f32,mode=norm,n_dims=12,heads_tokens_batches=[5,3,2],n_offs=0,n_rest=2,sections=[0,0,0,0],max_pos=8,factors=1,freq_base=1000000,freq_scale=0.25,ext_factor=0.75,attn_factor=1.4,n_ctx_orig=4096,beta_fast=8,beta_slow=2,layout_factors=off1,seed=1)

  - id: vulkan-rope-back-element-stride
    versions: "*"
    when: ["layout_a = transposed|strided"]
    verdicts: [wrong]
    reason: The shader has no stride for a row's elements. supports_op declines that for ROPE, but not for ROPE_BACK.
    witness: ROPE_BACK(type=f32,mode=norm,n_dims=12,heads_tokens_batches=[5,3,2],n_offs=0,n_rest=2,sections=[0,0,0,0],max_pos=8,factors=1,freq_base=1000000,freq_scale=0.25,ext_factor=0.75,attn_factor=1.4,n_ctx_orig=4096,beta_fast=8,beta_slow=2,layout_a=perm3210,seed=1)

  - id: vulkan-timestep-stride
    versions: "*"
    when: ["layout_times = strided"]
    verdicts: [wrong]
    reason: The timesteps are read as contiguous, and nothing checks that they are.
    witness: TIMESTEP_EMBEDDING(type=f32,dim=7,steps=3,max_period=10000,max_time=1000,layout_times=perm3210+gap111,seed=1)
