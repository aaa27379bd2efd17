// Runs graphs as a real program does: backends and weights that last, and for each graph, memory
// from ggml's graph allocator or its scheduler.
#include "graph.h"

#include <stdlib.h>

struct graphs graphs;

// The backend of lone nodes, while the graphs borrow it.
static ggml_backend_t borrowed;
static struct ggml_threadpool * threadpool;
static void (*free_threadpool)(struct ggml_threadpool *);

// As in llama.cpp, the scheduler's CPU keeps its threads from one graph to the next.
static void open_threadpool(ggml_backend_dev_t cpu, int threads) {
    struct ggml_threadpool * (*new_threadpool)(struct ggml_threadpool_params *);
    void (*set_threadpool)(ggml_backend_t, struct ggml_threadpool *);
    *(void **) &new_threadpool = backend_function(cpu, "ggml_threadpool_new");
    *(void **) &set_threadpool = backend_function(cpu, "ggml_backend_cpu_set_threadpool");
    *(void **) &free_threadpool = backend_function(cpu, "ggml_threadpool_free");
    if (new_threadpool && set_threadpool && free_threadpool) {
        struct ggml_threadpool_params parameters = ggml_threadpool_params_default(threads);
        // Cases use more threads than there are cores, where polling wastes time slices.
        parameters.poll = 0;
        set_threadpool(graphs.backends[SIDE_HOST], threadpool = new_threadpool(&parameters));
    }
}

static void close_backends(void) {
    ggml_backend_sched_free(graphs.scheduler);
    ggml_gallocr_free(graphs.allocator);
    for (int side = 0; side < SIDES; side++) {
        if (graphs.backends[side] != borrowed) {
            ggml_backend_free(graphs.backends[side]);
        } else if (borrowed) {
            ggml_backend_synchronize(borrowed);
        }
        graphs.backends[side] = NULL;
    }
    borrowed = NULL;
    if (threadpool) {
        free_threadpool(threadpool);
    }
    threadpool = NULL;
    graphs.scheduler = NULL;
    graphs.allocator = NULL;
}

void close_graphs(struct program * program) {
    close_backends();
    while (graphs.buffer_count > 0) {
        ggml_backend_buffer_free(graphs.buffers[--graphs.buffer_count]);
    }
    if (graphs.lasting_context) {
        ggml_free(program->context);
        program->context = graphs.lasting_context;
        graphs.lasting_context = NULL;
    }
}

static bool open_backend(enum side side, ggml_backend_dev_t device, bool apart, int threads) {
    ggml_backend_t backend = side == SIDE_DEVICE && borrowed ? borrowed
                             : apart                         ? open_cpu_apart(device)
                                                             : ggml_backend_dev_init(device, NULL);
    if (!backend) {
        return apart ? say(REPLY_ABSENT, "a split on the CPU alone needs ggml's source")
                     : say(REPLY_FAILED, "ggml cannot open %s again", ggml_backend_dev_name(device));
    }
    ggml_backend_set_n_threads_t set_threads;
    *(void **) &set_threads = backend_function(device, "ggml_backend_set_n_threads");
    if (set_threads) {
        set_threads(backend, threads);
    }
    graphs.backends[side] = backend;
    return true;
}

// The host computes in the device's pinned memory, if it has any, as in llama.cpp.
static ggml_backend_buffer_type_t compute_memory_on(int side) {
    ggml_backend_buffer_type_t pinned = ggml_backend_dev_host_buffer_type(device_on(SIDE_DEVICE));
    return side == SIDE_HOST && pinned ? pinned : memory_on(side);
}

static void open_scheduler(bool pipelined) {
    ggml_backend_buffer_type_t types[SIDES] = {compute_memory_on(SIDE_DEVICE), compute_memory_on(SIDE_HOST)};
#ifdef HAS_OP_OFFLOAD
    graphs.scheduler = ggml_backend_sched_new(graphs.backends, types, SIDES, GRAPH_SIZE, pipelined, true);
#else
    graphs.scheduler = ggml_backend_sched_new(graphs.backends, types, SIDES, GRAPH_SIZE, pipelined);
#endif
}

