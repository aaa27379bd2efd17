// A CPU kernel that runs past its tensors or its scratch memory would damage the heap, and the
// outcome would depend on earlier cases: nothing, a hang, or the crash of an innocent case.
// Against a fence it dies at once, every time.
#define _DEFAULT_SOURCE

#include "fence.h"

#include <stdlib.h>
#include <string.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SANITIZED
#endif
#endif
// A sanitizer does the same job, and needs the allocations to be its own.
#if defined(__linux__) && defined(__LP64__) && !defined(__SANITIZE_ADDRESS__) && !defined(SANITIZED)
#define HAS_FENCES
#endif

static bool is_cpu(const struct program * program) {
    return ggml_backend_dev_type(program->device) == GGML_BACKEND_DEVICE_TYPE_CPU;
}

#ifdef HAS_FENCES

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define MEGABYTE ((size_t) 1 << 20)
#define FENCE_SIZE (256 * MEGABYTE)

struct fence {
    const char * complaint;
    // The first byte that cannot be touched. `capacity` bytes before it can.
    uint8_t * end;
    size_t capacity;
};

static struct fence tensors = {"it went past the end of the tensors\n", NULL, 0};
static struct fence scratch = {"it went past the end of its scratch memory\n", NULL, 0};
static _Thread_local bool expects_scratch;

static bool is_in(const struct fence * fence, const void * address, size_t before) {
    return fence->end && (uintptr_t) address - ((uintptr_t) fence->end - before) < before + FENCE_SIZE;
}

static void explain(int number, siginfo_t * fault, void * context) {
    (void) context;
    // Several threads may fault at once. All but the first wait, or the cause could be cut short.
    static atomic_flag is_explained = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_explained)) {
        pause();
    }
    const char * text = is_in(&tensors, fault->si_addr, 0)   ? tensors.complaint
                        : is_in(&scratch, fault->si_addr, 0) ? scratch.complaint
                        : fault->si_code == SEGV_MAPERR && !fault->si_addr ? "it used a null pointer\n"
                                                                           : "";
    const ssize_t written = write(STDERR_FILENO, text, strlen(text));
    (void) written;
    signal(number, SIG_DFL);
    raise(number);
}

static void * against(struct fence * fence, size_t size) {
    if (size > fence->capacity || !fence->end) {
        if (fence->end) {
            munmap(fence->end - fence->capacity, fence->capacity + FENCE_SIZE);
        }
        fence->capacity = GGML_PAD(size + 1, 4 * MEGABYTE);
        uint8_t * start = mmap(NULL, fence->capacity + FENCE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED || mprotect(start, fence->capacity, PROT_READ | PROT_WRITE) != 0) {
            die("out of memory");
        }
        fence->end = start + fence->capacity;
        const struct sigaction action = {.sa_sigaction = explain, .sa_flags = SA_SIGINFO};
        sigaction(SIGSEGV, &action, NULL);
    }
    return fence->end - size;
}

// These replace C++'s `new[]` and `delete[]`, with which the CPU backend gets its scratch memory.
void * _Znam(size_t size) {
    if (!expects_scratch) {
        void * memory = malloc(size ? size : 1);
        if (!memory) {
            die("out of memory");
        }
        return memory;
    }
    expects_scratch = false;
    // A read of what was never written gives NaN. Convolutions ask for far more than they use.
    return memset(against(&scratch, GGML_PAD(size, 16)), 0xFF, size < MEGABYTE ? size : MEGABYTE);
}

void _ZdaPv(void * memory) {
    if (!is_in(&scratch, memory, scratch.capacity)) {
        free(memory);
    }
}

#endif

ggml_backend_buffer_t fenced_buffer(const struct program * program, size_t size) {
#ifdef HAS_FENCES
    if (is_cpu(program)) {
        const size_t padded = GGML_PAD(size, 64);
        return ggml_backend_dev_buffer_from_host_ptr(program->device, against(&tensors, padded), padded, padded);
    }
#endif
    return ggml_backend_buft_alloc_buffer(ggml_backend_get_default_buffer_type(program->backend), size);
}

enum ggml_status fenced_compute(const struct program * program, int threads) {
    // A CPU backend keeps the largest scratch memory that it has needed, and is cheap to make.
    ggml_backend_t backend = is_cpu(program) ? ggml_backend_dev_init(program->device, NULL) : program->backend;
    if (!backend) {
        return GGML_STATUS_ALLOC_FAILED;
    }
    ggml_backend_set_n_threads_t set_threads;
    *(void **) &set_threads = backend_function(program->device, "ggml_backend_set_n_threads");
    if (set_threads) {
        set_threads(backend, threads);
    }
#ifdef HAS_FENCES
    expects_scratch = is_cpu(program);
#endif
    const enum ggml_status status = ggml_backend_graph_compute(backend, program->graph);
#ifdef HAS_FENCES
    expects_scratch = false;
#endif
    if (backend != program->backend) {
        ggml_backend_free(backend);
    }
    return status;
}
