// One layer of a made-up model, for three tokens. It has what a tracer must mind: repacked weights, nodes that
// overwrite their inputs, a cache, and a state that would double if a graph were simply computed twice.
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml.h"

#define WIDTH 64

static struct ggml_context * context(void) {
    return ggml_init((struct ggml_init_params) {1 << 20, NULL, true});
}

static struct ggml_tensor * weights(ggml_backend_buffer_type_t where, enum ggml_type type, int rows, float size) {
    struct ggml_context * own = context();
    struct ggml_tensor * tensor = ggml_new_tensor_2d(own, type, WIDTH, rows);
    ggml_backend_alloc_ctx_tensors_from_buft(own, where);
    float * values = malloc(sizeof(float) * WIDTH * rows);
    void * bytes = malloc(ggml_nbytes(tensor));
    for (int i = 0; i < WIDTH * rows; i++) {
        values[i] = size * sinf((float) (i * (i % 97 + rows)));
    }
    ggml_quantize_chunk(type, values, bytes, 0, rows, WIDTH, NULL);
    ggml_backend_tensor_set(tensor, bytes, 0, ggml_nbytes(tensor));
    return tensor;
}

int main(int count, char ** arguments) {
    const char * route = count > 1 ? arguments[1] : "";
    ggml_backend_reg_t plugin = ggml_backend_load(getenv("PLUGIN"));
    ggml_backend_dev_t device = ggml_backend_reg_dev_get(plugin, 0);
    ggml_backend_t backend = ggml_backend_dev_init(device, NULL);
    ggml_backend_buffer_type_t plain = ggml_backend_dev_buffer_type(device);
    ggml_backend_dev_get_extra_bufts_t extras = ggml_backend_reg_get_proc_address(plugin, "ggml_backend_dev_get_extra_bufts");
    ggml_backend_buffer_type_t repacked = extras(device)[0] ? extras(device)[0] : plain;

    struct ggml_tensor * embedding = weights(plain, GGML_TYPE_Q8_0, 500, 1);
    struct ggml_tensor * gain = weights(plain, GGML_TYPE_F32, 1, 2);
    struct ggml_tensor * up = weights(repacked, GGML_TYPE_Q4_0, 2 * WIDTH, 40);
    struct ggml_tensor * cache = weights(plain, GGML_TYPE_F32, 300, 1);
    struct ggml_tensor * state = weights(plain, GGML_TYPE_F32, 1, 1);
    ggml_backend_sched_t scheduler = ggml_backend_sched_new(&backend, NULL, 1, GGML_DEFAULT_GRAPH_SIZE, false, false);
    ggml_gallocr_t allocator = ggml_gallocr_new(plain);

    for (int32_t token = 7; token < 10; token++) {
        struct ggml_context * ctx = context();
        struct ggml_tensor * id = ggml_new_tensor_1d(ctx, GGML_TYPE_I32, 1);
        ggml_set_input(id);
        struct ggml_tensor * x = ggml_rms_norm(ctx, ggml_get_rows(ctx, embedding, id), 1e-5f);
        struct ggml_tensor * normed = ggml_set_name(ggml_mul(ctx, x, gain), "normed-3");
        x = ggml_set_name(ggml_swiglu(ctx, ggml_mul_mat(ctx, up, normed)), "gate-3");
        x = ggml_scale(ctx, ggml_add(ctx, x, normed), 1e-3f);
        if (strcmp(route, "overflow") == 0) {
            x = ggml_set_name(ggml_exp(ctx, ggml_scale(ctx, x, 1e6f)), "spoilt");
        }
        struct ggml_cgraph * graph = ggml_new_graph(ctx);
        ggml_build_forward_expand(graph, ggml_set_rows(ctx, cache, normed, id));
        struct ggml_tensor * result = ggml_sum_rows(ctx, ggml_add_inplace(ctx, state, x));
        ggml_set_output(result);
        ggml_build_forward_expand(graph, result);

        if (strcmp(route, "scheduler") == 0) {
            ggml_backend_sched_reset(scheduler);
            ggml_backend_sched_alloc_graph(scheduler, graph);
        } else {
            ggml_gallocr_alloc_graph(allocator, graph);
        }
        ggml_backend_tensor_set(id, &token, 0, sizeof token);
        if (strcmp(route, "scheduler") == 0) {
            ggml_backend_sched_graph_compute(scheduler, graph);
        } else if (strcmp(route, "direct") == 0) {
            int (*compute)(void *, void *, int) = dlsym(dlopen(getenv("PLUGIN"), RTLD_LAZY), "ggml_graph_compute_with_ctx");
            compute(ctx, graph, 2);
        } else {
            ggml_backend_graph_compute(backend, graph);
        }
        printf("%a %a\n", *(float *) result->data, ((float *) cache->data)[token * WIDTH]);
    }
    return 0;
}
