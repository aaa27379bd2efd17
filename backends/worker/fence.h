// Memory for one CPU case that ends at pages which cannot be touched.
#pragma once

#include "worker.h"

// A buffer of the device's own type, where there are no fences.
ggml_backend_buffer_t fenced_buffer(const struct program * program, size_t size);
// Computes the program's graph with scratch memory that no earlier case has used.
enum ggml_status fenced_compute(const struct program * program, int threads);

bool is_cpu(const struct program * program);

// Each gives memory that lasts until it is called again, or the program ends.
void * staging_memory(size_t size);
void * result_memory(size_t size);
void release_large_memory(void);
