
// Whether an input changed anywhere but in the elements of `out`.
static int changed(const struct ggml_tensor * input, const void * before, const struct ggml_tensor * out) {
    const size_t size = ggml_nbytes(input);
    char * now = (char *) malloc(size);
    ggml_backend_tensor_get(input, now, 0, size);
    for (int64_t i = 0; (out->view_src == input || out->data == input->data) && i < ggml_nelements(out); i++) {
        const size_t at = out->view_offs + place(out, i);
        memcpy(now + at, (const char *) before + at, ggml_type_size(out->type));
    }
    const int differs = memcmp(now, before, size) != 0;
    free(now);
    return differs && printf("`%s` was overwritten outside the output\n", input->name) > 0;
}
