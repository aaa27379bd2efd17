# The shapes that real models run. docs/models.md describes the fields.
# Dimensions are those of each model's published configuration, and layouts those that llama.cpp,
# whisper.cpp and stable-diffusion.cpp build.
format: 1

values:
  cache: f16
  buffer: [none, CPU_REPACK]
  # The first has every bit of a block, and the second every term of a sum.
  data: [lattice, spread]
  fused: [q4_0, q4_K, f16]
  masking: padded
  softcap: 0
  sinks: 0
  rope: norm
  rope_factors: 0
  unit: SWIGLU

# Both sides of the sizes at which the CPU, CUDA, Vulkan and Metal change kernels.
thresholds:
  # Vector kernels take up to 8 tokens, the next up to 16, and tiles have 32, 64, 128 or 256 columns.
  tokens: [1, 1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 20, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 511, 513]
  # Fast kernels need a multiple of 256. The CPU splits a cache from 512, and CUDA changes at 8,192.
  keys: [255, 256, 256, 257, 511, 512, 512, 768, 1024, 1025, 2048, 4096, 7936, 8192]
  # Heads that share a cache are taken 2, 4, 8, 16 or 32 at a time.
  group: [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 32]
  head_size: [40, 64, 72, 80, 96, 112, 128, 256, 512]
  # Routers are fused for powers of two.
  experts: [16, 32, 60, 64, 128, 160, 256, 288, 384, 512]
  cache: [f16, bf16, f32, q8_0, q4_0, q4_1, q5_0, q5_1, iq4_nl]
  weights:
    [f32, f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0, q2_K, q3_K, q4_K, q5_K, q6_K, iq1_s, iq1_m, iq2_xxs, iq2_xs,
     iq2_s, iq3_xxs, iq3_s, iq4_nl, iq4_xs, mxfp4, tq1_0, tq2_0]

