// Lets a GPU's worker outlive an assert, since opening the device again costs a hundred times more.
// The stack is unwound as for an exception, so that ggml's destructors give back its locks and its memory.
#include "ggml-alloc.h"
#include "worker.h"

#include <string.h>

static bool is_backend(const struct program * program, const char * name) {
    ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(program->device);
    return registry && strcmp(ggml_backend_reg_name(registry), name) == 0;
}

bool is_cuda_or_hip(const struct program * program) {
    return is_backend(program, "CUDA") || is_backend(program, "ROCm");
}

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))

#include <setjmp.h>
#include <unwind.h>

// Only the thread that is inside `ends_in_assert` has one.
static _Thread_local jmp_buf * landing;

static _Unwind_Reason_Code stop_at_landing(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                           struct _Unwind_Exception * exception, struct _Unwind_Context * frame,
                                           void * mark) {
    (void) version, (void) kind, (void) exception;
    if (actions & _UA_END_OF_STACK) {
        abort_at_once();
    }
    if (_Unwind_GetCFA(frame) > (uintptr_t) mark) {
        longjmp(*landing, 1);
    }
    return _URC_NO_REASON;
}

// ggml has swallowed the assert with a `catch (...)`, and would go on as if it had held.
static void on_swallowed(_Unwind_Reason_Code reason, struct _Unwind_Exception * exception) {
    (void) reason, (void) exception;
    abort_at_once();
}

static void * landing_frame;
// Part of the path of the files whose asserts can be survived.
static const char * survivable_files = "";

void unwind_if_survivable(const char * message) {
    static struct _Unwind_Exception exception;
    if (landing && !is_inspected && strstr(message, survivable_files)) {
        exception = (struct _Unwind_Exception) {.exception_cleanup = on_swallowed};
        _Unwind_ForcedUnwind(&exception, stop_at_landing, landing_frame);
    }
}

// Never inlined, since its frame marks where unwinding stops.
__attribute__((noinline)) static bool ends_in_assert(action work, struct program * program, bool * result) {
    jmp_buf here;
    if (setjmp(here)) {
        landing = NULL;
        return true;
    }
    landing = &here;
    landing_frame = __builtin_frame_address(0);
    *result = work(program);
    landing = NULL;
    return false;
}

static bool clear_backend(struct program * program) {
    close_graphs(program);
    if (is_cuda_or_hip(program)) {
        // After an error that has spoilt the driver's context, this asserts too.
        ggml_backend_synchronize(program->backend);
        return true;
    }
    // Vulkan's holds half of a command buffer.
    ggml_backend_free(program->backend);
    return (program->backend = ggml_backend_dev_init(program->device, NULL)) != NULL;
}

static bool still_adds(struct program * program) {
    const size_t size = 2 * ggml_tensor_overhead() + ggml_graph_overhead_custom(2, false);
    struct ggml_context * context = ggml_init((struct ggml_init_params) {size, NULL, true});
    struct ggml_tensor * term = ggml_new_tensor_1d(context, GGML_TYPE_F32, 1);
    struct ggml_tensor * sum = ggml_add(context, term, term);
    struct ggml_cgraph * graph = ggml_new_graph_custom(context, 2, false);
    ggml_build_forward_expand(graph, sum);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, program->backend);
    // Another value each time, so that what the last check left in memory cannot pass this one.
    static float value;
    float answer = 0;
    value++;
    if (buffer) {
        ggml_backend_tensor_set(term, &value, 0, sizeof value);
        if (ggml_backend_graph_compute(program->backend, graph) == GGML_STATUS_SUCCESS) {
            ggml_backend_tensor_get(sum, &answer, 0, sizeof answer);
        }
    }
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    return answer == 2 * value;
}

static bool succeeds(action work, struct program * program) {
    bool result = false;
    return !ends_in_assert(work, program, &result) && result;
}

bool survive_asserts(action work, struct program * program) {
    // Other backends compute on threads or queues of their own, which unwinding would leave waiting.
    if (!is_cuda_or_hip(program) && !is_backend(program, "Vulkan")) {
        return work(program);
    }
    bool result = false;
    if (!ends_in_assert(work, program, &result)) {
        return result;
    }
    wire_discard();
    // CUDA reports a launch that it refused once more, to whichever kernel comes next.
    if (!succeeds(clear_backend, program) || !(succeeds(still_adds, program) || succeeds(still_adds, program))) {
        abort_at_once();
    }
    return say(REPLY_SURVIVED, "");
}

// The CPU's other threads would wait for ever for one that was unwound.
bool survive_devices_asserts(action work, struct program * program) {
    survivable_files = is_cuda_or_hip(program) ? "ggml-cuda" : "ggml-vulkan";
    const bool result = survive_asserts(work, program);
    survivable_files = "";
    return result;
}

#else

void unwind_if_survivable(const char * message) {
    (void) message;
}

bool survive_devices_asserts(action work, struct program * program) {
    return work(program);
}

bool survive_asserts(action work, struct program * program) {
    return work(program);
}

#endif
