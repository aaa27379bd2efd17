// Computes a copy of one node on ggml's CPU backend, for an op that has no reference.
#include "tracer.h"

#include <stdlib.h>
#include <string.h>

#define DEVICE_TYPE_CPU 0
// For a graph of the default size, and its few tensors.
#define CONTEXT_BYTES (1 << 20)

struct context_parameters {
    size_t size;
    void * memory;
    bool allocates_nothing;
};

// It has the bytes and the strides of `tensor`, and is no node. Its `data` is null if they cannot be read.
static struct tensor * copy(void * context, const struct tensor * tensor) {
    struct tensor * result = GGML(ggml_dup_tensor, struct tensor *, void *, const void *)(context, tensor);
    size_t size = GGML(ggml_nbytes, size_t, const void *)(tensor);
    memcpy(result->nb, tensor->nb, sizeof result->nb);
    result->data = aligned_alloc(64, size / 64 * 64 + 64);
    if (result->data && !read_tensor(tensor, result->data, 0, size)) {
        free(result->data);
        result->data = NULL;
    }
    return result;
}

void * compute_on_host(const struct tensor * node) {
    void * backend = FUNCTION(ggml_backend_init_by_type)
                         ? GGML(ggml_backend_init_by_type, void *, int, const char *)(DEVICE_TYPE_CPU, NULL)
                         : NULL;
    if (!backend) {
        return NULL;
    }
    void * context = GGML(ggml_init, void *, struct context_parameters)((struct context_parameters) {CONTEXT_BYTES, NULL, true});
    struct tensor * result = copy(context, node);
    result->op = node->op;
    memcpy(result->parameters, node->parameters, sizeof result->parameters);
    bool is_right = result->data;
    for (int i = 0; i < MAX_SOURCES; i++) {
        result->sources[i] = node->sources[i] ? copy(context, node->sources[i]) : NULL;
        is_right &= !result->sources[i] || result->sources[i]->data;
    }
    void * graph = GGML(ggml_new_graph, void *, void *)(context);
    GGML(ggml_build_forward_expand, void, void *, void *)(graph, result);
    is_right = is_right && GGML(ggml_backend_supports_op, bool, void *, void *)(backend, result) &&
               GGML(ggml_backend_graph_compute, int, void *, void *)(backend, graph) == 0;
    for (int i = 0; i < MAX_SOURCES; i++) {
        free(result->sources[i] ? result->sources[i]->data : NULL);
    }
    void * bytes = result->data;
    GGML(ggml_free, void, void *)(context);
    GGML(ggml_backend_free, void, void *)(backend);
    if (!is_right) {
        free(bytes);
    }
    return is_right ? bytes : NULL;
}
