// The worker reads programs of steps and answers with frames. It judges nothing.
// src/worker/wire.rs and src/worker/reply.rs are the other end of the wire.
#pragma once

#include "features.inc"
#include "ggml-backend.h"
#include "ggml.h"

// Before March 2025 these two could not fail, and returned nothing.
#ifndef HAS_INIT_STATUS
#define ggml_backend_tensor_alloc(...) (ggml_backend_tensor_alloc(__VA_ARGS__), GGML_STATUS_SUCCESS)
#define ggml_backend_view_init(...) (ggml_backend_view_init(__VA_ARGS__), GGML_STATUS_SUCCESS)
#endif

// A buffer above this is given back after its program, since on a CPU every lane of a run has a worker.
#define MOST_KEPT_BYTES ((size_t) 96 << 20)

enum step {
    STEP_CALL = 1,
    STEP_DATA,
    STEP_BUFFER,
    STEP_ALIAS,
    STEP_OUTPUT,
    STEP_RUN,
    STEP_EXIT,
    STEP_TILED_DATA,
    STEP_QUANTISE,
};

enum graph_step { STEP_OPEN = 32, STEP_RESIDE, STEP_GRAPH, STEP_NODE, STEP_MEMORY, STEP_COMPUTE, STEP_INTERRUPT };

enum timing_step { STEP_PIN = 48, STEP_HOLD, STEP_TIME, STEP_COPY };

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
    REPLY_UNSTARTED,
    REPLY_SURVIVED,
    REPLY_READING = 32,
    REPLY_NOTE,
};

// Why ggml did not take a plug-in. REPLY_UNSTARTED gives it in place of hello.
enum rejection { PLUGIN_UNSUITED, PLUGIN_UNLOADABLE, PLUGIN_DECLINED, PLUGIN_INVALID };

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
// Drops what has not been sent, which may end in half a frame.
void wire_discard(void);
// Sends a frame that holds one text. Returns false, so that a step can give up in one line.
bool say(enum reply tag, const char * format, ...);
void note(const char * what, const char * text, int64_t number);
void die(const char * why);

// The program in flight.

#define MAX_SLOTS 4096

struct slot {
    struct ggml_tensor * tensor;
    const void * data;
    // `data` is a tile of whole rows, which is repeated. The first extent of both is in bytes.
    bool is_tiled;
    size_t tile[4];
    size_t whole[4];
    ggml_backend_buffer_type_t extra_buffer_type;
    struct slot * shares_memory_with;
    bool is_output;
    bool may_change;
    // For a node of a whole graph.
    bool is_node;
    bool pauses;
    ggml_backend_t pinned_to;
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
void catch_aborts(void);

// data.c

bool step_data(struct program * program);
bool step_tiled_data(struct program * program);
bool step_quantise(struct program * program);
void upload_data(const struct slot * slot);
bool has_its_data(const struct slot * slot);

// main.c

void abort_at_once(void);

// inspect.c

// A tool may attach, and a fault or an assert ends the process where it happens.
extern bool is_inspected;
bool take_option(const char * option);

// endian.c

void swap_number(void * number, size_t size);
void swap_elements(enum ggml_type type, void * bytes, size_t size);

// run.c

bool step_run(struct program * program);
bool is_rpc(const struct program * program);
struct slot * slot_of(struct program * program, const struct ggml_tensor * tensor);
void send_tensor(struct program * program, int index, enum reply tag);

// breakpoints.c

void arm_breakpoints(char ** plugins, int count);
// Spares later children the breakpoints that others have hit.
void remove_hit_breakpoints(void);

// survive.c

typedef bool (*action)(struct program * program);

// Gives what `work` gives. After an assert that the device can outlive, it says so and gives false.
bool survive_asserts(action work, struct program * program);
// The same for a whole graph, part of which the CPU may compute.
bool survive_devices_asserts(action work, struct program * program);
// Returns only if the assert must end the process.
void unwind_if_survivable(const char * message);
bool is_cuda_or_hip(const struct program * program);

// graph.c

bool step_open(struct program * program);
bool step_reside(struct program * program);
bool step_graph(struct program * program);
bool step_node(struct program * program);
bool step_memory(struct program * program);
void close_graphs(struct program * program);

// passes.c

bool step_compute(struct program * program);
bool step_interrupt(struct program * program);

// timing.c

bool step_pin(void);
bool step_hold(struct program * program);
bool step_copy(struct program * program);

// apart.c

ggml_backend_t open_cpu_apart(ggml_backend_dev_t cpu);

// devices.c

void * backend_function(ggml_backend_dev_t device, const char * name);
ggml_backend_buffer_type_t * extra_buffer_types(ggml_backend_dev_t device);
void say_hello(void);
