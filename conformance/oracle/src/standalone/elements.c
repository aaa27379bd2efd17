
// The place of an element's block, by the element's position in ggml's order.
static size_t place(const struct ggml_tensor * t, int64_t i) {
    const int64_t row = i / t->ne[0];
    return i % t->ne[0] / ggml_blck_size(t->type) * t->nb[0] + row % t->ne[1] * t->nb[1] +
           row / t->ne[1] % t->ne[2] * t->nb[2] + row / t->ne[1] / t->ne[2] * t->nb[3];
}

static inline double element(const struct ggml_tensor * t, int64_t i) {
    union { double f64; float f32; int64_t i64; int32_t i32; int16_t i16; int8_t i8; char bytes[512]; } block;
    float values[256];
    ggml_backend_tensor_get(t, &block, place(t, i), ggml_type_size(t->type));
    switch (t->type) {
        case GGML_TYPE_F64: return block.f64;
        case GGML_TYPE_F32: return block.f32;
        case GGML_TYPE_I64: return (double) block.i64;
        case GGML_TYPE_I32: return block.i32;
        case GGML_TYPE_I16: return block.i16;
        case GGML_TYPE_I8: return block.i8;
        default:
            ggml_get_type_traits(t->type)->to_float(&block, values, ggml_blck_size(t->type));
            return values[i % ggml_blck_size(t->type)];
    }
}

// The position of an element in a tile, which repeats.
static inline int64_t in_tile(int64_t i, const int64_t ne[4], const int64_t tile[4]) {
    const int64_t row = i / ne[0], plane = row / ne[1] % ne[2] % tile[2] + row / ne[1] / ne[2] % tile[3] * tile[2];
    return i % ne[0] % tile[0] + (row % ne[1] % tile[1] + plane * tile[1]) * tile[0];
}
