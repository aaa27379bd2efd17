format: 1
faults:
  - id: product-in-place
    kind: allocator
    what: The allocator lets a product overwrite its activations.
    op: GRAPH
    says: (MUL_MAT) fails through aliasing
    file: src/ggml-alloc.c
    after: [void ggml_gallocr_allocate_node(]
    find: ggml_op_can_inplace(node->op)
    plant: ($0 || (FAULT && node->op == GGML_OP_MUL_MAT))

  - id: reuse-before-last-reader
    kind: allocator
    what: The allocator lets a node overwrite an operand that another node has yet to read.
    op: GRAPH
    says: fails through aliasing
    file: src/ggml-alloc.c
    after: [void ggml_gallocr_allocate_node(]
    find: p_hn->n_children == 1
    plant: ($0 || (FAULT && p_hn->n_children == 2))

  - id: low-memory-estimate
    kind: allocator
    what: The estimate of a compute buffer is 32 bytes short.
    op: GRAPH
    says: and ggml planned
    file: src/ggml-alloc.c
    after: [void ggml_gallocr_reserve_n_size(]
    find: ->chunks[c]->max_size
    plant: "$0 - (FAULT ? 32 : 0)"

  - id: fused-output
    kind: fusion
    what: A norm is fused into its product even when it is an output.
    op: GRAPH
    says: (RMS_NORM) fails through fusion
    file: src/ggml-cpu/ggml-cpu.c
    after: [int ggml_cpu_try_fuse_ops(, "{ GGML_OP_RMS_NORM, GGML_OP_MUL };"]
    find: if (
    plant: >-
      $0(FAULT && node_n + 1 < cgraph->n_nodes && cgraph->nodes[node_n + 1]->op == GGML_OP_MUL &&
      cgraph->nodes[node_n + 1]->src[0] == node && ggml_node_get_use_count(cgraph, node_n) == 1) ||

  - id: fused-shared-norm
    kind: fusion
    what: A norm is fused into its product even when another node reads it.
    op: GRAPH
    says: fails through fusion
    file: src/ggml-cpu/ggml-cpu.c
    after: [int ggml_cpu_try_fuse_ops(, "{ GGML_OP_RMS_NORM, GGML_OP_MUL };", ggml_can_fuse(]
    find: 2)
    plant: >-
      $0 || (FAULT && node_n + 1 < cgraph->n_nodes && cgraph->nodes[node_n + 1]->op == GGML_OP_MUL &&
      cgraph->nodes[node_n + 1]->src[0] == node && !(node->flags & GGML_TENSOR_FLAG_OUTPUT))

  - id: last-expert-not-copied
    kind: scheduler
    what: The scheduler copies half of the last expert in each run of them.
    op: GRAPH
    says: on CPU-apart (MUL_MAT_ID) fails through the scheduler
    file: src/ggml-backend.cpp
    after: [ggml_backend_sched_compute_splits(]
    find: (last_id - first_id + 1) * expert_size
    plant: "$0 - (FAULT ? expert_size / 2 + 512 : 0)"

  - id: view-copied-from-start
    kind: scheduler
    what: The scheduler's copy of a view leaves out the view's offset.
    op: GRAPH
    says: fails through the scheduler
    file: src/ggml-backend.cpp
    after: [ggml_backend_sched_compute_splits(, cpy_tensor_async(input_backend]
    find: ggml_backend_tensor_copy(input, input_cpy);
    plant: >-
      { ggml_tensor from = *input; from.data = (char *) from.data - (FAULT ? from.view_offs : 0);
      ggml_backend_tensor_copy(&from, input_cpy); }

  - id: positions-copied-once
    kind: state
    what: When a graph is computed again, its positions are taken to be on the device already.
    op: GRAPH
    says: on CPU-apart (ROPE) fails through state
    file: src/ggml-backend.cpp
    after: [ggml_backend_sched_compute_splits(]
    find: ggml_backend_tensor_copy(input, input_cpy);
    plant: >-
      { static uint64_t uid; static ggml_tensor * last;
      if (!(FAULT && uid == split->graph.uid && last == input)) { $0 }
      if (input->type == GGML_TYPE_I32) { uid = split->graph.uid; last = input; } }

  - id: plan-outgrown
    kind: state
    what: The allocator keeps its last plan for a tensor that has grown to twice the size.
    op: GRAPH
    says: fails through state
    file: src/ggml-alloc.c
    after: [bool ggml_gallocr_node_needs_realloc(]
    find: talloc->size_max >= node_size
    plant: $0 || (FAULT && 2 * talloc->size_max >= node_size)

  - id: abort-reported-as-success
    kind: state
    what: A computation that its abort callback stopped returns success.
    op: GRAPH
    says: the abort callback asked for a stop
    file: src/ggml-cpu/ggml-cpu.c
    after: [cplan->abort_callback(cplan->abort_callback_data)]
    find: GGML_STATUS_ABORTED
    plant: "(FAULT ? GGML_STATUS_SUCCESS : $0)"
