
// `limits` has the least and the greatest right value of each element of a tile, which repeats. NAN allows anything.
static int wrong_elements(const struct ggml_tensor * t, const int64_t ne[4], const int64_t tile[4], const double limits[][2]) {
    int count = 0;
    if (memcmp(t->ne, ne, sizeof(t->ne)) != 0) {
        return printf("the output has the wrong shape\n") > 0;
    }
    for (int64_t i = 0; i < ggml_nelements(t) && count < 10; i++) {
        const double * limit = limits[in_tile(i, ne, tile)];
        const double got = element(t, i);
        if (!isnan(limit[0]) && !(limit[0] <= got && got <= limit[1])) {
            count += printf("element %lld: got %.9g, wanted %.9g to %.9g\n", (long long) i, got, limit[0], limit[1]) > 0;
        }
    }
    return count;
}
