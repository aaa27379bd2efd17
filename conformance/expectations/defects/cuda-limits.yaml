format: 1
backend: cuda
defects:
  - id: cuda-norm-grid
    versions: "<1.1.1"
    when: ["ne[2] > 65535 or ne[3] > 65535"]
    also:
      [NORM, L2_NORM, NORM+MUL+ADD, NORM+SCALE, RMS_NORM+MUL, RMS_NORM+MUL+ADD, RMS_NORM+MUL+ADD+MUL,
       RMS_NORM+ADD, RMS_NORM+SCALE, RMS_NORM+SET_ROWS, ADD+RMS_NORM+MUL]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in norm.cu, and passes CUDA's limit of 65,535.
    witness: RMS_NORM(type=f32,ne=[2,1,1,66342],eps=0.001,data=negative,threads=7,seed=2829764133)

  - id: cuda-norm-and-rope-grid
    versions: "<1.1.1"
    when: ["heads_tokens_batches[1] > 65535 or heads_tokens_batches[2] > 65535"]
    also: [RMS_NORM+MUL+ROPE+SET_ROWS]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in norm.cu and rope.cu, and passes CUDA's limit of 65,535.
    witness: RMS_NORM+MUL+ROPE(type=f32,mode=norm,n_dims=2,heads_tokens_batches=[1,65571,1],n_offs=0,n_rest=0,sections=[0,0,0,0],max_pos=131072,factors=0,freq_base=10000,freq_scale=1.12,ext_factor=0.75,attn_factor=1.4,n_ctx_orig=4096,beta_fast=32,beta_slow=2,eps=0.1,form_w=apart,miss=read_again,at=1,alias=a,threads=1,seed=1774809490)

  - id: cuda-pad-grid
    versions: "<1.1.1"
    when: ["ne[1] > 65000 or ne[2]*ne[3] > 4096"]
    verdicts: [abort]
    message: invalid argument
    reason: pad.cu launches a grid of the output's rows by its planes, and either may pass CUDA's limit of 65,535.
    witness: PAD(type=f32,border=zeros,ne=[1,1,1,66452],left=[0,0,0,1],right=[0,0,0,1],layout_a=perm0213+gap601,threads=1,seed=3716099651)

  - id: cuda-rows-grid
    versions: "*"
    when: ["ne[2] > 65535 or ne[3] > 65535"]
    also: [PAD_REFLECT_1D, CONCAT]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in cumsum.cu, pad_reflect_1d.cu and concat.cu, and passes CUDA's limit of 65,535.
    witness: CUMSUM(type=f32,ne=[1,1,65553,2],data=negative,threads=2,seed=2386492432)

  - id: cuda-soft-max-grid
    versions: "*"
    when: ["ne[2]*nr[0] > 65535 or ne[3]*nr[1] > 65535"]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in softmax.cu, and passes CUDA's limit of 65,535.
    witness: SOFT_MAX(type=f32,mask=none,ne=[1,1,1,65858],nr=[1,2],spare=0,scale=0.125,max_bias=0,masking=blocks,sinks=1,data=negative,threads=4,runs=2,seed=1973527737)

  - id: cuda-tri-grid
    versions: "*"
    when: ["ne[1] > 65535 or ne[2] > 65535"]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in tri.cu, and passes CUDA's limit of 65,535.
    witness: TRI(type=f32,ne=[2,66490,1],keep=lower_diag,threads=1,seed=28364001)

  - id: cuda-repeat-back-grid
    versions: "*"
    when: ["ne[1] > 65535"]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in binbcast.cu, and passes CUDA's limit of 65,535.
    witness: REPEAT_BACK(type=f32,ne=[1,66327,1,1],nr=[1,1,2,1],data=negative,layout_a=perm0321,threads=2,seed=4154365382)

  - id: cuda-timestep-grid
    versions: "*"
    when: ["steps > 65535"]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in tsembd.cu, and passes CUDA's limit of 65,535.
    witness: TIMESTEP_EMBEDDING(type=f32,dim=2,steps=65779,max_period=137,max_time=1000,layout_times=perm0132+gap421+off4,threads=1,seed=435949770)
