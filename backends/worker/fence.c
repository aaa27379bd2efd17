// A CPU kernel that runs past its tensors or its scratch memory would damage the heap, and the
// outcome would depend on earlier cases: nothing, a hang, or the crash of an innocent case.
// Against a fence it dies at once, every time.
#define _DEFAULT_SOURCE

#include "fence.h"

#include <stdio.h>
#include <string.h>

#define MEGABYTE ((size_t) 1 << 20)
#define FENCE_SIZE (256 * MEGABYTE)

struct fence {
    // The first byte that cannot be touched. `capacity` bytes before it can.
    uint8_t * end;
    size_t capacity;
};

// How the CPU backend's plan starts: the first two members of its `ggml_cplan`.
struct plan_start {
    size_t scratch_size;
    void * scratch;
};

static struct fence tensors, scratch, staging, result;

static bool is_past(const struct fence * fence, uintptr_t address) {
    return fence->end && address - (uintptr_t) fence->end < FENCE_SIZE;
}

static const char * complaint(uintptr_t address, bool is_known) {
    return is_past(&tensors, address)   ? "it went past the end of the tensors\n"
           : is_past(&scratch, address) ? "it went past the end of its scratch memory\n"
           : is_past(&result, address)  ? "it went past the end of its result\n"
           : is_known && !address       ? "it used a null pointer\n"
                                        : "";
}

#ifdef _WIN32

#include <windows.h>

static LONG WINAPI explain(EXCEPTION_POINTERS * fault) {
    const EXCEPTION_RECORD * record = fault->ExceptionRecord;
    if (record->ExceptionCode == EXCEPTION_ACCESS_VIOLATION) {
        fputs(complaint(record->ExceptionInformation[1], true), stderr);
        fflush(stderr);
        TerminateProcess(GetCurrentProcess(), record->ExceptionCode);
    }
    return EXCEPTION_CONTINUE_SEARCH;
}

static void explain_faults(void) {
    AddVectoredExceptionHandler(1, explain);
}

static uint8_t * reserve(size_t capacity) {
    void * start = VirtualAlloc(NULL, capacity + FENCE_SIZE, MEM_RESERVE, PAGE_NOACCESS);
    return start ? VirtualAlloc(start, capacity, MEM_COMMIT, PAGE_READWRITE) : NULL;
}

static void release(const struct fence * fence) {
    VirtualFree(fence->end - fence->capacity, 0, MEM_RELEASE);
}

#else

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static void explain(int number, siginfo_t * fault, void * context) {
    (void) context;
    // Several threads may fault at once. All but the first wait, or the cause could be cut short.
    static atomic_flag is_explained = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_explained)) {
        pause();
    }
    // A misaligned vector access comes with no address.
    const bool is_known = fault->si_code == SEGV_MAPERR || fault->si_code == SEGV_ACCERR;
    const char * text = complaint((uintptr_t) fault->si_addr, is_known);
    const ssize_t written = write(STDERR_FILENO, text, strlen(text));
    (void) written;
    signal(number, SIG_DFL);
    raise(number);
}

static void explain_faults(void) {
    const struct sigaction action = {.sa_sigaction = explain, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    // macOS sends this for a protected page.
    sigaction(SIGBUS, &action, NULL);
}

static uint8_t * reserve(size_t capacity) {
    void * start = mmap(NULL, capacity + FENCE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#ifdef MADV_HUGEPAGE
    // Small pages would cost a large case more than its computation does.
    if (start != MAP_FAILED && capacity > 8 * MEGABYTE) {
        madvise(start, capacity, MADV_HUGEPAGE);
    }
#endif
    return start != MAP_FAILED && mprotect(start, capacity, PROT_READ | PROT_WRITE) == 0 ? start : NULL;
}

static void release(const struct fence * fence) {
    munmap(fence->end - fence->capacity, fence->capacity + FENCE_SIZE);
}

#endif

static void * against(struct fence * fence, size_t size) {
    if (size > fence->capacity || !fence->end) {
        if (fence->end) {
            release(fence);
        }
        fence->capacity = GGML_PAD(size + 1, 4 * MEGABYTE);
        uint8_t * start = reserve(fence->capacity);
        if (!start) {
            die("out of memory");
        }
        fence->end = start + fence->capacity;
    }
    return fence->end - size;
}

void * staging_memory(size_t size) {
    return against(&staging, GGML_PAD(size, 64));
}

void * result_memory(size_t size) {
    return against(&result, size);
}

void release_large_memory(void) {
    struct fence * const all[] = {&tensors, &scratch, &staging, &result};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        if (all[i]->capacity > MOST_KEPT_BYTES) {
            release(all[i]);
            *all[i] = (struct fence) {0};
        }
    }
}

bool is_cpu(const struct program * program) {
    return ggml_backend_dev_type(program->device) == GGML_BACKEND_DEVICE_TYPE_CPU;
}

ggml_backend_buffer_t fenced_buffer(const struct program * program, size_t size) {
    // A GPU's driver may handle faults for its own ends.
    static bool explains;
    if (!explains && !is_inspected && (is_cpu(program) || is_rpc(program))) {
        explain_faults();
        explains = true;
    }
    if (is_cpu(program)) {
        const size_t padded = GGML_PAD(size, 64);
        return ggml_backend_dev_buffer_from_host_ptr(program->device, against(&tensors, padded), padded, padded);
    }
    return ggml_backend_buft_alloc_buffer(ggml_backend_get_default_buffer_type(program->backend), size);
}

enum ggml_status fenced_compute(const struct program * program, int threads) {
    ggml_backend_set_n_threads_t set_threads;
    *(void **) &set_threads = backend_function(program->device, "ggml_backend_set_n_threads");
    if (set_threads) {
        set_threads(program->backend, threads);
    }
    if (!is_cpu(program)) {
        return ggml_backend_graph_compute(program->backend, program->graph);
    }
    struct plan_start * plan = ggml_backend_graph_plan_create(program->backend, program->graph);
    if (!plan) {
        return GGML_STATUS_ALLOC_FAILED;
    }
    const struct plan_start own = *plan;
    if (own.scratch) {
        // A read of what was never written gives NaN. Convolutions ask for far more than they use.
        const size_t size = own.scratch_size;
        plan->scratch = memset(against(&scratch, GGML_PAD(size, 16)), 0xFF, size < MEGABYTE ? size : MEGABYTE);
    }
    const enum ggml_status status = ggml_backend_graph_plan_compute(program->backend, plan);
    *plan = own;
    ggml_backend_graph_plan_free(program->backend, plan);
    return status;
}
