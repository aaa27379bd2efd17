
// Gives a tensor copies of a tile. The first extent of both is in bytes.
static void * repeated(const void * bytes, const size_t tile[4], const size_t whole[4]) {
    char * all = (char *) malloc(whole[0] * whole[1] * whole[2] * whole[3]);
    for (size_t row = 0; row < whole[1] * whole[2] * whole[3]; row++) {
        const size_t plane = row / whole[1] % whole[2] % tile[2] + row / whole[1] / whole[2] % tile[3] * tile[2];
        memcpy(all + row * whole[0], (const char *) bytes + (row % whole[1] % tile[1] + plane * tile[1]) * tile[0], tile[0]);
    }
    return all;
}
