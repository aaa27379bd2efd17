// The tracer is preloaded into a program that links ggml. It holds each graph back, and reads, writes and
// computes what the judge asks for. src/trace/graph.rs is the other end of its socket.
//
// It includes none of ggml's headers, since a user may have only libraries. It declares the little that it
// needs, which has not changed since December 2024.
#pragma once

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_SOURCES 10
#define MAX_PARAMETERS 16

// The start of `struct ggml_tensor`. A build may lengthen the name, and only the name.
struct tensor {
    int type;
    void * buffer;
    int64_t ne[4];
    size_t nb[4];
    int op;
    int32_t parameters[MAX_PARAMETERS];
    int32_t flags;
    struct tensor * sources[MAX_SOURCES];
    struct tensor * view_source;
    size_t view_offset;
    char * data;
    char name[64];
};

// Room for a `struct ggml_cgraph` of any version.
struct graph {
    void * words[64];
};

// Calls a function of the program's ggml, by the types of the arguments as they are written here.
#define GGML(name, result, ...) ((result (*)(__VA_ARGS__)) FUNCTION(name))
#define FUNCTION(name) ({ static void * found; found ? found : (found = find_function(#name)); })

// What computes a graph: a backend's own function, or for a program with no backend, the CPU's with its plan.
struct engine {
    void * backend;
    // It takes the backend and the graph, or the graph and the plan.
    int (*compute)(void *, void *);
    void * plan;
};

// hooks.c

// The tracer's own calls of ggml are not traced.
extern _Thread_local bool is_inside;
void * find_function(const char * name);
int compute_on(const struct engine * engine, struct graph * graph);

// serve.c

// Tells the judge, and ends the program.
void refuse_two_libraries(void);
// Gives the status that the program is to see.
int serve(const struct engine * engine, struct graph * graph);

// memory.c

void keep_weights(const struct tensor * tensor, const void * bytes, size_t offset, size_t size);
const char * buffer_type_name(const struct tensor * tensor);
bool is_in_host_memory(const struct tensor * tensor);
bool read_tensor(const struct tensor * tensor, void * bytes, size_t offset, size_t size);
void write_tensor(struct tensor * tensor, const void * bytes, size_t offset, size_t size);

// host.c

// Gives all the bytes that the node spans, for the caller to free. Nothing if the CPU does not take it.
void * compute_on_host(const struct tensor * node);
