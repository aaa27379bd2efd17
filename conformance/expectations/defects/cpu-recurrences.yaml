format: 1
backend: cpu
defects:
  - id: wkv7-overruns-a-partial-step
    versions: "*"
    isa: [native, sse42, sandybridge, ivybridge, piledriver, haswell, alderlake, skylakex, cannonlake,
          cascadelake, icelake, cooperlake, zen4, sapphirerapids, neon, dotprod, i8mm]
    when: ["sizes = any", "head_size != 64|128"]
    verdicts: [out_of_bounds]
    reason: >-
      The vector loops take a whole step (16 values with NEON, 32 with AVX, 64 with AVX-512) while any value of the
      row is left, so the loop for the rest never runs. For a head size that is no multiple of the step
      they read and write past each row, and at last past the result.
    witness: RWKV_WKV7(sizes=any,head_size=1)
