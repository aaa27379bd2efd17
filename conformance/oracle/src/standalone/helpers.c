#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ggml_backend_dev_t device;

static void * lookup(ggml_backend_dev_t of, const char * name) {
    return ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(of), name);
}

static ggml_backend_t with_threads(ggml_backend_t backend, int threads) {
    void * set_threads = lookup(ggml_backend_get_device(backend), "ggml_backend_set_n_threads");
    if (set_threads) {
        ((ggml_backend_set_n_threads_t) set_threads)(backend, threads);
    }
    return backend;
}

// Each argument is the path of a plug-in. With none, ggml looks beside the program and in the current folder.
static void open_device(const char * name, int argc, char ** argv) {
    for (int i = 1; i < argc; i++) {
        ggml_backend_load(argv[i]);
    }
    if (!ggml_backend_dev_by_name(name)) {
        ggml_backend_load_all();
    }
    if (!(device = ggml_backend_dev_by_name(name))) {
        printf("there is no device %s: give the path of its plug-in\n", name);
        exit(2);
    }
}
