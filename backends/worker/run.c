// Places a graph's tensors between guards, computes it on one backend, and returns its outputs.
// ggml's scheduler is not used, since it would fall back to the CPU.
#include "fence.h"

#include <stdlib.h>
#include <string.h>

#define GUARD_SIZE 256
// NaN in every float type: a read past an input spoils the result.
#define POISON 0xFF
// Finite, so that a kernel which runs past both an input and an output changes these bytes.
#define CANARY 0x7B

struct guard {
    size_t offset;
    size_t size;
    uint8_t fill;
    const struct ggml_tensor * tensor;
    const char * side;
};

static struct {
    ggml_backend_buffer_t buffers[MAX_SLOTS];
    int buffer_count;
    // Spans the main buffer, since a device's memory is only reached through a tensor.
    struct ggml_tensor * arena;
    struct guard guards[2 * MAX_SLOTS];
    int guard_count;
} memory;

struct slot * slot_of(struct program * program, const struct ggml_tensor * tensor) {
    for (int i = 0; i < program->slot_count; i++) {
        if (program->slots[i].tensor == tensor) {
            return &program->slots[i];
        }
    }
    return NULL;
}

static struct ggml_tensor * root_of(struct ggml_tensor * tensor) {
    return tensor->view_src ? tensor->view_src : tensor;
}

static bool only_changes_layout(const struct ggml_tensor * node) {
    return node->op == GGML_OP_NONE || node->op == GGML_OP_VIEW || node->op == GGML_OP_RESHAPE ||
           node->op == GGML_OP_PERMUTE || node->op == GGML_OP_TRANSPOSE;
}

static ggml_backend_buffer_t kept(ggml_backend_buffer_t buffer, ggml_backend_buffer_type_t type, size_t size) {
    if (buffer) {
        memory.buffers[memory.buffer_count++] = buffer;
    } else {
        say(REPLY_FAILED, "cannot allocate %llu bytes in %s", (unsigned long long) size, ggml_backend_buft_name(type));
    }
    return buffer;
}

static bool place(ggml_backend_buffer_t buffer, struct ggml_tensor * tensor, size_t offset) {
    char * base = ggml_backend_buffer_get_base(buffer);
    return ggml_backend_tensor_alloc(buffer, tensor, base + offset) == GGML_STATUS_SUCCESS ||
           say(REPLY_FAILED, "the buffer cannot initialise a tensor");
}

// Comes before supports_op, which looks at the buffer of a weight.
static bool place_weights(struct program * program) {
    for (int i = 0; i < program->slot_count; i++) {
        const struct slot * slot = &program->slots[i];
        ggml_backend_buffer_type_t type = slot->extra_buffer_type;
        if (!type) {
            continue;
        }
        // The size that ggml's own allocator asks for.
        const size_t alignment = ggml_backend_buft_get_alignment(type);
        const size_t size = GGML_PAD(ggml_backend_buft_get_alloc_size(type, slot->tensor), alignment);
        ggml_backend_buffer_t buffer = kept(ggml_backend_buft_alloc_buffer(type, size), type, size);
        if (!buffer) {
            return false;
        }
        ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
        if (!place(buffer, slot->tensor, 0)) {
            return false;
        }
    }
    return true;
}

bool is_rpc(const struct program * program) {
    return strncmp(ggml_backend_dev_name(program->device), "RPC", 3) == 0;
}

static bool is_supported(const struct program * program) {
    // RPC claims every op without asking its server, which here is the CPU.
    ggml_backend_dev_t device = is_rpc(program) ? ggml_backend_dev_by_name("CPU") : program->device;
    for (int i = 0; i < ggml_graph_n_nodes(program->graph); i++) {
        const struct ggml_tensor * node = ggml_graph_node(program->graph, i);
        if (!only_changes_layout(node) && !ggml_backend_dev_supports_op(device, node)) {
            return say(REPLY_DECLINED, "supports_op declines %s", ggml_op_desc(node));
        }
    }
    return true;
}

static void mark_what_may_change(struct program * program) {
    for (int i = 0; i < program->slot_count; i++) {
        const struct slot * slot = &program->slots[i];
        struct slot * root = slot->is_output ? slot_of(program, root_of(slot->tensor)) : NULL;
        if (root) {
            root->may_change = true;
        }
        if (slot->shares_memory_with) {
            slot->shares_memory_with->may_change = true;
        }
    }
}

// Lays out guard, tensor, guard for each tensor that owns memory, and returns the total size.
// The backend's own padding after a tensor is left alone, since CUDA relies on its zeros.
static size_t plan_guards(struct program * program, ggml_backend_buffer_type_t type) {
    const size_t alignment = ggml_backend_buft_get_alignment(type);
    const size_t guard_size = GGML_PAD(GUARD_SIZE, alignment);
    struct ggml_context * context = program->context;
    size_t offset = 0;
    for (struct ggml_tensor * t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) {
        const struct slot * slot = slot_of(program, t);
        if (t->view_src || t->buffer || (slot && slot->shares_memory_with)) {
            continue;
        }
        if (memory.guard_count == 2 * MAX_SLOTS) {
            die("a program is too large");
        }
        const uint8_t fill = slot && slot->data && !slot->may_change ? POISON : CANARY;
        const size_t end = offset + guard_size + ggml_backend_buft_get_alloc_size(type, t);
        const size_t next = GGML_PAD(end, alignment) + guard_size;
        memory.guards[memory.guard_count++] = (struct guard) {offset, guard_size, fill, t, "before"};
        memory.guards[memory.guard_count++] = (struct guard) {end, next - end, fill, t, "after"};
        offset = next;
    }
    return offset;
}