layers:
  vocabulary:
    - GET_ROWS(type={weights},ne=[{~~width},{~vocabulary},1,1],rows={tokens})
    - MUL_MAT(type_a={weights},k={~width},m={~~vocabulary},n=1,data={data},buffer={buffer})
    - GET_ROWS(type=f32,ne=[{~width},{tokens},1,1],rows=1)
  sampling:
    - ARGMAX(ne=[{vocabulary},1])
    - TOP_K(ne=[{vocabulary},1,1,1],k=40)
    - SOFT_MAX(ne=[{vocabulary},1,1,1])
  rms_norm:
    - RMS_NORM+MUL(ne=[{~width},{tokens},1,1],eps=1e-5,data=edges,form_w=row)
    - ADD(ne=[{~width},{tokens},1,1],alias=a)
  layer_norm:
    - NORM+MUL+ADD(ne=[{~width},{tokens},1,1],eps=1e-5,data=edges,form_w=row,form_b=row)
    - ADD(broadcast=1,ne=[{~width},1,1,1],nr=[1,{tokens},1,1],alias=a)
  feed_forward:
    - MUL_MAT(type_a={weights},k={~width},m={~inner},n={tokens},data={data},buffer={buffer})
    - MUL_MAT(type_a={weights},k={~~inner},m={~width},n={tokens},data={data},buffer={buffer})
  gated:
    - "{unit}(ne=[{~inner},{tokens},1,1],b=1)"
    - MUL_MAT+MUL_MAT+GLU(type_a={fused},k={~~width},m={~inner},n=1,data=lattice,period=31)
    - MUL_MAT+ADD(type_a={fused},k={~~inner},m={~width},n=1,data=lattice)
  projections:
    - MUL_MAT(type_a={weights},k={~width},m={~kv_heads*head_size},n={tokens},data={data},buffer={buffer})
    - MUL_MAT(type_a={weights},k={~~kv_heads*group*head_size},m={~width},n={tokens},data={data},buffer={buffer})
  rotation:
    - >-
      ROPE(mode={rope},n_dims={head_size},heads_tokens_batches=[{~kv_heads*group},{tokens},1],max_pos={context},
      factors={rope_factors},freq_base=500000)
    - >-
      ROPE+SET_ROWS(mode={rope},n_dims={head_size},heads_tokens_batches=[{~kv_heads},{tokens},1],max_pos={context},
      type_cache=f16,spare=256)
  head_norm:
    - >-
      RMS_NORM+MUL+ROPE(mode=neox,n_dims={head_size},heads_tokens_batches=[{~kv_heads*group},{tokens},1],
      max_pos={context},freq_base=1e6,eps=1e-6,form_w=row)
  attention:
    - SET_ROWS(type={cache},ne=[{~kv_heads*head_size},{tokens},1,1],spare=256)
    - >-
      FLASH_ATTN_EXT(type_k={cache},type_v={cache},keys={keys},queries={tokens},dk={head_size},dv={head_size},
      kv_heads={~kv_heads},group={~~group},scale=0.088,mask=shared,masking={masking},softcap={softcap},sinks={sinks},
      data=spread,layout_q=perm0213,layout_k=perm0213,layout_v=perm0213,period=2)
    # Weights of every size, which `spread` does not have. This data has logits of order 1 with no scale.
    - >-
      FLASH_ATTN_EXT(type_k={cache},type_v={cache},keys=256,queries={tokens},dk={head_size},dv={head_size},
      kv_heads={~kv_heads},group={~~group},scale=1,mask=shared,masking={masking},softcap={softcap},sinks={sinks},
      data=pilot,layout_q=perm0213,layout_k=perm0213,layout_v=perm0213,period=3)
  # With flash attention off.
  plain_attention:
    - >-
      MUL_MAT(type_a=f16,k={head_size},m={keys},n={tokens},bs=[{~kv_heads},1],nr=[{~~group},1],data=lattice,acc=f32,
      layout_a=perm0213,layout_b=perm0213)
    - >-
      SOFT_MAX(mask=f32,ne=[{keys},{tokens},1,1],nr=[{~kv_heads*group},1],scale=0.088,masking=padded,sinks={sinks},
      alias=a,period=3)
    - >-
      MUL_MAT(type_a=f16,k={keys},m={head_size},n={tokens},bs=[{~kv_heads},1],nr=[{~~group},1],data=spread,
      layout_a=gap256.0.0,period=13)
    - CONT(ne=[{head_size},{~kv_heads*group},{tokens},1],layout_a=perm0213)
    - SET_ROWS(type=f16,ne=[1,{~tokens*kv_heads*head_size},1,1],spare=4096)
    - CPY(type_dst=f16,ne=[{~keys},{tokens},1,1])
  latent_attention:
    - MUL_MAT(type_a=q8_0,k=128,m=512,n={tokens},bs=[{~group},1],data={data},layout_b=perm0213+gap64.0.0,period=3)
    - MUL_MAT(type_a={weights},k=512,m=128,n={tokens},bs=[{~group},1],data={data},layout_b=perm0213,period=3)
    - CONCAT(dim=0,ne=[512,{~group},{~~tokens},1],more=64)
    - >-
      ROPE(n_dims=64,heads_tokens_batches=[{~group},{tokens},1],max_pos={context},freq_scale=0.025,ext_factor=1,
      n_ctx_orig=4096,layout_a=gap128.0.0)
    - >-
      FLASH_ATTN_EXT(type_k={cache},type_v={cache},keys={keys},queries={tokens},dk=576,dv=512,group={~group},latent=1,
      scale=0.135,mask=shared,masking=padded,data=spread,layout_q=perm0213)
  experts:
    - MUL_MAT(k={~width},m={experts},n={tokens},data={data})
    - "{router}(experts={experts},tokens={tokens},used={used},normalise=1)"
    - >-
      MUL_MAT_ID(type_a={weights},k={~width},m={~expert_width},n={tokens},experts={experts},used={used},data={data},
      buffer={buffer},layout_ids=gap120.0.0)
    - >-
      MUL_MAT_ID(type_a={weights},k={~expert_width},m={~width},n={tokens},experts={experts},used={used},b_rows={used},
      data={data},buffer={buffer},layout_ids=gap120.0.0)
    - MUL_MAT_ID+MUL_MAT_ID+GLU(type_a={fused},k={~width},m={~expert_width},n=1,experts={experts},used={used},data=lattice)
    - MUL+ADD(ne=[{~width},{used},{tokens},1],form_w=scalars)
  convolution_in_time:
    - SSM_CONV+SILU(in={tokens+3},ic={~channels},kernel=4)
    - CONCAT(dim=0,ne=[3,{~channels},1,1],more={tokens},layout_b=perm1023)
    - CPY(ne=[3,{channels},1,1],reshape=flat,layout_a=gap{tokens}.0.0)
  quantising:
    - ggml_quantize_chunk(type={weights},importance=even,ne=[{~width},4])

