// The last arguments of a worker that a tool or a person is looking at:
//   --wrapped        Replies go to descriptor 3, since the tool has standard output.
//   --programs=FILE  Programs come from the file and nobody reads the replies, so that a debugger has the terminal.
//   --backtrace      A fatal signal first prints each frame, as "frame ADDRESS FILE".
#define _GNU_SOURCE

#include "worker.h"

#include <string.h>

bool is_inspected;

#if defined(__GLIBC__) && !defined(__arm__)

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>
#include <unwind.h>

#define MOST_FRAMES 64

static _Unwind_Reason_Code print_frame(struct _Unwind_Context * frame, void * count) {
    int is_interrupted;
    const uintptr_t next = _Unwind_GetIPInfo(frame, &is_interrupted);
    // Any other frame has the address after its call, which may be in the next line or function.
    const uintptr_t address = next - !is_interrupted;
    Dl_info file;
    struct link_map * loaded;
    // The frames up to the one that the signal interrupted are those of its handler.
    if ((*(int *) count > 0 || is_interrupted) && dladdr1((void *) address, &file, (void **) &loaded, RTLD_DL_LINKMAP)) {
        char line[4200];
        snprintf(line, sizeof line, "\nframe %lx %.4096s\n", (unsigned long) (address - loaded->l_addr), file.dli_fname);
        *(int *) count += write(STDERR_FILENO, line, strlen(line)) > 0;
    }
    return *(int *) count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// After a call of a null pointer there is no frame to unwind, so the call is taken back.
static void undo_null_call(mcontext_t * registers) {
#if defined(__x86_64__)
    if (registers->gregs[REG_RIP] == 0) {
        registers->gregs[REG_RIP] = *(greg_t *) registers->gregs[REG_RSP] - 1;
        registers->gregs[REG_RSP] += sizeof(greg_t);
    }
#elif defined(__aarch64__)
    if (registers->pc == 0) {
        registers->pc = registers->regs[30] - 4;
    }
#else
    (void) registers;
#endif
}

static void print_backtrace(int number, siginfo_t * fault, void * context) {
    (void) fault;
    // Several threads may fail at once. All but the first wait.
    static atomic_flag is_printing = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_printing)) {
        pause();
    }
    undo_null_call(&((ucontext_t *) context)->uc_mcontext);
    int count = 0;
    _Unwind_Backtrace(print_frame, &count);
    signal(number, SIG_DFL);
    raise(number);
}

static void trace_fatal_signals(void) {
    // The main thread's own stack may be what has run out.
    static char room[1 << 17];
    sigaltstack(&(stack_t) {.ss_sp = room, .ss_size = sizeof room}, NULL);
    const struct sigaction action = {.sa_sigaction = print_backtrace, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        sigaction(fatal[i], &action, NULL);
    }
}

#else

static void trace_fatal_signals(void) {}

#endif

#ifdef _WIN32
#define NOWHERE "NUL"
#else
#include <unistd.h>
#define NOWHERE "/dev/null"
#endif

bool take_option(const char * option) {
    const char programs[] = "--programs=";
    if (strncmp(option, programs, strlen(programs)) == 0) {
        if (!freopen(option + strlen(programs), "rb", stdin) || !freopen(NOWHERE, "wb", stdout)) {
            die("cannot open the programs");
        }
    } else if (strcmp(option, "--backtrace") == 0) {
        trace_fatal_signals();
#ifndef _WIN32
    } else if (strcmp(option, "--wrapped") == 0) {
        if (dup2(3, 1) < 0 || close(3) < 0) {
            die("the tool has closed descriptor 3, which is for the replies");
        }
#endif
    } else {
        return false;
    }
    return is_inspected = true;
}
