// Length-prefixed little-endian frames on the standard streams.
#define _GNU_SOURCE

#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#define MAX_TRANSFER (1u << 30)

struct bytes {
    uint8_t * data;
    size_t size;
    size_t capacity;
};

static struct bytes request;
static struct bytes replies;
static size_t cursor;
static size_t frame_start;
static int reply_descriptor;

void die(const char * why) {
    fprintf(stderr, "worker: %s\n", why);
    exit(70);
}

static void * grow(struct bytes * bytes, size_t extra) {
    if (bytes->size + extra > bytes->capacity) {
        const size_t needed = bytes->size + extra;
        bytes->capacity = needed + (needed < MOST_KEPT_BYTES ? needed : MOST_KEPT_BYTES);
        bytes->data = realloc(bytes->data, bytes->capacity);
        if (!bytes->data) {
            die("out of memory");
        }
    }
    bytes->size += extra;
    return bytes->data + bytes->size - extra;
}

static void empty(struct bytes * bytes) {
    bytes->size = 0;
    if (bytes->capacity > MOST_KEPT_BYTES) {
        free(bytes->data);
        *bytes = (struct bytes) {0};
    }
}

void wire_open(void) {
    // Drivers print to descriptor 1, so replies move off it.
    reply_descriptor = dup(1);
    if (reply_descriptor < 0 || dup2(2, 1) < 0) {
        die("cannot move standard output");
    }
#ifdef F_SETPIPE_SZ
    // Each time a pipe fills, its two ends change places on a core. If this fails, it is only slower.
    fcntl(0, F_SETPIPE_SZ, 1 << 18);
    fcntl(reply_descriptor, F_SETPIPE_SZ, 1 << 18);
#endif
#ifdef _WIN32
    _setmode(0, _O_BINARY);
    _setmode(reply_descriptor, _O_BINARY);
#endif
}

static bool transfer(uint8_t * at, size_t size, bool sending) {
    while (size > 0) {
        const unsigned part = size < MAX_TRANSFER ? (unsigned) size : MAX_TRANSFER;
        const long moved = sending ? write(reply_descriptor, at, part) : read(0, at, part);
        if (moved < 0 && errno == EINTR) {
            continue;
        }
        if (moved <= 0) {
            return false;
        }
        at += moved;
        size -= (size_t) moved;
    }
    return true;
}

bool wire_next_program(void) {
    uint64_t size;
    empty(&request);
    cursor = 0;
    if (!transfer((uint8_t *) &size, sizeof size, false)) {
        return false;
    }
    swap_number(&size, sizeof size);
    return transfer(grow(&request, size), size, false);
}

bool wire_has_steps(void) {
    return cursor < request.size;
}

const void * take_bytes(size_t size) {
    if (size > request.size - cursor) {
        die("a step runs past the end of its program");
    }
    cursor += size;
    return request.data + cursor - size;
}

uint8_t take_u8(void) {
    return *(const uint8_t *) take_bytes(1);
}

int64_t take_i64(void) {
    int64_t value;
    memcpy(&value, take_bytes(sizeof value), sizeof value);
    swap_number(&value, sizeof value);
    return value;
}

float take_f32(void) {
    float value;
    memcpy(&value, take_bytes(sizeof value), sizeof value);
    swap_number(&value, sizeof value);
    return value;
}

const char * take_text(void) {
    return take_bytes((size_t) take_i64() + 1);
}

void * put_space(size_t size) {
    return grow(&replies, size);
}

void put_i64(int64_t value) {
    swap_number(memcpy(put_space(sizeof value), &value, sizeof value), sizeof value);
}

void put_text(const char * text) {
    const size_t length = text ? strlen(text) : 0;
    put_i64((int64_t) length);
    memcpy(put_space(length), text ? text : "", length);
}

void frame_begin(enum reply tag) {
    frame_start = replies.size;
    put_i64(0);
    *(uint8_t *) put_space(1) = (uint8_t) tag;
}

void frame_end(void) {
    const uint64_t size = replies.size - frame_start - sizeof size;
    swap_number(memcpy(replies.data + frame_start, &size, sizeof size), sizeof size);
}

void wire_flush(void) {
    if (!transfer(replies.data, replies.size, true)) {
        exit(0);
    }
    empty(&replies);
}

void wire_discard(void) {
    empty(&replies);
}

bool say(enum reply tag, const char * format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    frame_begin(tag);
    put_text(text);
    frame_end();
    // A final frame waits until the program is cleaned up, so that a crash there blames it.
    if (tag == REPLY_PHASE) {
        wire_flush();
    }
    return false;
}

void note(const char * what, const char * text, int64_t number) {
    frame_begin(REPLY_NOTE);
    put_text(what);
    put_text(text);
    put_i64(number);
    frame_end();
}
