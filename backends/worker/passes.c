// Computes a whole graph: sets its inputs, pauses where asked, and sends what is read.
#include "graph.h"

#include <string.h>

// NaN in every float type. Without it, a node that is never written could hold the last run's right answer.
#define POISON 0xFF

static void poison_compute_memory(struct program * program) {
    ggml_backend_buffer_t last = NULL;
    for (int i = 0; i < ggml_graph_n_nodes(program->graph); i++) {
        ggml_backend_buffer_t buffer = ggml_graph_node(program->graph, i)->buffer;
        if (buffer && buffer != last && ggml_backend_buffer_get_usage(buffer) == GGML_BACKEND_BUFFER_USAGE_COMPUTE) {
            ggml_backend_buffer_clear(last = buffer, POISON);
        }
    }
}

void set_inputs(const struct program * program) {
    for (int i = 0; i < program->slot_count; i++) {
        const struct slot * slot = &program->slots[i];
        if (slot->data) {
            ggml_backend_tensor_set(slot->tensor, slot->data, 0, ggml_nbytes(slot->tensor));
        }
    }
}

static bool at_node(struct ggml_tensor * node, bool is_question, void * data) {
    struct program * program = data;
    const struct slot * slot = slot_of(program, node);
    if (is_question) {
        return slot && slot->pauses;
    }
    // Both leave at once, so that a crash shows how far the graph got.
    const int index = (int) (slot - program->slots);
    if (!slot->is_output) {
        send_tensor(program, index, REPLY_READING);
    }
    note("passed", "", index);
    wire_flush();
    return true;
}

enum ggml_status compute_whole_graph(struct program * program) {
    return graphs.scheduler ? ggml_backend_sched_graph_compute(graphs.scheduler, program->graph)
                            : ggml_backend_graph_compute(graphs.backends[SIDE_DEVICE], program->graph);
}

// What the scheduler does for its callback. ggml has no public view of part of a graph, and a new
// graph would lack the use counts that fusion needs, so a leaf stands in for each node outside the part.
static enum ggml_status compute_in_parts(struct program * program) {
    static struct ggml_tensor * all[GRAPH_SIZE];
    struct ggml_tensor ** nodes = ggml_graph_nodes(program->graph);
    const int count = ggml_graph_n_nodes(program->graph);
    memcpy(all, nodes, (size_t) count * sizeof *nodes);
    struct ggml_tensor * leaf = all[0]->src[0];
    enum ggml_status status = GGML_STATUS_SUCCESS;
    for (int first = 0, last = 0; last < count && status == GGML_STATUS_SUCCESS; last++) {
        const bool pauses = at_node(all[last], true, program);
        if (!pauses && last + 1 < count) {
            continue;
        }
        for (int i = 0; i < count; i++) {
            nodes[i] = i >= first && i <= last ? all[i] : leaf;
        }
        status = compute_whole_graph(program);
        if (pauses && status == GGML_STATUS_SUCCESS) {
            at_node(all[last], false, program);
        }
        first = last + 1;
    }
    memcpy(nodes, all, (size_t) count * sizeof *nodes);
    return status;
}

static enum ggml_status compute_with_pauses(struct program * program) {
    bool pauses = false;
    for (int i = 0; i < program->slot_count; i++) {
        pauses |= program->slots[i].pauses;
    }
    if (!pauses) {
        return compute_whole_graph(program);
    }
    if (!graphs.scheduler) {
        return compute_in_parts(program);
    }
    ggml_backend_sched_set_eval_callback(graphs.scheduler, at_node, program);
    const enum ggml_status status = compute_whole_graph(program);
    ggml_backend_sched_set_eval_callback(graphs.scheduler, NULL, NULL);
    return status;
}

static void note_where_nodes_run(const struct program * program) {
    for (int i = 0; i < program->slot_count; i++) {
        if (program->slots[i].is_node) {
            ggml_backend_t backend = graphs.scheduler
                                         ? ggml_backend_sched_get_tensor_backend(graphs.scheduler, program->slots[i].tensor)
                                         : graphs.backends[SIDE_DEVICE];
            note("placed", backend ? ggml_backend_dev_name(ggml_backend_get_device(backend)) : "nowhere", i);
        }
    }
}

bool step_compute(struct program * program) {
    note_where_nodes_run(program);
    poison_compute_memory(program);
    set_inputs(program);
    say(REPLY_PHASE, "compute");
    const enum ggml_status status = compute_with_pauses(program);
    say(REPLY_PHASE, "read");
    if (status != GGML_STATUS_SUCCESS) {
        return say(REPLY_FAILED, "compute returned %s", ggml_status_to_string(status));
    }
    for (int i = 0; i < program->slot_count; i++) {
        if (program->slots[i].is_output) {
            send_tensor(program, i, REPLY_READING);
        }
    }
    note("computed", "", 0);
    say(REPLY_PHASE, "prepare");
    return true;
}

// Counts down to zero, where it first asks for a stop, and then goes negative.
static bool asks_for_stop(void * calls_left) {
    return --*(int64_t *) calls_left <= 0;
}

static void set_abort_callbacks(ggml_abort_callback callback, void * data) {
    for (int side = 0; side < SIDES && graphs.backends[side]; side++) {
        ggml_backend_set_abort_callback_t set;
        *(void **) &set = backend_function(device_on(side), "ggml_backend_set_abort_callback");
        if (set) {
            set(graphs.backends[side], callback, data);
        }
    }
}

bool step_interrupt(struct program * program) {
    int64_t calls_left = take_i64();
    poison_compute_memory(program);
    set_inputs(program);
    set_abort_callbacks(asks_for_stop, &calls_left);
    say(REPLY_PHASE, "compute");
    const enum ggml_status status = compute_whole_graph(program);
    set_abort_callbacks(NULL, NULL);
    if (calls_left <= 0) {
        note("interrupted", status == GGML_STATUS_ABORTED ? "" : ggml_status_to_string(status), -calls_left);
    }
    return calls_left <= 0 || status == GGML_STATUS_SUCCESS ||
           say(REPLY_FAILED, "compute returned %s", ggml_status_to_string(status));
}
