// The wire is little-endian, and so are the tensors in it. On a big-endian processor each number is turned round.
#include "worker.h"

#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__

void swap_number(void * number, size_t size) {
    for (uint8_t *low = number, *high = low + size - 1; low < high; low++, high--) {
        const uint8_t byte = *low;
        *low = *high;
        *high = byte;
    }
}

// The numbers of a block that are wider than a byte, as ggml's scalar code reads them.
static const struct numbers {
    const char * type;
    size_t offset, size, count;
} NUMBERS[] = {
    {"q1_0", 0, 2, 1},     {"q2_0", 0, 2, 1},    {"q4_0", 0, 2, 1},   {"q4_1", 0, 2, 2},    {"q5_0", 0, 2, 1},
    {"q5_0", 2, 4, 1},     {"q5_1", 0, 2, 2},    {"q5_1", 4, 4, 1},   {"q8_0", 0, 2, 1},    {"q8_1", 0, 2, 2},
    {"q2_K", 80, 2, 2},    {"q3_K", 108, 2, 1},  {"q4_K", 0, 2, 2},   {"q5_K", 0, 2, 2},    {"q6_K", 208, 2, 1},
    {"q8_K", 0, 4, 1},     {"q8_K", 260, 2, 16}, {"tq1_0", 52, 2, 1}, {"tq2_0", 64, 2, 1},  {"iq2_xxs", 0, 2, 33},
    {"iq2_xs", 0, 2, 33},  {"iq2_s", 0, 2, 1},   {"iq3_xxs", 0, 2, 1}, {"iq3_xxs", 66, 4, 8}, {"iq3_s", 0, 2, 1},
    {"iq1_s", 0, 2, 1},    {"iq1_s", 34, 2, 8},  {"iq1_m", 48, 2, 4}, {"iq4_nl", 0, 2, 1},  {"iq4_xs", 0, 2, 2},
};

static void swap_in_blocks(struct numbers numbers, uint8_t * bytes, size_t size, size_t block_size) {
    for (size_t block = 0; block + block_size <= size; block += block_size) {
        for (size_t i = 0; i < numbers.count; i++) {
            swap_number(bytes + block + numbers.offset + i * numbers.size, numbers.size);
        }
    }
}

void swap_elements(enum ggml_type type, void * bytes, size_t size) {
    const size_t block_size = ggml_type_size(type);
    if (ggml_blck_size(type) == 1) {
        swap_in_blocks((struct numbers) {NULL, 0, block_size, 1}, bytes, size, block_size);
    }
    for (size_t i = 0; i < sizeof NUMBERS / sizeof *NUMBERS; i++) {
        if (strcmp(NUMBERS[i].type, ggml_type_name(type)) == 0) {
            swap_in_blocks(NUMBERS[i], bytes, size, block_size);
        }
    }
}

#else

void swap_number(void * number, size_t size) {
    (void) number, (void) size;
}

void swap_elements(enum ggml_type type, void * bytes, size_t size) {
    (void) type, (void) bytes, (void) size;
}

#endif
