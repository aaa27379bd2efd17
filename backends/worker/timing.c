// Times a whole graph, a few computations at a time, so that two workers can take turns.
#define _GNU_SOURCE

#include "graph.h"

#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <sched.h>
#include <time.h>
#endif

#define COPY_BYTES ((size_t) 128 << 20)
#define COPY_PASSES 3

// Not ggml's clock, which is part of the subject and counts only microseconds.
static int64_t nanoseconds(void) {
#ifdef _WIN32
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * 1000000000 + ticks.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t) now.tv_sec * 1000000000 + now.tv_nsec;
#endif
}

// Cores differ in speed, by design or by their neighbours. macOS lets no program choose one.
bool step_pin(void) {
    int64_t turn = take_i64();
#if defined(_WIN32)
    DWORD_PTR allowed, all;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed) {
        for (DWORD_PTR core = 1;; core = core << 1 ? core << 1 : 1) {
            if ((allowed & core) && turn-- == 0) {
                SetProcessAffinityMask(GetCurrentProcess(), core);
                break;
            }
        }
    }
#elif defined(__linux__)
    cpu_set_t allowed, chosen;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        CPU_ZERO(&chosen);
        for (int core = 0; turn >= 0; core = (core + 1) % CPU_SETSIZE) {
            if (CPU_ISSET(core, &allowed) && turn-- == 0) {
                CPU_SET(core, &chosen);
            }
        }
        sched_setaffinity(0, sizeof chosen, &chosen);
    }
#else
    (void) turn;
#endif
    return true;
}

static bool time_computations(struct program * program, int64_t count) {
    say(REPLY_PHASE, "compute");
    while (count-- > 0) {
        // The allocator lets a graph overwrite its inputs.
        set_inputs(program);
        const int64_t start = nanoseconds();
        const enum ggml_status status = compute_whole_graph(program);
        const int64_t elapsed = nanoseconds() - start;
        if (status != GGML_STATUS_SUCCESS) {
            return say(REPLY_FAILED, "compute returned %s", ggml_status_to_string(status));
        }
        note("timed", "", elapsed);
    }
    return true;
}

// Answers each program that is one timing step. Any other program is the end.
static bool serve_turns(struct program * program) {
    for (;;) {
        say(REPLY_DONE, "");
        wire_flush();
        if (!wire_next_program()) {
            _Exit(0);
        }
        if (!wire_has_steps() || take_u8() != STEP_TIME) {
            return true;
        }
        if (!time_computations(program, take_i64())) {
            return false;
        }
    }
}

bool step_hold(struct program * program) {
    // The next program is read over this one's data.
    for (int i = 0; i < program->slot_count; i++) {
        struct slot * slot = &program->slots[i];
        if (slot->data) {
            void * copy = malloc(ggml_nbytes(slot->tensor));
            if (!copy) {
                die("out of memory");
            }
            slot->data = memcpy(copy, slot->data, ggml_nbytes(slot->tensor));
        }
    }
    const bool completed = serve_turns(program);
    for (int i = 0; i < program->slot_count; i++) {
        free((void *) program->slots[i].data);
    }
    return completed;
}

// A copy between two buffers is the driver's, or memcpy: none of ggml's kernels takes part.
bool step_copy(struct program * program) {
    const size_t part = (size_t) take_i64();
    ggml_backend_buffer_t * buffers = &graphs.buffers[graphs.buffer_count];
    for (int end = 0; end < 2; end++) {
        if (!(buffers[end] = ggml_backend_alloc_buffer(graphs.backends[SIDE_DEVICE], COPY_BYTES))) {
            return say(REPLY_FAILED, "cannot allocate a buffer to copy");
        }
        graphs.buffer_count++;
        ggml_backend_buffer_clear(buffers[end], 1);
    }
    for (size_t done = 0; done < COPY_PASSES * COPY_BYTES; done += part) {
        struct ggml_tensor * ends[2];
        for (int end = 0; end < 2; end++) {
            ends[end] = ggml_new_tensor_1d(program->context, GGML_TYPE_F32, (int64_t) (part / sizeof(float)));
            char * address = (char *) ggml_backend_buffer_get_base(buffers[end]) + done % COPY_BYTES;
            if (ggml_backend_tensor_alloc(buffers[end], ends[end], address) != GGML_STATUS_SUCCESS) {
                return say(REPLY_FAILED, "the buffer cannot initialise a tensor");
            }
        }
        const int64_t start = nanoseconds();
        ggml_backend_tensor_copy(ends[0], ends[1]);
        ggml_backend_synchronize(graphs.backends[SIDE_DEVICE]);
        note("timed", "", nanoseconds() - start);
    }
    return true;
}
