format: 1
variants:
  # Otherwise a verdict would depend on which machine a job gets.
  cpu: {inherits: cpu, isa: haswell}
profiles:
  # The variants whose every failure is a known defect, on any of GitHub's x86-64 machines.
  triaged:
    variants:
      [cpu-x64, cpu-sse42, cpu-sandybridge, cpu-ivybridge, cpu-piledriver, cpu-haswell, cpu-finite-math,
       vulkan-lavapipe]
    cases: 30000
