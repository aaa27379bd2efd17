// The worker reads programs of steps and answers with frames. It judges nothing.
// src/worker/program.rs and src/worker/reply.rs are the other end of the wire.
#pragma once

#include "features.inc"
#include "ggml-backend.h"
#include "ggml.h"

enum step { STEP_CALL = 1, STEP_DATA, STEP_BUFFER, STEP_ALIAS, STEP_OUTPUT, STEP_RUN, STEP_EXIT };

enum reply {
    REPLY_HELLO = 1,
    REPLY_PHASE,
    REPLY_TENSOR,
    REPLY_DONE,
    REPLY_ABSENT,
    REPLY_REFUSED,
    REPLY_DECLINED,
    REPLY_FAILED,
    REPLY_OVERWRITTEN,
    REPLY_DIED,
};

// wire.c

void wire_open(void);
bool wire_next_program(void);
bool wire_has_steps(void);
const void * take_bytes(size_t size);
uint8_t take_u8(void);
int64_t take_i64(void);
float take_f32(void);
const char * take_text(void);

void frame_begin(enum reply tag);
void * put_space(size_t size);
void put_i64(int64_t value);
void put_text(const char * text);
void frame_end(void);
void wire_flush(void);
// Sends a frame that holds one text. Returns false, so that a step can give up in one line.
bool say(enum reply tag, const char * format, ...);
void die(const char * why);

// The program in flight.

#define MAX_SLOTS 4096

struct slot {
    struct ggml_tensor * tensor;
    const void * data;
    ggml_backend_buffer_type_t extra_buffer_type;
    struct slot * shares_memory_with;
    bool is_output;
    bool may_change;
};

struct program {
    ggml_backend_dev_t device;
    ggml_backend_t backend;
    struct ggml_context * context;
    struct ggml_cgraph * graph;
    int slot_count;
    struct slot slots[MAX_SLOTS];
};

// calls.c

struct slot * take_slot(struct program * program);
bool step_call(struct program * program);
void catch_constructor_aborts(void);

// run.c

bool step_run(struct program * program);

// devices.c

void * backend_function(ggml_backend_dev_t device, const char * name);
ggml_backend_buffer_type_t * extra_buffer_types(ggml_backend_dev_t device);
void say_hello(void);
