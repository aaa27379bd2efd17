
static int descending(const void * a, const void * b) {
    return (*(const double *) a < *(const double *) b) - (*(const double *) a > *(const double *) b);
}

// Each row of `t` must have `count` different indices into a row of `scores`, at which are its `wanted` scores.
// So ties may go either way. Unless `is_ordered`, the indices may come in any order.
static int wrong_ranks(const struct ggml_tensor * t, const int64_t ne[4], const int64_t tile[4], const double * scores,
                       int64_t length, const double * wanted, int64_t count, bool is_ordered) {
    if (memcmp(t->ne, ne, sizeof(t->ne)) != 0) {
        return printf("the output has the wrong shape\n") > 0;
    }
    double * picked = (double *) malloc((size_t) count * sizeof *picked);
    long long * picked_by = (long long *) calloc((size_t) length, sizeof *picked_by);
    int wrong = 0;
    for (long long first = 0; first < ggml_nelements(t) && !wrong; first += count) {
        const int64_t row = in_tile(first, ne, tile) / count;
        for (int64_t i = 0; i < count && !wrong; i++) {
            const long long pick = (long long) element(t, first + i);
            if (pick < 0 || pick >= length || picked_by[pick] == first + 1) {
                wrong = printf("element %lld: the index %lld is out of range, or is there twice\n", first + i, pick) > 0;
            } else {
                picked_by[pick] = first + 1;
                picked[i] = scores[row * length + pick];
            }
        }
        if (!is_ordered && !wrong) {
            qsort(picked, (size_t) count, sizeof *picked, descending);
        }
        for (int64_t i = 0; i < count && !wrong; i++) {
            if (picked[i] != wanted[row * count + i]) {
                wrong = printf("element %lld: got an index of %.9g, wanted one of %.9g\n", first + i, picked[i], wanted[row * count + i]) > 0;
            }
        }
    }
    free(picked);
    free(picked_by);
    return wrong;
}
