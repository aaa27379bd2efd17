format: 1
backend: cpu
defects:
  - id: mul-mat-misaligned-words
    versions: "*"
    sanitizer: true
    isa: &avx2 [haswell, alderlake, skylakex, cannonlake, cascadelake, icelake, cooperlake, zen4, sapphirerapids]
    when: ["type_a = iq1_s|iq3_xxs|q1_0"]
    also: [MUL_MAT_ID]
    verdicts: [crash]
    message: misaligned-pointer-use
    reason: &misaligned_words The kernel reads 32-bit words through a pointer into a block that is aligned to two bytes.
    witness: MUL_MAT(type_a=q1_0,k=128)

  - id: attention-misaligned-words
    versions: "*"
    sanitizer: true
    isa: *avx2
    when: ["type_k = iq1_s|q1_0"]
    verdicts: [crash]
    message: misaligned-pointer-use
    reason: *misaligned_words
    witness: FLASH_ATTN_EXT(type_k=q1_0,type_v=q1_0,dk=128,dv=128)

  - id: mul-mat-repack-misaligned-scales
    versions: "*"
    sanitizer: true
    isa: *avx2
    when: ["buffer = CPU_REPACK", "n > 3"]
    verdicts: [crash]
    message: misaligned-pointer-use xmmintrin.h
    reason: The scales of four rows of activations are read with an aligned load, and in a later batch they are not aligned. A build by clang 14, or with no optimisation, crashes there.
    # The models' repacked products have one batch.
    spares_models: true
    witness: MUL_MAT(type_a=q4_K,k=256,m=32,n=5,nr=[2,1],buffer=CPU_REPACK)

  - id: mul-mat-shifts-into-sign
    versions: "*"
    sanitizer: true
    isa: *avx2
    when: ["type_a = iq3_s"]
    also: [MUL_MAT_ID]
    verdicts: [crash]
    message: invalid-shift-base
    reason: &into_sign Sixteen sign bits are shifted as an int, into its own sign bit.
    witness: MUL_MAT(type_a=iq3_s,k=256)

  - id: attention-shifts-into-sign
    versions: "*"
    sanitizer: true
    isa: *avx2
    when: ["type_k = iq3_s"]
    verdicts: [crash]
    message: invalid-shift-base
    reason: *into_sign
    witness: FLASH_ATTN_EXT(type_k=iq3_s,type_v=iq3_s,dk=256,dv=256)
