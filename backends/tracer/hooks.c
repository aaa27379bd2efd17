// The functions that stand in for ggml's, and the way to ggml's own.
//
// The hook is a backend's own `graph_compute`, since every graph reaches it, with or without the scheduler,
// however ggml's inner calls were linked. The stand-ins only serve to meet the backends.
#include "tracer.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define MAX_LIBRARIES 4096

_Thread_local bool is_inside;

// The CPU against which test-backend-ops compares a backend. It is not the subject.
static _Thread_local void * yardstick;

struct libraries {
    int count;
    const char * paths[MAX_LIBRARIES];
};

static int list_library(struct dl_phdr_info * library, size_t size, void * list) {
    (void) size;
    struct libraries * libraries = list;
    libraries->paths[libraries->count++] = library->dlpi_name;
    return libraries->count == MAX_LIBRARIES;
}

// Null unless the library, or one that it needs, has the function. The tracer's stand-in does not count.
static void * function_of(void * library, const char * name) {
    Dl_info own, owner;
    void * function = dlsym(library, name);
    dladdr((void *) function_of, &own);
    return function && dladdr(function, &owner) && owner.dli_fbase != own.dli_fbase ? function : NULL;
}

// RTLD_NEXT would miss a ggml that was opened with RTLD_LOCAL, as Python's bindings open it.
static void * find_function_but(const char * name, void * unwanted) {
    struct libraries * libraries = calloc(1, sizeof *libraries);
    void * found = NULL;
    dl_iterate_phdr(list_library, libraries);
    for (int i = 0; i < libraries->count && !found; i++) {
        void * library = dlopen(libraries->paths[i], RTLD_LAZY | RTLD_NOLOAD);
        void * function = library ? function_of(library, name) : NULL;
        if (function && function != unwanted) {
            // The library stays open, since its function is kept.
            found = function;
        } else if (library) {
            dlclose(library);
        }
    }
    free(libraries);
    return found;
}

void * find_function(const char * name) {
    return find_function_but(name, NULL);
}

#define EACH_OF_8(make, n) make(n##0) make(n##1) make(n##2) make(n##3) make(n##4) make(n##5) make(n##6) make(n##7)
#define EACH_SLOT(make) EACH_OF_8(make, 00) EACH_OF_8(make, 01) EACH_OF_8(make, 02) EACH_OF_8(make, 03)
#define DEFINE_SLOT(n) static int slot_##n(void) { return n; }
#define NAME_SLOT(n) slot_##n,
EACH_SLOT(DEFINE_SLOT)

// A backend's table has gained entries over time. ggml shows where `graph_compute` is, by calling it in
// a table whose entries give their own numbers.
static int compute_slot(void) {
    static int (*numbered[])(void) = {EACH_SLOT(NAME_SLOT)};
    return GGML(ggml_backend_graph_compute_async, int, void *, void *)(numbered, NULL);
}

static struct hooked {
    struct engine engine;
    struct hooked * next;
} * hooked;
static pthread_mutex_t hooked_lock = PTHREAD_MUTEX_INITIALIZER;

static struct hooked * find_hooked(void * backend) {
    struct hooked * found = hooked;
    while (found && found->engine.backend != backend) {
        found = found->next;
    }
    return found;
}

int compute_on(const struct engine * engine, struct graph * graph) {
    return engine->backend ? engine->compute(engine->backend, graph) : engine->compute(graph, engine->plan);
}

static int count_loads(struct dl_phdr_info * library, size_t size, void * count) {
    (void) size;
    *(unsigned long long *) count = library->dlpi_adds;
    return 1;
}

// Every call would go to the first of two, whatever their versions.
static void require_one_library(void) {
    static _Thread_local unsigned long long checked_at;
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != checked_at && find_function_but("ggml_graph_node", FUNCTION(ggml_graph_node))) {
        refuse_two_libraries();
    }
    checked_at = loads;
}

static int intercept(const struct engine * engine, struct graph * graph) {
    require_one_library();
    bool was_inside = is_inside;
    is_inside = true;
    bool passes = was_inside || (engine->backend && engine->backend == yardstick);
    int status = passes ? compute_on(engine, graph) : serve(engine, graph);
    is_inside = was_inside;
    return status;
}

static int hooked_compute(void * backend, void * graph) {
    pthread_mutex_lock(&hooked_lock);
    struct engine engine = find_hooked(backend)->engine;
    pthread_mutex_unlock(&hooked_lock);
    return intercept(&engine, graph);
}

static void hook(void * backend) {
    // The backend that shares a model out among devices computes through theirs, which are traced.
    if (!backend || strncmp(GGML(ggml_backend_name, const char *, void *)(backend), "Meta(", 5) == 0) {
        return;
    }
    int (**slot)(void *, void *) = (int (**)(void *, void *)) backend + compute_slot();
    pthread_mutex_lock(&hooked_lock);
    if (*slot != hooked_compute) {
        // A new backend may have the address of one that was freed.
        struct hooked * entry = find_hooked(backend);
        if (!entry) {
            entry = calloc(1, sizeof *entry);
            entry->next = hooked;
            hooked = entry;
        }
        entry->engine = (struct engine) {backend, *slot, NULL};
        *slot = hooked_compute;
    }
    pthread_mutex_unlock(&hooked_lock);
}

// These two have gained parameters, so as many words are passed on as any version takes.
EXPORT void * ggml_backend_sched_new(void ** backends, void * types, int count, size_t a, size_t b, size_t c, size_t d) {
    for (int i = 0; i < count; i++) {
        hook(backends[i]);
    }
    return GGML(ggml_backend_sched_new, void *, void **, void *, int, size_t, size_t, size_t, size_t)(
        backends, types, count, a, b, c, d);
}

EXPORT bool ggml_backend_compare_graph_backend(
    void * subject, void * other, size_t a, size_t b, size_t c, size_t d, size_t e, size_t f) {
    hook(subject);
    hook(other);
    yardstick = other == subject ? NULL : other;
    bool result = GGML(ggml_backend_compare_graph_backend, bool, void *, void *, size_t, size_t, size_t, size_t,
                       size_t, size_t)(subject, other, a, b, c, d, e, f);
    yardstick = NULL;
    return result;
}

EXPORT int ggml_backend_graph_compute(void * backend, void * graph) {
    hook(backend);
    return GGML(ggml_backend_graph_compute, int, void *, void *)(backend, graph);
}

EXPORT int ggml_backend_graph_compute_async(void * backend, void * graph) {
    hook(backend);
    return GGML(ggml_backend_graph_compute_async, int, void *, void *)(backend, graph);
}

// A build may have a CPU plug-in for each level of instructions, and each must get its own function.
EXPORT int ggml_graph_compute(struct graph * graph, void * plan) {
    Dl_info caller;
    void * library = dladdr(__builtin_return_address(0), &caller) ? dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void * own = library ? function_of(library, "ggml_graph_compute") : NULL;
    if (library) {
        dlclose(library);
    }
    return intercept(&(struct engine) {.compute = own ? own : FUNCTION(ggml_graph_compute), .plan = plan}, graph);
}

EXPORT void ggml_backend_tensor_set(struct tensor * tensor, const void * bytes, size_t offset, size_t size) {
    keep_weights(tensor, bytes, offset, size);
    GGML(ggml_backend_tensor_set, void, void *, const void *, size_t, size_t)(tensor, bytes, offset, size);
}