models:
  SmolLM2 135M:
    layers: [vocabulary, rms_norm, feed_forward, gated, projections, rotation, attention]
    values:
      {width: 576, inner: 1536, vocabulary: 49152, kv_heads: 3, group: 3, head_size: 64, context: 8192,
       weights: [f16, q8_0, q5_0, iq4_nl, q5_1]}

  Qwen3 0.6B:
    layers: [vocabulary, sampling, rms_norm, feed_forward, projections, head_norm, attention]
    values:
      {width: 1024, inner: 3072, vocabulary: 151936, kv_heads: 8, group: 2, head_size: 128, context: 8192,
       weights: [bf16, q8_0, q4_1, f32, q5_K], cache: [q4_0, bf16, q5_1]}

  Llama 3.1 8B:
    layers: [vocabulary, rms_norm, feed_forward, gated, projections, rotation, attention, plain_attention, quantising]
    values:
      {width: 4096, inner: 14336, vocabulary: 128256, kv_heads: 8, group: 4, head_size: 128, context: 16384,
       rope_factors: 1, weights: [q4_K, q6_K, q4_0, q8_0]}
    whole:
      - MUL_MAT(type_a=q4_K,k=4096,m={~width},n=512,data=lattice)
      - MUL_MAT(type_a=q6_K,k=4096,m={~width},n=512,data=lattice)
      - MUL_MAT(type_a=q8_0,k=4096,m={~width},n=512,data=lattice)
      - MUL_MAT(type_a=q4_0,k=4096,m={~width},n=512,data=lattice)
      - MUL_MAT(type_a=q4_0,k={~width},m={~inner},n=512,data=lattice,buffer=CPU_REPACK)
      - MUL_MAT(type_a=q4_K,k=14336,m={~2048},n=512,data=lattice,buffer=CPU_REPACK)
      - MUL_MAT(type_a=f16,k=4096,m={~width},n=512,data=lattice)
      - GET_ROWS(type=q4_K,ne=[{~width},128256,1,1],rows=512)
      - MUL_MAT(type_a=q6_K,k={~width},m=128256,n=1,data=lattice)
      - MUL_MAT(type_a=q4_K,k=14336,m={~width},n=1,data=spread)
      # A prompt deep in a context.
      - >-
        FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys={~8192},queries=512,dk=128,dv=128,group=4,scale=0.088,mask=shared,
        masking=padded,data=spread,layout_q=perm0213)
      - >-
        FLASH_ATTN_EXT(type_k=q8_0,type_v=q8_0,keys={~16384},dk=128,dv=128,kv_heads=8,group=4,scale=0.088,mask=shared,
        masking=padded,data=spread,layout_k=perm0213,layout_v=perm0213,period=2)
    large:
      # The caches of 17 sequences of 131,072 tokens, and the scores of a long prompt with flash attention off.
      - >-
        FLASH_ATTN_EXT(type_k=q4_0,type_v=q4_0,keys=131072,dk=128,dv=128,kv_heads=1,batches=136,group=8,scale=0.088,
        mask=per_batch,masking=padded,data=spread,seed=7,period=2)
      - >-
        FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=32768,dk=128,dv=128,kv_heads=8,batches=34,group=4,scale=0.088,
        mask=per_batch,masking=padded,data=spread,seed=1,layout_k=perm0213,layout_v=perm0213,period=2)
      - MUL_MAT(type_a=f16,k=128,m=33792,n=512,bs=[8,1],nr=[4,1],data=lattice,acc=f32,layout_a=perm0213,period=3)
      - SOFT_MAX(mask=f32,ne=[33792,512,1,1],nr=[32,1],scale=0.088,masking=values,period=3)
      - SET_ROWS(type=f16,ne=[1024,512,1,1],nr=[264,1],spare=3584,period=2)
      - CPY(type=q4_0,type_dst=q4_0,ne=[1024,131072,17,1])
      - RMS_NORM(ne=[4096,8192,17,1],eps=1e-5)
      - ADD(broadcast=1,ne=[4096,1,1,1],nr=[1,8192,17,1],alias=a)

  Llama 3.1 70B:
    layers: [rms_norm, feed_forward, projections, attention]
    values:
      {width: 8192, inner: 28672, kv_heads: 8, group: 8, head_size: 128, context: 32768,
       weights: [q3_K, iq4_xs, q2_K, iq3_s]}

  Llama 3.1 405B:
    layers: [rms_norm, feed_forward]
    values: {width: 16384, inner: 53248, weights: [q4_K, iq2_xs]}
    large:
      - MUL_MAT(type_a=q8_0,k=16384,m=133120,n=1,data=lattice)
      - MUL_MAT(type_a=f16,k=16384,m=133120,n=4,data=lattice)
      - GET_ROWS(type=q8_0,ne=[16384,133120,1,1],rows=512)

  # Its soft cap is 50. That changes ordinary logits by less than rounding does, so a cap of 2 is run too.
  Gemma 2 9B:
    layers: [vocabulary, feed_forward, gated, attention]
    values:
      {width: 3584, inner: 14336, vocabulary: 256000, kv_heads: 8, group: 2, head_size: 256, context: 8192,
       softcap: [2, 50], masking: [window, padded], unit: GEGLU, weights: [q5_K, q4_0], cache: [f16, q8_0]}
    cases:
      - RMS_NORM+MUL+ADD(ne=[{~width},{tokens},1,1],eps=1e-6,data=outliers,form_w=row)
      - SCALE(ne=[{width},{tokens},1,1],scale=59.87)
      - SCALE+TANH+SCALE(ne=[{vocabulary},1,1,1],data=large,scale=0.033,cap=30)

  gpt-oss 120B:
    layers: [vocabulary, projections, attention, experts]
    values:
      {width: 2880, vocabulary: 201088, kv_heads: 8, group: 8, head_size: 64, context: 32768, sinks: 1,
       masking: [window, padded], experts: 128, used: 4, expert_width: 2880, router: ARGSORT+GET_ROWS+SOFT_MAX,
       weights: [mxfp4, q8_0]}
    cases:
      - ADD_ID(ne=[{expert_width},{~used},{tokens},1],experts={experts},layout_ids=gap124.0.0)
      - SWIGLU_OAI(ne=[{~~expert_width},{~used},{tokens},1],alpha=1.702,limit=7)
      - >-
        ROPE(mode=neox,n_dims=64,heads_tokens_batches=[{~kv_heads*group},{tokens},1],max_pos=131072,freq_base=150000,
        freq_scale=0.03125,ext_factor=1)

  Qwen3 30B-A3B:
    layers: [attention, experts]
    values:
      {width: 2048, kv_heads: 4, group: 8, head_size: 128, context: 8192, experts: 128, used: 8, expert_width: 768,
       router: SOFT_MAX+ARGSORT+GET_ROWS, weights: [q4_K, q4_0, q6_K, f16], cache: [q8_0, f16]}
    cases:
      - SWIGLU(ne=[{expert_width},{~used},{tokens},1],b=1)
    whole:
      - MUL_MAT_ID(type_a=q4_K,k=2048,m={~expert_width},n=512,experts=128,used=8,data=lattice)
      - MUL_MAT_ID(type_a=q4_0,k=2048,m={~expert_width},n=512,experts=128,used=8,data=lattice,buffer=CPU_REPACK)
      - MUL_MAT_ID(type_a=q8_0,k=2048,m={~expert_width},n=1,experts=128,used=8,data=lattice)

  DeepSeek V3.1:
    layers: [latent_attention, experts]
    values:
      {width: 7168, group: 128, context: 8192, experts: 256, used: 8, expert_width: 2048,
       router: SIGMOID+ARGSORT+GET_ROWS, weights: [iq2_xxs, q2_K, iq1_s, iq3_xxs, iq1_m, iq2_s]}
    large:
      - MUL_MAT_ID(type_a=q4_K,k=7168,m=2048,n=32,experts=288,used=8,data=lattice)
      - ggml_quantize_chunk(type=iq1_s,importance=even,ne=[7168,4])
      - ggml_quantize_chunk(type=iq1_m,importance=even,ne=[7168,4])
      - ggml_quantize_chunk(type=iq2_xxs,importance=even,ne=[7168,4])
      - ggml_quantize_chunk(type=iq2_xs,importance=even,ne=[7168,4])
      - ggml_quantize_chunk(type=iq2_s,importance=even,ne=[7168,4])
      - ggml_quantize_chunk(type=iq3_xxs,importance=even,ne=[7168,4])
      - ggml_quantize_chunk(type=iq3_s,importance=even,ne=[7168,4])

  Qwen3 Next 80B-A3B:
    layers: [attention, experts, convolution_in_time]
    values:
      {width: 2048, kv_heads: 2, group: 8, head_size: 256, context: 8192, experts: 512, used: 10, expert_width: 512,
       router: SOFT_MAX+ARGSORT+GET_ROWS, channels: 8192, weights: [q5_K, iq4_xs, q8_0]}
    cases:
      - GATED_DELTA_NET(sizes=model,head_size=128,heads_tokens_sequences=[{~16},{tokens},1],nr=[{~~2},1],period=2)
      - L2_NORM(ne=[128,{~16},{tokens},1],eps=1e-6)
      - SIGMOID+MUL(ne=[{~4096},{tokens},1,1])
      - SOFTPLUS+MUL(ne=[32,{tokens},1,1],form_b=row)
    whole:
      - GATED_DELTA_NET(sizes=model,head_size=128,heads_tokens_sequences=[{~32},512,1],period=2)

  Nemotron 3 Nano 30B-A3B:
    layers: [attention, convolution_in_time]
    values: {kv_heads: 2, group: 16, head_size: 128, context: 8192, channels: 6144}
    cases:
      - SSM_SCAN(sizes=model,d_state=128,head_size=64,heads={~8},groups_tokens_sequences=[{~~8},{tokens},1],period=2)
      - RELU+SQR(ne=[1856,{~6},{tokens},1])

  Mamba-2 2.7B:
    whole:
      - SSM_SCAN(sizes=model,d_state=128,head_size=64,heads={~80},groups_tokens_sequences=[1,512,1],period=3)

  RWKV-7 1.5B:
    layers: [layer_norm]
    values: {width: 2048}
    cases:
      - RWKV_WKV7(sizes=model,head_size=64,heads_tokens_sequences=[{~32},{tokens},1],period=2)
    whole:
      - RWKV_WKV7(sizes=model,head_size=64,heads_tokens_sequences=[{~32},512,1],period=3)

  Whisper large-v3:
    layers: [vocabulary, layer_norm, feed_forward]
    values: {width: 1280, inner: 5120, vocabulary: 51866, weights: [f16, q5_0], buffer: none}
    cases:
      - GELU(ne=[{~inner},1500,1,1])
      - CPY(type_dst=f16,ne=[64,{~20},1500,1],layout_a=perm0213)
      - >-
        FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=1536,queries={tokens},dk=64,dv=64,kv_heads={~20},prec=default,
        scale=0.125,data=spread,layout_q=perm0213,layout_k=perm0213,layout_v=perm0213,period=2)
    whole:
      - ggml_conv_1d_ph(type_a=f16,in=3000,ic={~~128},oc={~width},kernel=3,stride=2,data=pilot)
      - MUL_MAT(type_a=f16,k=1280,m={~width},n=1500,data=lattice)
      - >-
        FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=1536,queries={~~1500},dk=64,dv=64,kv_heads={~20},prec=default,
        scale=1,data=pilot,layout_q=perm0213,layout_k=perm0213,layout_v=perm0213,period=3)

  SigLIP So400m:
    cases:
      - MUL_MAT(type_a=f16,k={~4304},m={~1152},n=4096,data=lattice)
      - POOL_2D(pool=avg,ne=[64,64,{~1152},1],kernel=[4,4],stride=[4,4])
    whole:
      - ggml_conv_2d(type_a=f16,in=[{~448},{~448}],ic=3,oc={~1152},kernel=[14,14],stride=[14,14],data=pilot)
      - >-
        FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=1024,queries={~~1024},dk=72,dv=72,kv_heads={~16},scale=0.118,
        data=spread,layout_q=perm0213,layout_k=perm0213,layout_v=perm0213,period=2)

  Stable Diffusion 1.5:
    cases:
      - UPSCALE(ne=[32,32,{~640},1],to=[64,64,1,1])
      - TIMESTEP_EMBEDDING(dim=320,steps=2,max_time=1000)
      - SILU(ne=[64,64,{~320},1])
    whole:
      - GROUP_NORM+MUL+ADD(ne=[64,{~64},320,1],groups=32,eps=1e-6,data=edges,form_w=planes,form_b=planes)
      - CONV_2D(type_a=f16,in=[64,{~64}],ic=320,oc={~320},kernel=[3,3],pad=[1,1],data=spread)
      - ggml_conv_2d(type_a=f16,in=[32,{~32}],ic=320,oc={~640},kernel=[3,3],pad=[1,1],data=spread)
      - >-
        FLASH_ATTN_EXT(type_k=f16,type_v=f16,keys=4096,queries={~1024},dk=40,dv=40,kv_heads={~~8},scale=1,
        data=pilot,period=3)
