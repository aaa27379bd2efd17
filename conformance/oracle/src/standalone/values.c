
// `limits` has the least and the greatest right value of each element. NAN allows anything.
static int wrong_elements(const struct ggml_tensor * t, const int64_t ne[4], const double limits[][2]) {
    int count = 0;
    if (memcmp(t->ne, ne, sizeof(t->ne)) != 0) {
        return printf("the output has the wrong shape\n") > 0;
    }
    for (int64_t i = 0; i < ggml_nelements(t); i++) {
        const double got = element(t, i), low = limits[i][0], high = limits[i][1];
        if (!isnan(low) && !(low <= got && got <= high) && count++ < 10) {
            printf("element %lld: got %.9g, wanted %.9g to %.9g\n", (long long) i, got, low, high);
        }
    }
    return count;
}
