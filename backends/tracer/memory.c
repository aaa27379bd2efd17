// Reads and writes tensors wherever they are. Weights that a buffer rearranges cannot be read back, so a copy
// of what the program uploaded is kept in a temporary file that has no name.
#include "tracer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USAGE_WEIGHTS 1

static struct upload {
    void * buffer;
    const char * start;
    size_t size;
    off_t place;
    struct upload * earlier;
} * uploads;
static pthread_mutex_t uploads_lock = PTHREAD_MUTEX_INITIALIZER;
static FILE * copies;
static off_t copies_size;

static void * buffer_of(const struct tensor * tensor) {
    return (tensor->view_source ? tensor->view_source : tensor)->buffer;
}

const char * buffer_type_name(const struct tensor * tensor) {
    return buffer_of(tensor) ? GGML(ggml_backend_buffer_name, const char *, void *)(buffer_of(tensor)) : "";
}

static bool starts_with(const char * text, const char * start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool is_in_host_memory(const struct tensor * tensor) {
    return !buffer_of(tensor) || GGML(ggml_backend_buffer_is_host, bool, void *)(buffer_of(tensor));
}

static bool is_write_only(const struct tensor * tensor) {
    const char * name = buffer_type_name(tensor);
    return !is_in_host_memory(tensor) && (starts_with(name, "CPU_") || starts_with(name, "AMX") || strstr(name, "REPACK"));
}

// SYCL and OpenCL reorder quantised weights in place.
static bool is_rearranged(const struct tensor * tensor) {
    const char * name = buffer_type_name(tensor);
    return is_write_only(tensor) || ((starts_with(name, "SYCL") || starts_with(name, "OpenCL")) &&
                                     GGML(ggml_backend_buffer_get_usage, int, void *)(buffer_of(tensor)) == USAGE_WEIGHTS);
}

void keep_weights(const struct tensor * tensor, const void * bytes, size_t offset, size_t size) {
    if (!tensor || !is_rearranged(tensor)) {
        return;
    }
    pthread_mutex_lock(&uploads_lock);
    copies = copies ? copies : tmpfile();
    struct upload * upload = malloc(sizeof *upload);
    *upload = (struct upload) {buffer_of(tensor), tensor->data + offset, size, copies_size, uploads};
    // A failed copy still hides the earlier uploads to its place.
    if (!copies || fseeko(copies, copies_size, SEEK_SET) || fwrite(bytes, 1, size, copies) != size || fflush(copies)) {
        upload->place = -1;
    }
    copies_size += (off_t) size;
    uploads = upload;
    pthread_mutex_unlock(&uploads_lock);
}

static bool read_upload(const struct tensor * tensor, void * bytes, size_t offset, size_t size) {
    const char * start = tensor->data + offset;
    pthread_mutex_lock(&uploads_lock);
    const struct upload * it = uploads;
    while (it && (it->buffer != buffer_of(tensor) || start < it->start || start + size > it->start + it->size)) {
        it = it->earlier;
    }
    bool is_read = it && it->place >= 0 && fseeko(copies, it->place + (start - it->start), SEEK_SET) == 0 &&
                   fread(bytes, 1, size, copies) == size;
    pthread_mutex_unlock(&uploads_lock);
    return is_read;
}

bool read_tensor(const struct tensor * tensor, void * bytes, size_t offset, size_t size) {
    if (is_in_host_memory(tensor)) {
        memcpy(bytes, tensor->data + offset, size);
        return true;
    }
    if (is_rearranged(tensor) && read_upload(tensor, bytes, offset, size)) {
        return true;
    }
    if (is_write_only(tensor)) {
        return false;
    }
    GGML(ggml_backend_tensor_get, void, const void *, void *, size_t, size_t)(tensor, bytes, offset, size);
    return true;
}

void write_tensor(struct tensor * tensor, const void * bytes, size_t offset, size_t size) {
    if (is_in_host_memory(tensor)) {
        memcpy(tensor->data + offset, bytes, size);
    } else {
        GGML(ggml_backend_tensor_set, void, void *, const void *, size_t, size_t)(tensor, bytes, offset, size);
    }
}
