
#define GUARD 256

static struct ggml_tensor * memory;
static size_t guards[4096], guard_count;

// Gives each tensor memory that is full of NaN, with guard bytes after it.
static void allocate(struct ggml_context * ctx, struct ggml_tensor * alias, struct ggml_tensor * aliased) {
    ggml_backend_buffer_type_t type = ggml_backend_dev_buffer_type(device);
    const size_t alignment = ggml_backend_buft_get_alignment(type);
    size_t size = 0, offset = 0;
    struct ggml_tensor * t;
    for (t = ggml_get_first_tensor(ctx); t; t = ggml_get_next_tensor(ctx, t)) {
        size += t->view_src ? 0 : ggml_backend_buft_get_alloc_size(type, t) + GUARD + alignment;
    }
    memory = ggml_new_tensor_1d(ctx, GGML_TYPE_I8, (int64_t) size);
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, ggml_backend_buft_get_alloc_size(type, memory));
    char * base = (char *) ggml_backend_buffer_get_base(buffer);
    ggml_backend_buffer_clear(buffer, 0xFF);
    ggml_backend_tensor_alloc(buffer, memory, base);
    for (t = ggml_get_first_tensor(ctx); t; t = ggml_get_next_tensor(ctx, t)) {
        if (t == alias) {
            ggml_backend_tensor_alloc(buffer, t, aliased->data);
        } else if (t->view_src) {
            ggml_backend_view_init(t);
        } else if (!t->buffer) {
            unsigned char fill[GUARD];
            ggml_backend_tensor_alloc(buffer, t, base + offset);
            offset = guards[guard_count++] = offset + ggml_backend_buft_get_alloc_size(type, t);
            ggml_backend_tensor_set(memory, memset(fill, 0x7B, GUARD), offset, GUARD);
            offset = GGML_PAD(offset + GUARD, alignment);
        }
    }
}

static int overwritten_guards(void) {
    int count = 0;
    for (size_t i = 0; i < guard_count; i++) {
        unsigned char bytes[GUARD];
        ggml_backend_tensor_get(memory, bytes, guards[i], GUARD);
        if (bytes[0] != 0x7B || memcmp(bytes, bytes + 1, GUARD - 1) != 0) {
            count += printf("the bytes after a tensor were overwritten\n") > 0;
        }
    }
    return count;
}
