format: 1
backend: cpu
defects:
  - id: wkv7-overruns-a-partial-step
    versions: "*"
    isa: [sse42, sandybridge, ivybridge, piledriver, haswell, alderlake, skylakex, cannonlake,
          cascadelake, icelake, cooperlake, zen4, sapphirerapids, neon, dotprod, i8mm, power9, z15]
    when: ["sizes = any", "head_size != 64|128"]
    verdicts: [out_of_bounds]
    reason: >-
      The vector loops take a whole step (16 values with NEON, 32 with AVX, POWER or s390x, 64 with AVX-512) while any value of the
      row is left, so the loop for the rest never runs. For a head size that is no multiple of the step
      they read and write past each row, and at last past the result.
    witness: RWKV_WKV7(sizes=any,head_size=1)

  - id: ssm-scan-overruns-a-partial-vector
    versions: "*"
    isa: [sve]
    when: ["sizes = any", "rates = per_element", "d_state > 1", "d_state % 16"]
    verdicts: [out_of_bounds]
    reason: >-
      With a rate for each element, the SVE loop loads and stores whole vectors (4 to 16 values) and has no step for
      the rest. For a state size that is no multiple of that, it runs past each state, and at last past the result.
    witness: SSM_SCAN(sizes=any,rates=per_element,d_state=2)