// A second open replaces the backends and the allocator. Weights and state stay.
bool step_open(struct program * program) {
    const int threads = (int) take_i64();
    const enum route route = (enum route) take_u8();
    say(REPLY_PHASE, "prepare");
    const bool is_first = !graphs.backends[SIDE_DEVICE];
    close_backends();
    // A new CUDA backend must make its streams, its pools and cuBLAS's handles.
    if (is_first && route != ROUTE_HOST_ALONE && is_cuda_or_hip(program)) {
        borrowed = program->backend;
    }
    ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    if (!cpu && route != ROUTE_DEVICE_ALONE) {
        return say(REPLY_ABSENT, "this build has no CPU backend, which the scheduler needs");
    }
    if (route == ROUTE_DEVICE_ALONE || route == ROUTE_HOST_ALONE) {
        if (!open_backend(SIDE_DEVICE, route == ROUTE_HOST_ALONE ? cpu : program->device, false, threads)) {
            return false;
        }
        graphs.allocator = ggml_gallocr_new(memory_on(SIDE_DEVICE));
        return true;
    }
    if (!open_backend(SIDE_DEVICE, program->device, program->device == cpu, threads) ||
        !open_backend(SIDE_HOST, cpu, false, threads)) {
        return false;
    }
    open_threadpool(cpu, threads);
    open_scheduler(route == ROUTE_PIPELINED);
    return true;
}

bool step_reside(struct program * program) {
    struct slot * slot = take_slot(program);
    const enum side side = (enum side) take_u8();
    const bool is_weight = take_u8();
    ggml_backend_buffer_type_t type =
        slot->extra_buffer_type ? slot->extra_buffer_type : memory_on(graphs.scheduler ? side : SIDE_DEVICE);
    ggml_backend_buffer_t buffer =
        ggml_backend_buft_alloc_buffer(type, ggml_backend_buft_get_alloc_size(type, slot->tensor));
    if (!buffer) {
        return say(REPLY_FAILED, "cannot allocate `%s` in %s", slot->tensor->name, ggml_backend_buft_name(type));
    }
    graphs.buffers[graphs.buffer_count++] = buffer;
    if (is_weight) {
        ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    }
    if (ggml_backend_tensor_alloc(buffer, slot->tensor, ggml_backend_buffer_get_base(buffer)) != GGML_STATUS_SUCCESS) {
        return say(REPLY_FAILED, "the buffer cannot initialise a tensor");
    }
    upload_data(slot);
    slot->data = NULL;
    return true;
}

// Every graph is built in the same memory, as in llama.cpp, so a backend that remembers addresses meets them again.
bool step_graph(struct program * program) {
    static void * bytes;
    const size_t size = 2 * GRAPH_SIZE * ggml_tensor_overhead() + ggml_graph_overhead_custom(GRAPH_SIZE, false);
    const int64_t lasting_slots = take_i64();
    if (!bytes && !(bytes = malloc(size))) {
        die("out of memory");
    }
    if (graphs.lasting_context) {
        ggml_free(program->context);
    } else {
        graphs.lasting_context = program->context;
    }
    program->slot_count = (int) lasting_slots;
    program->context = ggml_init((struct ggml_init_params) {size, bytes, true});
    program->graph = ggml_new_graph_custom(program->context, GRAPH_SIZE, false);
    return true;
}

static bool runs_on(int side, const struct ggml_tensor * node) {
    ggml_backend_t backend = graphs.backends[side];
    // A node that writes into lasting memory runs where that memory is.
    ggml_backend_buffer_t buffer = node->view_src ? node->view_src->buffer : NULL;
    return backend && ggml_backend_supports_op(backend, node) &&
           (!buffer || ggml_backend_supports_buft(backend, ggml_backend_buffer_get_type(buffer)));
}

