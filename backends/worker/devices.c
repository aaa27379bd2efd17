// Tells the supervisor what this build has.
#include "worker.h"

void * backend_function(ggml_backend_dev_t device, const char * name) {
    ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(device);
    return registry ? ggml_backend_reg_get_proc_address(registry, name) : NULL;
}

ggml_backend_buffer_type_t * extra_buffer_types(ggml_backend_dev_t device) {
    static ggml_backend_buffer_type_t none[1];
    ggml_backend_dev_get_extra_bufts_t list;
    *(void **) &list = backend_function(device, "ggml_backend_dev_get_extra_bufts");
    ggml_backend_buffer_type_t * types = list ? list(device) : NULL;
    return types ? types : none;
}

static void put_fact(const char * key, const char * value) {
    put_text(key);
    put_text(value);
}

static void put_cpu_features(ggml_backend_dev_t cpu) {
    ggml_backend_get_features_t list;
    *(void **) &list = backend_function(cpu, "ggml_backend_get_features");
    const struct ggml_backend_feature * feature = list ? list(ggml_backend_dev_backend_reg(cpu)) : NULL;
    for (; feature && feature->name; feature++) {
        put_fact("cpu feature", feature->name);
    }
}

static void put_device(ggml_backend_dev_t device) {
    struct ggml_backend_dev_props props = {
        .name = ggml_backend_dev_name(device),
        .description = ggml_backend_dev_description(device),
    };
    // llama.cpp asks each device this way. That would open a context on every GPU, so only the CPU is asked.
    if (ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU) {
        ggml_backend_dev_get_props(device, &props);
        put_cpu_features(device);
    }
    put_fact("device", props.name);
    put_fact("description", props.description);
    put_fact("backend", ggml_backend_reg_name(ggml_backend_dev_backend_reg(device)));
    for (ggml_backend_buffer_type_t * type = extra_buffer_types(device); *type; type++) {
        put_fact("buffer", ggml_backend_buft_name(*type));
    }
}

void say_hello(void) {
    frame_begin(REPLY_HELLO);
    put_fact("steps", "tiles and quantising");
    put_fact("op", "ggml_quantize_chunk");
    for (size_t i = 0; i < ggml_backend_dev_count(); i++) {
        put_device(ggml_backend_dev_get(i));
    }
    for (int op = 0; op < GGML_OP_COUNT; op++) {
        put_fact("op", ggml_op_name((enum ggml_op) op));
    }
    for (int op = 0; op < GGML_UNARY_OP_COUNT; op++) {
        put_fact("op", ggml_unary_op_name((enum ggml_unary_op) op));
    }
#ifdef HAS_GLU
    for (int op = 0; op < GGML_GLU_OP_COUNT; op++) {
        put_fact("op", ggml_glu_op_name((enum ggml_glu_op) op));
    }
#endif
    for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        // A removed type keeps its number and has no size.
        if (ggml_blck_size((enum ggml_type) type) > 0) {
            put_fact("type", ggml_type_name((enum ggml_type) type));
        }
    }
    frame_end();
    wire_flush();
}
