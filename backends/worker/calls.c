// Calls ggml's public constructors by name, through a table generated from its ggml.h.
#include "worker.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ARGUMENTS 24

union argument {
    struct ggml_tensor * tensor;
    int64_t integer;
    float real;
    int ints[4];
    int64_t longs[4];
};

struct constructor {
    const char * name;
    // One letter per argument: tensor, integer, real, array.
    const char * signature;
};

struct constant {
    const char * name;
    int64_t value;
};

// Defines constructors[] and constants[], both sorted by name, and invoke().
#include "calls.inc"

#define FIND(table, name) bsearch(name, table, sizeof table / sizeof *table, sizeof *table, compare_name)

static int compare_name(const void * name, const void * entry) {
    return strcmp(name, *(const char * const *) entry);
}

static jmp_buf refusal;
static bool constructing;

#if defined(HAS_ABORT_CALLBACK) || defined(__ELF__)
// A constructor only writes to its context, so its assert costs no restart.
static void on_abort(const char * message) {
    if (constructing) {
        say(REPLY_REFUSED, "%s", message);
        longjmp(refusal, 1);
    }
    fprintf(stderr, "%s\n", message);
    fflush(stderr);
    unwind_if_survivable(message);
    abort_at_once();
}
#endif

#if !defined(HAS_ABORT_CALLBACK) && defined(__ELF__)
// Takes the place of the libraries' own, which in the oldest trees starts a debugger for each assert.
// It is weak so that a static build still links.
__attribute__((weak)) void ggml_abort(const char * file, int line, const char * format, ...) {
    char message[2048];
    const int start = snprintf(message, sizeof message / 2, "%.1000s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + start, sizeof message / 2, format, arguments);
    va_end(arguments);
    on_abort(message);
    abort();
}
#endif

void catch_aborts(void) {
#ifdef HAS_ABORT_CALLBACK
    ggml_set_abort_callback(on_abort);
#endif
}

struct slot * take_slot(struct program * program) {
    const int64_t index = take_i64();
    if (index >= program->slot_count) {
        die("a step names a tensor that was not made");
    }
    return index < 0 ? NULL : &program->slots[index];
}

// Returns the argument's signature letter, or 0 once it has said that a constant is absent.
static char take_argument(struct program * program, union argument * argument) {
    const char kind = (char) take_u8();
    switch (kind) {
        case 't': {
            const struct slot * slot = take_slot(program);
            argument->tensor = slot ? slot->tensor : NULL;
            return kind;
        }
        case 'i':
            argument->integer = take_i64();
            return kind;
        case 'r':
            argument->real = take_f32();
            return kind;
        case 'a':
            for (int i = 0; i < 4; i++) {
                argument->ints[i] = (int) take_i64();
            }
            return kind;
        case 'l':
            for (int i = 0; i < 4; i++) {
                argument->longs[i] = take_i64();
            }
            return kind;
        case 'c': {
            const char * name = take_text();
            const struct constant * constant = FIND(constants, name);
            if (!constant) {
                return say(REPLY_ABSENT, "this ggml has no %s", name);
            }
            argument->integer = constant->value;
            return 'i';
        }
        default:
            die("unknown kind of argument");
            return 0;
    }
}

static bool construct(struct program * program, const struct constructor * constructor, union argument * arguments) {
    struct slot * slot = &program->slots[program->slot_count++];
    *slot = (struct slot) {0};
    if (setjmp(refusal)) {
        return constructing = false;
    }
    constructing = true;
    const bool accepted = invoke((int) (constructor - constructors), program->context, arguments, &slot->tensor);
    constructing = false;
    return accepted || say(REPLY_REFUSED, "%s returned false", constructor->name);
}

bool step_call(struct program * program) {
    const char * name = take_text();
    const int count = take_u8();
    if (count > MAX_ARGUMENTS || program->slot_count == MAX_SLOTS) {
        die("a program is too large");
    }
    union argument arguments[MAX_ARGUMENTS];
    char signature[MAX_ARGUMENTS + 1] = {0};
    for (int i = 0; i < count; i++) {
        if (!(signature[i] = take_argument(program, &arguments[i]))) {
            return false;
        }
    }
    const struct constructor * constructor = FIND(constructors, name);
    if (!constructor) {
        return say(REPLY_ABSENT, "this ggml has no %s", name);
    }
    if (strcmp(constructor->signature, signature) != 0) {
        return say(REPLY_ABSENT, "%s takes (%s) in this ggml, not (%s)", name, constructor->signature, signature);
    }
    return construct(program, constructor, arguments);
}
