// One connection for each graph: it describes the graph, and then answers requests until the judge is done.
// So threads and child processes need no care.
#include "tracer.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define FLAG_OUTPUT 2
#define FLAG_COMPUTE 16

enum request { REQUEST_READ = 1, REQUEST_WRITE, REQUEST_DECODE, REQUEST_COMPUTE, REQUEST_HOST, REQUEST_FINISH };

struct type_traits {
    const char * name;
    int64_t block_length;
    int64_t interleaving;
    size_t block_bytes;
    bool is_quantised;
    void (*to_float)(const void * blocks, float * values, int64_t count);
};

static void put(FILE * out, int64_t number) {
    fwrite(&number, sizeof number, 1, out);
}

static void put_bytes(FILE * out, const void * bytes, size_t size) {
    put(out, bytes ? (int64_t) size : -1);
    if (bytes) {
        fwrite(bytes, 1, size, out);
    }
}

static void put_text(FILE * out, const char * text) {
    put_bytes(out, text ? text : "", text ? strlen(text) : 0);
}

static void take_bytes(FILE * in, void * bytes, size_t size) {
    // Half of a graph has been computed, so the program cannot go on without the judge.
    if (fread(bytes, 1, size, in) != size) {
        fputs("ggml-harness has ended in the middle of a graph\n", stderr);
        _exit(1);
    }
}

static size_t take(FILE * in) {
    uint64_t number;
    take_bytes(in, &number, sizeof number);
    return number;
}

static const struct type_traits * traits_of(const struct tensor * tensor) {
    return GGML(ggml_get_type_traits, const struct type_traits *, int)(tensor->type);
}

static void put_tensor(FILE * out, const struct tensor * tensor) {
    const struct tensor * root = tensor->view_source ? tensor->view_source : tensor;
    put(out, (intptr_t) tensor);
    put(out, (intptr_t) root);
    put(out, (intptr_t) root->buffer);
    put(out, (intptr_t) tensor->data);
    put_text(out, tensor->name);
    put_text(out, buffer_type_name(tensor));
    put_text(out, traits_of(tensor)->name);
    put(out, traits_of(tensor)->block_length);
    put(out, (int64_t) traits_of(tensor)->block_bytes);
    for (int i = 0; i < 8; i++) {
        put(out, i < 4 ? tensor->ne[i] : (int64_t) tensor->nb[i - 4]);
    }
    put(out, tensor->flags & FLAG_OUTPUT);
}

static struct tensor * node_at(struct graph * graph, size_t index) {
    return GGML(ggml_graph_node, struct tensor *, void *, int)(graph, (int) index);
}

static void put_device(FILE * out, void * backend) {
    void * device = backend ? GGML(ggml_backend_get_device, void *, void *)(backend) : NULL;
    void * registry = device ? GGML(ggml_backend_dev_backend_reg, void *, void *)(device) : NULL;
    const char * name = backend ? GGML(ggml_backend_name, const char *, void *)(backend) : "CPU";
    put_text(out, device ? GGML(ggml_backend_dev_name, const char *, void *)(device) : name);
    put_text(out, device ? GGML(ggml_backend_dev_description, const char *, void *)(device) : name);
    put_text(out, registry ? GGML(ggml_backend_reg_name, const char *, void *)(registry) : name);
}

static void put_graph(FILE * out, const struct engine * engine, struct graph * graph, int count) {
    Dl_info library;
    dladdr(FUNCTION(ggml_graph_node), &library);
    char * path = realpath(library.dli_fname, NULL);
    put_text(out, path);
    free(path);
    // Looking for a function that is not there is slow, so it is done once.
    static _Thread_local bool has_looked, marks_computed_nodes;
    static _Thread_local const char * version;
    if (!has_looked) {
        has_looked = true;
        marks_computed_nodes = FUNCTION(ggml_build_forward_select);
        version = FUNCTION(ggml_version) ? GGML(ggml_version, const char *, void)() : NULL;
    }
    put_text(out, version);
    put_device(out, engine->backend);
    put(out, count);
    for (int i = 0; i < count; i++) {
        const struct tensor * node = node_at(graph, i);
        put_text(out, GGML(ggml_op_desc, const char *, const void *)(node));
        put(out, marks_computed_nodes && !(node->flags & FLAG_COMPUTE));
        for (int j = 0; j < MAX_PARAMETERS; j++) {
            put(out, node->parameters[j]);
        }
        put_tensor(out, node);
        for (int j = 0; j < MAX_SOURCES; j++) {
            put(out, node->sources[j] != NULL);
            if (node->sources[j]) {
                put_tensor(out, node->sources[j]);
            }
        }
    }
}

