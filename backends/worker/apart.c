// A second CPU backend whose memory counts as a device's. With it, a build that has only the CPU
// still makes ggml's scheduler split a graph and copy between the parts. ggml computes everything.
#include "worker.h"

// A build that came without its source lacks this header.
#if __has_include("ggml-backend-impl.h")
#include "ggml-backend-impl.h"

#define NAME "CPU-apart"
// The batch size from which GPU backends ask for a product whose weights are on the host.
#define OFFLOAD_BATCH 32

static struct ggml_backend_device second;
static struct ggml_backend_buffer_type memory;

static const char * device_name(ggml_backend_dev_t unused) {
    (void) unused;
    return NAME;
}

static const char * memory_name(ggml_backend_buffer_type_t unused) {
    (void) unused;
    return NAME;
}

static ggml_backend_buffer_type_t device_memory(ggml_backend_dev_t unused) {
    (void) unused;
    return &memory;
}

static bool takes_memory(ggml_backend_dev_t unused, ggml_backend_buffer_type_t type) {
    (void) unused;
    return type == &memory;
}

static bool wants_op(ggml_backend_dev_t unused, const struct ggml_tensor * node) {
    (void) unused;
    return (node->op == GGML_OP_MUL_MAT && node->ne[1] >= OFFLOAD_BATCH) ||
           (node->op == GGML_OP_MUL_MAT_ID && node->ne[2] >= OFFLOAD_BATCH);
}

ggml_backend_t open_cpu_apart(ggml_backend_dev_t cpu) {
    // The CPU's allocator marks a buffer with the type that it is called through.
    memory = *ggml_backend_dev_buffer_type(cpu);
    memory.iface.get_name = memory_name;
    memory.iface.is_host = NULL;
    memory.device = &second;

    second = *cpu;
    second.iface.get_name = device_name;
    second.iface.get_buffer_type = device_memory;
    second.iface.supports_buft = takes_memory;
    second.iface.offload_op = wants_op;

    ggml_backend_t backend = ggml_backend_dev_init(cpu, NULL);
    if (backend) {
        backend->device = &second;
    }
    return backend;
}
#else
ggml_backend_t open_cpu_apart(ggml_backend_dev_t cpu) {
    (void) cpu;
    return NULL;
}
#endif
