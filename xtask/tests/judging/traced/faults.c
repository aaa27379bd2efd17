// Stands in for two functions of ggml's CPU backend, and plants the fault that FAULT names.
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ggml.h"

static int is(const char * fault) {
    return strcmp(getenv("FAULT"), fault) == 0;
}

static void * real(const char * name) {
    return dlsym(dlopen(getenv("PLUGIN"), RTLD_LAZY), name);
}

void ggml_vec_swiglu_f32(int count, float * y, const float * x, const float * gate) {
    ((void (*)(int, float *, const float *, const float *)) real(__func__))(count, y, x, gate);
    if (is("abort")) {
        abort();
    }
    for (int i = 0; i < count; i++) {
        // No family of data has a value as large as the model's.
        y[i] *= is("always") || (is("rare") && fabsf(gate[i]) > 100) ? 1.01f : 1;
    }
}

void ggml_compute_forward_glu(const void * parameters, struct ggml_tensor * node) {
    ((void (*)(const void *, struct ggml_tensor *)) real(__func__))(parameters, node);
    if (is("stray")) {
        ((float *) node->src[0]->src[1]->data)[5] = 7;
    }
}

void ggml_compute_forward_rms_norm_mul_fused(const void * parameters, struct ggml_tensor * norm, struct ggml_tensor * product) {
    static int calls;
    if (is("unwritten") || (is("race") && *(const int *) parameters == 0 && calls++ == 0)) {
        return;
    }
    ((void (*)(const void *, struct ggml_tensor *, struct ggml_tensor *)) real(__func__))(parameters, norm, product);
    // The first of the parameters is the thread's number, and the first row is that of thread 0.
    if (*(const int *) parameters == 0) {
        float * element = (float *) product->data + 1;
        *element = is("fused") ? *element * 1.001f : is("rounded") ? nextafterf(*element, 0) : *element;
    }
}
