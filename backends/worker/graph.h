// The backends and the memory that the graphs of one program share.
#pragma once

#include "ggml-alloc.h"
#include "worker.h"

#define GRAPH_SIZE 1024

// In the scheduler's order. Without a scheduler there is only the first.
enum side { SIDE_DEVICE, SIDE_HOST, SIDES };

enum route { ROUTE_DEVICE_ALONE, ROUTE_HOST_ALONE, ROUTE_SCHEDULER, ROUTE_PIPELINED };

struct graphs {
    ggml_backend_t backends[SIDES];
    // One of these two is set.
    ggml_backend_sched_t scheduler;
    ggml_gallocr_t allocator;
    // Holds the weights and the state while the program's context holds a graph.
    struct ggml_context * lasting_context;
    ggml_backend_buffer_t buffers[MAX_SLOTS];
    int buffer_count;
};

extern struct graphs graphs;

static inline ggml_backend_dev_t device_on(int side) {
    return ggml_backend_get_device(graphs.backends[side]);
}

static inline ggml_backend_buffer_type_t memory_on(int side) {
    return ggml_backend_get_default_buffer_type(graphs.backends[side]);
}

// passes.c

void set_inputs(const struct program * program);
// Computes the graph that was last allocated, with no pause, and waits for it.
enum ggml_status compute_whole_graph(struct program * program);
