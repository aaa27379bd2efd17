// Usage: worker (fork | single) DEVICE [PLUGIN]... [OPTION]...
// With an empty DEVICE it only says hello. inspect.c has the options.
#define _POSIX_C_SOURCE 200809L

#include "fence.h"

#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sys/prctl.h>
#endif

// Tells the forking parent to start another child. Any other clean exit ends both.
#define EXIT_FOR_RESTART 75

static struct program program;

static bool step_buffer(void) {
    struct slot * slot = take_slot(&program);
    const char * name = take_text();
    for (ggml_backend_buffer_type_t * type = extra_buffer_types(program.device); *type; type++) {
        if (strcmp(ggml_backend_buft_name(*type), name) == 0) {
            slot->extra_buffer_type = *type;
            return true;
        }
    }
    return say(REPLY_ABSENT, "this device has no buffer type %s", name);
}

static bool step_alias(void) {
    struct slot * slot = take_slot(&program);
    slot->shares_memory_with = take_slot(&program);
    const struct ggml_tensor * target = slot->shares_memory_with->tensor;
    // The conditions under which ggml's graph allocator reuses a source.
    return (!slot->tensor->view_src && slot->tensor->type == target->type &&
            ggml_are_same_shape(slot->tensor, target) && ggml_are_same_stride(slot->tensor, target)) ||
           say(REPLY_REFUSED, "the output cannot share the memory of `%s`", target->name);
}

static bool step_output(void) {
    struct slot * slot = take_slot(&program);
    slot->is_output = true;
    // ggml_set_output would mark a view's source too, and no backend fuses a chain with such a node inside it.
    slot->tensor->flags |= GGML_TENSOR_FLAG_OUTPUT;
    ggml_build_forward_expand(program.graph, slot->tensor);
    return true;
}

// A step that returns false has said why.
static bool step(void) {
    switch (take_u8()) {
        case STEP_CALL: return step_call(&program);
        case STEP_DATA: return step_data(&program);
        case STEP_TILED_DATA: return step_tiled_data(&program);
        case STEP_QUANTISE: return step_quantise(&program);
        case STEP_BUFFER: return step_buffer();
        case STEP_ALIAS: return step_alias();
        case STEP_OUTPUT: return step_output();
        case STEP_RUN: return step_run(&program);
        // Only a CPU is restarted this way, and its destructors run as at the end of a real program.
        case STEP_EXIT: exit(EXIT_FOR_RESTART);
        case STEP_OPEN: return step_open(&program);
        case STEP_RESIDE: return step_reside(&program);
        case STEP_GRAPH: return step_graph(&program);
        case STEP_NODE: return step_node(&program);
        case STEP_MEMORY: return step_memory(&program);
        case STEP_COMPUTE: return survive_devices_asserts(step_compute, &program);
        case STEP_INTERRUPT: return survive_devices_asserts(step_interrupt, &program);
        case STEP_PIN: return step_pin();
        case STEP_HOLD: return step_hold(&program);
        case STEP_COPY: return step_copy(&program);
        default: die("unknown step");
    }
    return false;
}

static void serve(void) {
    const size_t size = 2 * MAX_SLOTS * ggml_tensor_overhead() + ggml_graph_overhead();
    const struct ggml_init_params parameters = {size, malloc(size), true};
    while (wire_next_program()) {
        program.context = ggml_init(parameters);
        program.graph = ggml_new_graph(program.context);
        program.slot_count = 0;
        bool going = true;
        while (going && wire_has_steps()) {
            going = step();
        }
        if (going) {
            say(REPLY_DONE, "");
        }
        close_graphs(&program);
        ggml_free(program.context);
        release_large_memory();
        wire_flush();
    }
    // A profiler writes its results at the exit.
    if (is_inspected) {
        exit(0);
    }
    // Drivers crash and hang in their destructors, and nothing is left to save.
    _Exit(0);
}

static void die_quietly(void) {
#ifdef _WIN32
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
#else
    const struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
#endif
#ifdef __linux__
    // A core pattern that is a pipe ignores the limit above.
    prctl(PR_SET_DUMPABLE, is_inspected);
    // A hung kernel never reads the end of its input.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
}

void abort_at_once(void) {
#ifdef _WIN32
    // abort() shuts each library down first, which can deadlock when several threads assert together.
    TerminateProcess(GetCurrentProcess(), 3);
#endif
    abort();
}

// Thousands of claimed cells abort, and a fork is many times cheaper than loading ggml again.
// Returns in each child. The parent has computed nothing, so every child is a fresh worker.
static void fork_for_each_death(void) {
#ifndef _WIN32
    for (;;) {
        remove_hit_breakpoints();
        const pid_t child = fork();
        if (child == 0) {
            die_quietly();
            return;
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0) {
            die("cannot fork");
        }
        if (WIFEXITED(status) && WEXITSTATUS(status) == 0) {
            _Exit(0);
        }
        // A kill, such as one for memory, can cut a frame short. The rest would be awaited as if it hung.
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
            raise(SIGKILL);
        }
        frame_begin(REPLY_DIED);
        put_i64(status);
        frame_end();
        wire_flush();
    }
#endif
}

static enum rejection rejection;

// ggml_backend_load returns only NULL, and gives its reason to the log callback.
static void log_problems(enum ggml_log_level level, const char * text, void * unused) {
    (void) unused;
    if (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR) {
        fputs(text, stderr);
        rejection = strstr(text, "returned NULL")    ? PLUGIN_DECLINED
                    : strstr(text, "failed to load") ? PLUGIN_UNLOADABLE
                                                     : PLUGIN_INVALID;
    }
}

static bool load_plugin(const char * path) {
    // ggml explains every rejection but that of a plug-in whose score is 0.
    rejection = PLUGIN_UNSUITED;
    if (ggml_backend_load(path)) {
        return true;
    }
    const char * why = rejection == PLUGIN_UNSUITED ? "this processor does not suit" : "ggml cannot load";
    fprintf(stderr, "worker: %s %s\n", why, path);
    frame_begin(REPLY_UNSTARTED);
    put_i64(rejection);
    frame_end();
    wire_flush();
    return false;
}

int main(int argc, char ** argv) {
    if (argc < 3) {
        die("ggml-harness starts this program; it is not for use by hand");
    }
    while (argc > 3 && take_option(argv[argc - 1])) {
        argc--;
    }
    wire_open();
    die_quietly();
    ggml_time_init();
    ggml_log_set(log_problems, NULL);
    catch_aborts();
    arm_breakpoints(argv + 3, argc - 3);
    for (int i = 3; i < argc; i++) {
        if (!load_plugin(argv[i])) {
            return 1;
        }
    }
    if (argv[2][0] == '\0') {
        say_hello();
        _Exit(0);
    }
    program.device = ggml_backend_dev_by_name(argv[2]);
    program.backend = program.device ? ggml_backend_dev_init(program.device, NULL) : NULL;
    if (!program.backend) {
        die("ggml cannot open the device");
    }
    say_hello();
    if (strcmp(argv[1], "fork") == 0) {
        fork_for_each_death();
    }
    serve();
}
