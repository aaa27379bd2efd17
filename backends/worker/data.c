// An input's bytes: how they arrive, go into their tensor, and are checked afterwards.
#include "fence.h"

#include <string.h>

static bool take_data(struct slot * slot) {
    ggml_set_name(slot->tensor, take_text());
    size_t size = (size_t) take_i64();
    slot->data = take_bytes(size);
    swap_elements(slot->tensor->type, (void *) slot->data, size);
    if (slot->is_tiled) {
        size = slot->whole[0] * slot->whole[1] * slot->whole[2] * slot->whole[3];
    }
    return size == ggml_nbytes(slot->tensor) ||
           say(REPLY_FAILED, "ggml gives `%s` %llu bytes, and its format has %llu", slot->tensor->name,
               (unsigned long long) ggml_nbytes(slot->tensor), (unsigned long long) size);
}

bool step_data(struct program * program) {
    return take_data(take_slot(program));
}

bool step_tiled_data(struct program * program) {
    struct slot * slot = take_slot(program);
    slot->is_tiled = true;
    for (int i = 0; i < 4; i++) {
        slot->tile[i] = (size_t) take_i64();
        slot->whole[i] = (size_t) take_i64();
    }
    return take_data(slot);
}

// Fills `memory` with copies of the tile, or says whether it still holds them.
static bool match_tiles(const struct slot * slot, uint8_t * memory, bool fills) {
    const size_t *tile = slot->tile, *whole = slot->whole;
    const size_t plane = tile[0] * tile[1];
    for (size_t i = 0; i < whole[2] * whole[3]; i++) {
        const size_t number = i % whole[2] % tile[2] + i / whole[2] % tile[3] * tile[2];
        const uint8_t * source = (const uint8_t *) slot->data + number * plane;
        for (size_t left = whole[0] * whole[1]; left > 0;) {
            const size_t size = left < plane ? left : plane;
            if (fills) {
                memcpy(memory, source, size);
            } else if (memcmp(memory, source, size) != 0) {
                return false;
            }
            memory += size;
            left -= size;
        }
    }
    return true;
}

// Any other buffer may rearrange a tensor, and must be given all of it at once.
static bool is_plain_memory(const struct slot * slot) {
    return ggml_backend_buffer_is_host(slot->tensor->buffer) && !slot->extra_buffer_type;
}

void upload_data(const struct slot * slot) {
    const size_t size = ggml_nbytes(slot->tensor);
    if (!slot->is_tiled) {
        ggml_backend_tensor_set(slot->tensor, slot->data, 0, size);
    } else if (is_plain_memory(slot)) {
        match_tiles(slot, slot->tensor->data, true);
    } else {
        void * whole = staging_memory(size);
        match_tiles(slot, whole, true);
        ggml_backend_tensor_set(slot->tensor, whole, 0, size);
    }
}

bool has_its_data(const struct slot * slot) {
    const size_t size = ggml_nbytes(slot->tensor);
    void * bytes = slot->tensor->data;
    if (!is_plain_memory(slot)) {
        ggml_backend_tensor_get(slot->tensor, bytes = staging_memory(size), 0, size);
    }
    return slot->is_tiled ? match_tiles(slot, bytes, false) : memcmp(bytes, slot->data, size) == 0;
}

// Replaces a tensor's data, from some row on, by what ggml's quantiser makes of another's.
bool step_quantise(struct program * program) {
    struct slot * target = take_slot(program);
    const struct slot * source = take_slot(program);
    const struct slot * importance = take_slot(program);
    const int64_t first = take_i64();
    const struct ggml_tensor * tensor = target->tensor;
    if (!is_cpu(program) && !is_rpc(program)) {
        return say(REPLY_DECLINED, "the quantiser is no part of this backend");
    }
    if (!importance && ggml_quantize_requires_imatrix(tensor->type)) {
        return say(REPLY_DECLINED, "%s needs an importance matrix", ggml_type_name(tensor->type));
    }
    say(REPLY_PHASE, "compute");
    // The request's bytes have no alignment.
    const size_t source_size = ggml_nbytes(source->tensor);
    const size_t importance_size = importance ? ggml_nbytes(importance->tensor) : 0;
    char * floats = memcpy(staging_memory(source_size + importance_size), source->data, source_size);
    const float * weights = importance ? memcpy(floats + source_size, importance->data, importance_size) : NULL;
    void * result = memcpy(result_memory(ggml_nbytes(tensor)), target->data, ggml_nbytes(tensor));
    const int64_t width = tensor->ne[0];
    ggml_quantize_chunk(tensor->type, (float *) floats, result, first * width, tensor->ne[1] - first, width, weights);
    target->data = result;
    return true;
}
