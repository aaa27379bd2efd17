# yaml-language-server: $schema=matrix.schema.json
format: 1

target-sets:
  x86-levels:
    [x64, sse42, sandybridge, ivybridge, piledriver, haswell, alderlake, skylakex, cannonlake,
     cascadelake, icelake, cooperlake, zen4, sapphirerapids]

variants:
  cpu:
    backend: cpu
    isa: best
    precision: cpu

  cpu-{level}:
    inherits: cpu
    axes:
      level: [x86-levels]
    isa: "{level}"

  cpu-fast-math:
    inherits: cpu
    # The second flag takes back the part of the first that ggml forbids.
    flags: [-ffast-math, -fno-finite-math-only]
    precision: cpu-relaxed

  cpu-finite-math:
    inherits: cpu
    flags: [-ffinite-math-only]
    guard: require non-finite math arithmetics

  # Shows what the guard protects against, by hiding the macro that it tests.
  cpu-finite-math-unguarded:
    inherits: cpu
    flags: [-ffinite-math-only, -U__FINITE_MATH_ONLY__]
    precision: cpu-relaxed
    gates: false

profiles:
  quick:
    variants: [cpu, cpu-x64, cpu-fast-math, cpu-finite-math]
    seed: 1
    cases: 30000
  full:
    variants: ["*"]
    seed: 1
    cases: 100000
  nightly:
    variants: ["*"]
    seed: fresh
    cases: 300000