static void answer_read(FILE * out, const struct tensor * tensor, size_t offset, size_t size) {
    if (is_in_host_memory(tensor)) {
        put_bytes(out, tensor->data + offset, size);
        return;
    }
    void * bytes = malloc(size);
    put_bytes(out, bytes && read_tensor(tensor, bytes, offset, size) ? bytes : NULL, size);
    free(bytes);
}

static void answer_decode(FILE * out, const struct type_traits * traits, const void * blocks, size_t size) {
    size_t count = size / traits->block_bytes * traits->block_length;
    float * values = traits->to_float ? malloc(count * sizeof(float)) : NULL;
    if (values) {
        traits->to_float(blocks, values, (int64_t) count);
    }
    put_bytes(out, values, count * sizeof(float));
    free(values);
}

static void synchronise(const struct engine * engine) {
    if (engine->backend) {
        GGML(ggml_backend_synchronize, void, void *)(engine->backend);
    }
}

static int answer_requests(FILE * in, FILE * out, const struct engine * engine, struct graph * graph, size_t count) {
    int status = 0;
    for (;;) {
        fflush(out);
        size_t request = take(in), subject = take(in), first = take(in), second = take(in);
        struct tensor * tensor = (struct tensor *) subject;
        void * bytes = NULL;
        if (request == REQUEST_WRITE || request == REQUEST_DECODE) {
            take_bytes(in, bytes = malloc(second), second);
        }
        switch (request) {
            case REQUEST_READ: answer_read(out, tensor, first, second); break;
            case REQUEST_WRITE: write_tensor(tensor, bytes, first, second); break;
            case REQUEST_DECODE: answer_decode(out, traits_of(tensor), bytes, second); break;
            case REQUEST_HOST: put_bytes(out, bytes = compute_on_host(tensor), first); break;
            case REQUEST_COMPUTE: {
                struct graph part = GGML(ggml_graph_view, struct graph, void *, int, int)(graph, (int) first, (int) second);
                status = compute_on(engine, second - first == count ? graph : &part);
                synchronise(engine);
                put(out, status);
                break;
            }
            default: return status;
        }
        free(bytes);
    }
}

// A signal that the program handles must not cut a request short.
static ssize_t receive(void * socket, char * bytes, size_t size) {
    return TEMP_FAILURE_RETRY(recv((int) (intptr_t) socket, bytes, size, 0));
}

static ssize_t transmit(void * socket, const char * bytes, size_t size) {
    size_t done = 0;
    for (ssize_t part = 0; done < size && part >= 0; done += part > 0 ? (size_t) part : 0) {
        part = TEMP_FAILURE_RETRY(send((int) (intptr_t) socket, bytes + done, size - done, MSG_NOSIGNAL));
    }
    return (ssize_t) done;
}

static struct sockaddr_un address = {.sun_family = AF_UNIX};

// The socket is beside the link by which this library was preloaded.
__attribute__((constructor)) static void find_judge(void) {
    Dl_info own;
    dladdr((void *) find_judge, &own);
    const char * name = strrchr(own.dli_fname, '/');
    snprintf(address.sun_path, sizeof address.sun_path, "%.*s/socket", name ? (int) (name - own.dli_fname) : 0, own.dli_fname);
}

void refuse_two_libraries(void) {
    char path[sizeof address.sun_path + 16];
    snprintf(path, sizeof path, "%.*stwo-libraries", (int) (strlen(address.sun_path) - strlen("socket")), address.sun_path);
    fopen(path, "w");
    _exit(1);
}

int serve(const struct engine * engine, struct graph * graph) {
    int judge = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (TEMP_FAILURE_RETRY(connect(judge, (struct sockaddr *) &address, sizeof address)) != 0) {
        // A process may outlive the trace.
        close(judge);
        return compute_on(engine, graph);
    }
    FILE * in = fopencookie((void *) (intptr_t) judge, "r", (cookie_io_functions_t) {.read = receive});
    FILE * out = fopencookie((void *) (intptr_t) judge, "w", (cookie_io_functions_t) {.write = transmit});
    int count = GGML(ggml_graph_n_nodes, int, void *)(graph);
    synchronise(engine);
    put_graph(out, engine, graph, count);
    fflush(out);
    // The judge takes no more graphs once the program that it started has ended.
    int first = getc(in);
    int status = ungetc(first, in) == EOF ? compute_on(engine, graph) : answer_requests(in, out, engine, graph, count);
    fclose(in);
    fclose(out);
    close(judge);
    return status;
}
