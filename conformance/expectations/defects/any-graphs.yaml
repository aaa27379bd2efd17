format: 1
backend: any
defects:
  - id: allocator-keeps-plan-for-other-edges
    versions: '*'
    when: ['drive = rewire']
    verdicts: [wrong, nondeterministic, crash]
    message: fails through state carried between runs
    reason: >
      ggml-alloc.h promises a new plan when the topology changes, but the allocator only compares the
      numbers of nodes and leaves, and their sizes. A graph with other edges gets the old plan, which
      reuses memory that is still to be read, or has none for a leaf that needs it.
    code: [ggml_gallocr_needs_realloc]
    witness: GRAPH(model=random,type=q8_0,route=allocator,drive=rewire,nodes=6+8,width=32,tokens=1,threads=1,seed=3233351784)
