// ggml spins on a Vulkan fence. On lavapipe that takes a core from the threads which it is waiting for,
// so this stands between ggml and the loader, and lets each look at a fence sleep until it is signalled.
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

// As in vulkan_core.h, which the worker is built without.
enum { VK_NOT_READY = 1, VK_TIMEOUT = 2 };
typedef void (*function)(void);

#define NAP_NANOSECONDS 100000000

typedef int (*waiter)(void * device, uint32_t count, const uint64_t * fences, uint32_t all, uint64_t timeout);

static waiter wait_for_fences;

static int fence_status(void * device, uint64_t fence) {
    const int result = wait_for_fences(device, 1, &fence, 1, NAP_NANOSECONDS);
    return result == VK_TIMEOUT ? VK_NOT_READY : result;
}

function vkGetInstanceProcAddr(void * instance, const char * name) {
    static function (*find)(void *, const char *);
    if (!find) {
        *(void **) &find = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr");
    }
    if (instance && strcmp(name, "vkGetFenceStatus") == 0) {
        wait_for_fences = (waiter) find(instance, "vkWaitForFences");
        return (function) fence_status;
    }
    return find(instance, name);
}
