
#define GRAPH_SIZE 1024

enum side { DEVICE, HOST, EITHER };

static ggml_backend_t backends[2];
// One of these two gives the graph its memory.
static ggml_backend_sched_t scheduler;
static ggml_gallocr_t allocator;
static struct ggml_context * ctx;
static struct ggml_cgraph * graph;
static struct ggml_tensor * t[GRAPH_SIZE];
static struct node { struct ggml_tensor * tensor; enum side side; bool pauses; } nodes[GRAPH_SIZE];
static int node_count, pass, wrong;

static void check(const struct ggml_tensor * node);

static void require(bool holds, const char * what) {
    if (!holds) {
        printf("%s failed\nWRONG\n", what);
        exit(1);
    }
}

// Gives a weight or a state memory of its own.
static inline void reside(struct ggml_tensor * tensor, const void * data, enum side side, bool is_weight) {
    ggml_backend_buffer_type_t type = ggml_backend_get_default_buffer_type(backends[scheduler ? side : DEVICE]);
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, ggml_backend_buft_get_alloc_size(type, tensor));
    require(buffer != NULL, "allocating a tensor");
    if (is_weight) {
        ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    }
    ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer));
    ggml_backend_tensor_set(tensor, data, 0, ggml_nbytes(tensor));
}

// Every graph is built in the same memory, as in llama.cpp.
static void begin_graph(void) {
    static void * bytes;
    const size_t size = 2 * GRAPH_SIZE * ggml_tensor_overhead() + ggml_graph_overhead_custom(GRAPH_SIZE, false);
    if (bytes) {
        ggml_free(ctx);
    } else {
        bytes = malloc(size);
    }
    ctx = ggml_init((struct ggml_init_params) {size, bytes, true});
    graph = ggml_new_graph_custom(ctx, GRAPH_SIZE, false);
    node_count = 0;
}

// A node that `pauses` ends a part of the computation, so that it can be read and is not fused with the next.
static void add_node(struct ggml_tensor * tensor, enum side side, bool pauses) {
    ggml_build_forward_expand(graph, tensor);
    nodes[node_count++] = (struct node) {tensor, side, pauses};
}

static void reset_scheduler(void) {
    ggml_backend_sched_reset(scheduler);
    for (const struct node * node = nodes; node < nodes + node_count; node++) {
        ggml_backend_t backend = node->side == EITHER ? NULL : backends[node->side];
        ggml_backend_buffer_t viewed = node->tensor->view_src ? node->tensor->view_src->buffer : NULL;
        if (backend && ggml_backend_supports_op(backend, node->tensor) &&
            (!viewed || ggml_backend_supports_buft(backend, ggml_backend_buffer_get_type(viewed)))) {
            ggml_backend_sched_set_tensor_backend(scheduler, node->tensor, backend);
        }
    }
}

static void reserve_graph(void) {
    require(scheduler ? (reset_scheduler(), ggml_backend_sched_reserve(scheduler, graph)) : ggml_gallocr_reserve(allocator, graph),
            "reserving memory");
}

static void allocate_graph(void) {
    require(scheduler ? (reset_scheduler(), ggml_backend_sched_alloc_graph(scheduler, graph)) : ggml_gallocr_alloc_graph(allocator, graph),
            "allocating the graph");
}

// With NaN, so that a node which is never written cannot look right.
static void fill_compute_memory(void) {
    for (int i = 0; i < node_count; i++) {
        ggml_backend_buffer_t buffer = nodes[i].tensor->buffer;
        if (buffer && ggml_backend_buffer_get_usage(buffer) == GGML_BACKEND_BUFFER_USAGE_COMPUTE) {
            ggml_backend_buffer_clear(buffer, 0xFF);
        }
    }
}

static bool pauses(const struct ggml_tensor * tensor) {
    for (int i = 0; i < node_count; i++) {
        if (nodes[i].pauses && (!tensor || nodes[i].tensor == tensor)) {
            return true;
        }
    }
    return false;
}

static bool at_node(struct ggml_tensor * tensor, bool is_question, void * unused) {
    (void) unused;
    return is_question ? pauses(tensor) : (check(tensor), true);
}

static enum ggml_status compute_whole(void) {
    return scheduler ? ggml_backend_sched_graph_compute(scheduler, graph) : ggml_backend_graph_compute(backends[DEVICE], graph);
}

static void compute(void) {
    if (scheduler) {
        ggml_backend_sched_set_eval_callback(scheduler, pauses(NULL) ? at_node : NULL, NULL);
        require(compute_whole() == GGML_STATUS_SUCCESS, "computing");
        ggml_backend_sched_set_eval_callback(scheduler, NULL, NULL);
        return;
    }
    // A leaf stands in for each node outside the part that is computed.
    static struct ggml_tensor * all[GRAPH_SIZE];
    struct ggml_tensor ** listed = ggml_graph_nodes(graph);
    const int count = ggml_graph_n_nodes(graph);
    memcpy(all, listed, (size_t) count * sizeof *all);
    for (int first = 0, last = 0; last < count; last++) {
        if (pauses(all[last]) || last + 1 == count) {
            for (int i = 0; i < count; i++) {
                listed[i] = first <= i && i <= last ? all[i] : all[0]->src[0];
            }
            require(compute_whole() == GGML_STATUS_SUCCESS, "computing");
            if (pauses(all[last])) {
                check(all[last]);
            }
            first = last + 1;
        }
    }
    memcpy(listed, all, (size_t) count * sizeof *all);
}
