// Memory for one CPU case that ends at pages which cannot be touched.
#pragma once

#include "worker.h"

// A buffer of the device's own type, where there are no fences.
ggml_backend_buffer_t fenced_buffer(const struct program * program, size_t size);
// Computes the program's graph with scratch memory that no earlier case has used.
enum ggml_status fenced_compute(const struct program * program, int threads);