bool step_node(struct program * program) {
    struct slot * slot = take_slot(program);
    const int side = take_u8();
    slot->is_node = true;
    slot->pauses = take_u8();
    slot->is_output = take_u8();
    ggml_build_forward_expand(program->graph, slot->tensor);
    if (graphs.scheduler && side < SIDES && runs_on(side, slot->tensor)) {
        slot->pinned_to = graphs.backends[side];
    }
    return runs_on(SIDE_DEVICE, slot->tensor) || runs_on(SIDE_HOST, slot->tensor) ||
           say(REPLY_DECLINED, "supports_op declines %s", ggml_op_desc(slot->tensor));
}

static void note_sizes(const char * what, const size_t * sizes) {
    for (int side = 0; side < SIDES && graphs.backends[side]; side++) {
        note(what, ggml_backend_dev_name(device_on(side)), (int64_t) sizes[side]);
    }
}

static void note_buffer_sizes(const char * what) {
    size_t sizes[SIDES];
    for (int side = 0; side < SIDES && graphs.backends[side]; side++) {
        sizes[side] = graphs.scheduler ? ggml_backend_sched_get_buffer_size(graphs.scheduler, graphs.backends[side])
                                       : ggml_gallocr_get_buffer_size(graphs.allocator, 0);
    }
    note_sizes(what, sizes);
}

static void reset_scheduler(const struct program * program) {
    ggml_backend_sched_reset(graphs.scheduler);
    for (int i = 0; i < program->slot_count; i++) {
        if (program->slots[i].pinned_to) {
            ggml_backend_sched_set_tensor_backend(graphs.scheduler, program->slots[i].tensor, program->slots[i].pinned_to);
        }
    }
}

#ifdef HAS_SIZE_ESTIMATE
// A buffer type may add to what it is asked for: Vulkan's pinned memory adds 32 bytes.
static size_t as_allocated(ggml_backend_buffer_type_t type, size_t size) {
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, size);
    size = buffer ? ggml_backend_buffer_get_size(buffer) : size;
    ggml_backend_buffer_free(buffer);
    return size;
}
#endif

// What ggml says that a graph will need, without allocating it. llama.cpp fits a model to a device by this.
static bool estimate(const struct program * program) {
#ifdef HAS_SIZE_ESTIMATE
    size_t sizes[SIDES] = {0};
    if (graphs.scheduler) {
        // It drops every pin, so it would describe another graph.
        for (int i = 0; i < program->slot_count; i++) {
            if (program->slots[i].pinned_to) {
                return true;
            }
        }
        ggml_backend_sched_reserve_size(graphs.scheduler, program->graph, sizes);
    } else {
        ggml_gallocr_reserve_n_size(graphs.allocator, program->graph, NULL, NULL, sizes);
    }
    for (int side = 0; side < SIDES && graphs.backends[side]; side++) {
        sizes[side] = as_allocated(compute_memory_on(side), sizes[side]);
    }
    note_sizes("estimated", sizes);
#else
    (void) program;
#endif
    return true;
}

static bool reserve(const struct program * program) {
    if (graphs.scheduler ? !ggml_backend_sched_reserve(graphs.scheduler, program->graph)
                         : !ggml_gallocr_reserve(graphs.allocator, program->graph)) {
        return say(REPLY_FAILED, "ggml cannot reserve memory for the graph");
    }
    note_buffer_sizes("reserved");
    return true;
}

static bool allocate(const struct program * program) {
    if (graphs.scheduler ? !ggml_backend_sched_alloc_graph(graphs.scheduler, program->graph)
                         : !ggml_gallocr_alloc_graph(graphs.allocator, program->graph)) {
        return say(REPLY_FAILED, "ggml cannot allocate the graph");
    }
    note_buffer_sizes("allocated");
    return true;
}

bool step_memory(struct program * program) {
    const int what = take_u8();
    if (graphs.scheduler) {
        reset_scheduler(program);
    }
    return what == 0 ? estimate(program) : what == 1 ? reserve(program) : allocate(program);
}
