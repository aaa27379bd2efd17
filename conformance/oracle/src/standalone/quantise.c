
// Replaces a tensor's rows, from `first` on, by what the quantiser makes of those of `source`.
static void quantise(struct ggml_tensor * t, const float * source, const float * importance, int64_t first) {
    ggml_quantize_chunk(t->type, source, t->data, first * t->ne[0], t->ne[1] - first, t->ne[0], importance);
}