static bool place_tensors(struct program * program) {
    ggml_backend_buffer_type_t type = ggml_backend_get_default_buffer_type(program->backend);
    const size_t size = plan_guards(program, type);
    memory.arena = ggml_new_tensor_1d(program->context, GGML_TYPE_I8, (int64_t) size);
    const size_t padded = ggml_backend_buft_get_alloc_size(type, memory.arena);
    ggml_backend_buffer_t buffer = kept(fenced_buffer(program, padded), type, padded);
    if (!buffer) {
        return false;
    }
    if (!place(buffer, memory.arena, 0)) {
        return false;
    }
    if (ggml_backend_buffer_is_host(buffer) || is_cuda_or_hip(program)) {
        ggml_backend_buffer_clear(buffer, POISON);
    } else {
        // Vulkan's clear sets only one byte in four.
        ggml_backend_tensor_set(memory.arena, memset(staging_memory(size), POISON, size), 0, size);
    }
    for (int i = 0; i < memory.guard_count; i += 2) {
        const struct guard * before = &memory.guards[i];
        if (!place(buffer, (struct ggml_tensor *) before->tensor, before->offset + before->size)) {
            return false;
        }
    }
    struct ggml_context * context = program->context;
    for (struct ggml_tensor * t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) {
        const struct slot * slot = slot_of(program, t);
        if (slot && slot->shares_memory_with) {
            const char * address = slot->shares_memory_with->tensor->data;
            if (!place(buffer, t, (size_t) (address - (char *) memory.arena->data))) {
                return false;
            }
        } else if (t->view_src && !t->buffer && ggml_backend_view_init(t) != GGML_STATUS_SUCCESS) {
            return say(REPLY_FAILED, "the buffer cannot initialise a view");
        }
    }
    return true;
}

static void upload(const struct program * program) {
    for (int i = 0; i < memory.guard_count; i++) {
        const struct guard * guard = &memory.guards[i];
        if (guard->fill != POISON) {
            void * fill = memset(staging_memory(guard->size), guard->fill, guard->size);
            ggml_backend_tensor_set(memory.arena, fill, guard->offset, guard->size);
        }
    }
    for (int i = 0; i < program->slot_count; i++) {
        const struct slot * slot = &program->slots[i];
        if (slot->data) {
            upload_data(slot);
        }
    }
}

static bool compute(const struct program * program, int threads) {
    say(REPLY_PHASE, "compute");
    const enum ggml_status status = fenced_compute(program, threads);
    say(REPLY_PHASE, "read");
    return status == GGML_STATUS_SUCCESS || say(REPLY_FAILED, "compute returned %s", ggml_status_to_string(status));
}

static const char * role(struct program * program, const struct ggml_tensor * tensor) {
    const struct slot * slot = slot_of(program, tensor);
    return slot && slot->data ? tensor->name : ggml_op_desc(tensor);
}

static bool rest_is_unchanged(struct program * program) {
    for (int i = 0; i < memory.guard_count; i++) {
        const struct guard * guard = &memory.guards[i];
        uint8_t * bytes = staging_memory(guard->size);
        ggml_backend_tensor_get(memory.arena, bytes, guard->offset, guard->size);
        if (bytes[0] != guard->fill || memcmp(bytes, bytes + 1, guard->size - 1) != 0) {
            return say(REPLY_OVERWRITTEN, "the guard bytes %s `%s` were overwritten", guard->side,
                       role(program, guard->tensor));
        }
    }
    for (int i = 0; i < program->slot_count; i++) {
        const struct slot * slot = &program->slots[i];
        // Repacked weights cannot be read back.
        if (slot->data && !slot->may_change && !slot->extra_buffer_type && !has_its_data(slot)) {
            return say(REPLY_OVERWRITTEN, "the input `%s` was overwritten", slot->tensor->name);
        }
    }
    return true;
}

// Sends all of the memory under an output, so that the judge also sees the gaps of a view.
void send_tensor(struct program * program, int index, enum reply tag) {
    struct ggml_tensor * tensor = program->slots[index].tensor;
    struct ggml_tensor * root = root_of(tensor);
    const struct slot * root_slot = slot_of(program, root);
    frame_begin(tag);
    put_i64(index);
    put_i64(root_slot ? root_slot - program->slots : -1);
    put_text(ggml_type_name(tensor->type));
    for (int i = 0; i < 4; i++) {
        put_i64(tensor->ne[i]);
    }
    for (int i = 0; i < 4; i++) {
        put_i64((int64_t) tensor->nb[i]);
    }
    put_i64((int64_t) tensor->view_offs);
    void * bytes = put_space(ggml_nbytes(root));
    ggml_backend_tensor_get(root, bytes, 0, ggml_nbytes(root));
    swap_elements(root->type, bytes, ggml_nbytes(root));
    frame_end();
}

static bool run(struct program * program) {
    const int threads = (int) take_i64();
    say(REPLY_PHASE, "prepare");
    mark_what_may_change(program);
    if (!place_weights(program) || !is_supported(program) || !place_tensors(program)) {
        return false;
    }
    upload(program);
    if (!compute(program, threads) || !rest_is_unchanged(program)) {
        return false;
    }
    for (int i = 0; i < program->slot_count; i++) {
        if (program->slots[i].is_output) {
            send_tensor(program, i, REPLY_TENSOR);
        }
    }
    return true;
}

bool step_run(struct program * program) {
    memory.buffer_count = memory.guard_count = 0;
    const bool completed = survive_asserts(run, program);
    for (int i = 0; i < memory.buffer_count; i++) {
        ggml_backend_buffer_free(memory.buffers[i]);
    }
    return completed;
}
