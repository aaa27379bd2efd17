// Notes which of ggml's instructions are executed. Each has a breakpoint that removes itself when it is
// first hit, so the code under test keeps its speed, and a worker that dies loses nothing.
#define _GNU_SOURCE

#include "worker.h"

#if defined(__linux__) && defined(__x86_64__)

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define BREAKPOINT 0xCC
#define MOST_LIBRARIES 64

// The file of one library, which all workers share. coverage/breakpoints.rs describes it.
struct library {
    uint32_t *hits, *addresses, *is_hit, *log;
    size_t count;
    uint8_t *base, *original;
};

static struct library libraries[MOST_LIBRARIES];
static int library_count;

static int compare_addresses(const void * a, const void * b) {
    const uint32_t first = *(const uint32_t *) a, second = *(const uint32_t *) b;
    return (first > second) - (first < second);
}

static void on_trap(int number, siginfo_t * details, void * context) {
    (void) details;
    greg_t * next = &((ucontext_t *) context)->uc_mcontext.gregs[REG_RIP];
    for (struct library * it = libraries; it < libraries + library_count; it++) {
        const uintptr_t offset = (uintptr_t) *next - 1 - (uintptr_t) it->base;
        const uint32_t address = (uint32_t) offset;
        const uint32_t * found = bsearch(&address, it->addresses, it->count, sizeof address, compare_addresses);
        if (found && offset == address) {
            const uint32_t index = (uint32_t) (found - it->addresses);
            it->base[address] = it->original[index];
            if (!__atomic_exchange_n(&it->is_hit[index], 1, __ATOMIC_RELAXED)) {
                it->log[__atomic_fetch_add(it->hits, 1, __ATOMIC_RELAXED)] = index + 1;
            }
            --*next;
            return;
        }
    }
    signal(number, SIG_DFL);
    raise(number);
}

static bool make_code_writable(const struct dl_phdr_info * object) {
    const uintptr_t page = (uintptr_t) sysconf(_SC_PAGESIZE);
    for (const ElfW(Phdr) * it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum; it++) {
        const uintptr_t start = object->dlpi_addr + it->p_vaddr, first = start / page * page;
        if (it->p_type == PT_LOAD && it->p_flags & PF_X &&
            mprotect((void *) first, start + it->p_memsz - first, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
            return false;
        }
    }
    return true;
}

static int arm(struct dl_phdr_info * object, size_t size, void * folder) {
    (void) size;
    char name[4096], real[4096];
    if (library_count == MOST_LIBRARIES || !realpath(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", real)) {
        return 0;
    }
    snprintf(name, sizeof name, "%.3000s%.256s", (const char *) folder, strrchr(real, '/'));
    const int file = open(name, O_RDWR);
    if (file < 0) {
        return 0;
    }
    const size_t bytes = (size_t) lseek(file, 0, SEEK_END), count = (bytes / 4 - 2) / 3;
    uint32_t * words = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    uint8_t *base = (uint8_t *) object->dlpi_addr, *original = malloc(count);
    if (words == MAP_FAILED || !original || !make_code_writable(object)) {
        free(original);
        return 0;
    }
    const struct library it = {words, words + 2, words + 2 + count, words + 2 + 2 * count, count, base, original};
    for (size_t i = 0; i < count; i++) {
        original[i] = base[it.addresses[i]];
    }
    libraries[library_count++] = it;
    words[1] = 1;
    for (size_t i = 0; i < count; i++) {
        if (!it.is_hit[i]) {
            base[it.addresses[i]] = BREAKPOINT;
        }
    }
    return 0;
}

void arm_breakpoints(char ** plugins, int count) {
    char * folder = getenv("GGML_HARNESS_BREAKPOINTS");
    if (folder) {
        // Opened ahead of ggml, so that their registration is seen too.
        for (int i = 0; i < count; i++) {
            dlopen(plugins[i], RTLD_NOW);
        }
        sigaction(SIGTRAP, &(struct sigaction) {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
        dl_iterate_phdr(arm, folder);
    }
}

void remove_hit_breakpoints(void) {
    static uint32_t removed[MOST_LIBRARIES];
    for (int i = 0; i < library_count; i++) {
        const struct library * it = &libraries[i];
        for (; removed[i] < *it->hits; removed[i]++) {
            const uint32_t number = it->log[removed[i]];
            if (number) {
                it->base[it->addresses[number - 1]] = it->original[number - 1];
            }
        }
    }
}

#else

void arm_breakpoints(char ** plugins, int count) {
    (void) plugins, (void) count;
}

void remove_hit_breakpoints(void) {}

#endif
