
static void allocate_in(const char * name, struct ggml_tensor * t) {
    ggml_backend_dev_get_extra_bufts_t list = (ggml_backend_dev_get_extra_bufts_t) lookup(device, "ggml_backend_dev_get_extra_bufts");
    for (ggml_backend_buffer_type_t * type = list(device); *type; type++) {
        if (strcmp(ggml_backend_buft_name(*type), name) == 0) {
            ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(*type, ggml_backend_buft_get_alloc_size(*type, t));
            ggml_backend_tensor_alloc(buffer, t, ggml_backend_buffer_get_base(buffer));
            return;
        }
    }
    printf("this device has no buffer type %s\n", name);
    exit(2);
}
