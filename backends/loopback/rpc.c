// A plug-in that serves the CPU device over RPC on the loopback address, and gives ggml the client.
// The server is a thread, so it starts, aborts and ends with the worker.
#define _POSIX_C_SOURCE 200809L

#ifdef _WIN32
#include <winsock2.h>
#include <windows.h>
#define EXPORTED __declspec(dllexport)
typedef int socklen_t;
#else
#include <arpa/inet.h>
#include <pthread.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#define EXPORTED
#define closesocket close
typedef int SOCKET;
#endif

#include "ggml-backend.h"

#include <stdio.h>
#include <stdlib.h>

// The protocol has no way to pass on the thread count of a case.
#define SERVER_THREADS 1

static char endpoint[32];

static void fail(const char * why) {
    fprintf(stderr, "RPC loopback: %s\n", why);
    _Exit(1);
}

static void * rpc_function(const char * name) {
    ggml_backend_reg_t registry = ggml_backend_reg_by_name("RPC");
    void * function = registry ? ggml_backend_reg_get_proc_address(registry, name) : NULL;
    if (!function) {
        fail("this ggml cannot start an RPC server");
    }
    return function;
}

static void serve(void) {
    void (*start)(const char *, const char *, size_t, size_t, ggml_backend_dev_t *);
    *(void **) &start = rpc_function("ggml_backend_rpc_start_server");
    ggml_backend_dev_t cpu = ggml_backend_dev_by_name("CPU");
    start(endpoint, NULL, SERVER_THREADS, cpu != NULL, &cpu);
    fail("the server has stopped");
}

#ifdef _WIN32
static DWORD WINAPI server_thread(void * unused) {
    (void) unused;
    serve();
    return 0;
}

static bool start_server(void) {
    return CreateThread(NULL, 0, server_thread, NULL, 0, NULL) != NULL;
}

static void pause_briefly(void) {
    Sleep(1);
}
#else
static void * server_thread(void * unused) {
    serve();
    return unused;
}

static bool start_server(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, server_thread, NULL) == 0;
}

static void pause_briefly(void) {
    nanosleep(&(struct timespec) {.tv_nsec = 1000000}, NULL);
}
#endif

static struct sockaddr_in free_address(void) {
    struct sockaddr_in address = {.sin_family = AF_INET};
    address.sin_addr.s_addr = htonl(0x7f000001);
    socklen_t size = sizeof address;
    const SOCKET probe = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(probe, (struct sockaddr *) &address, size) != 0 ||
        getsockname(probe, (struct sockaddr *) &address, &size) != 0) {
        fail("no port is free");
    }
    closesocket(probe);
    return address;
}

// The server gives no sign that it listens, and the client aborts if it does not.
static bool is_listening(const struct sockaddr_in * address) {
    const SOCKET probe = socket(AF_INET, SOCK_STREAM, 0);
    const bool connected = connect(probe, (const struct sockaddr *) address, sizeof *address) == 0;
    closesocket(probe);
    return connected;
}

EXPORTED ggml_backend_reg_t ggml_backend_init(void) {
#ifdef _WIN32
    WSADATA unused;
    WSAStartup(MAKEWORD(2, 2), &unused);
#endif
    const struct sockaddr_in address = free_address();
    snprintf(endpoint, sizeof endpoint, "127.0.0.1:%d", ntohs(address.sin_port));
    if (!start_server()) {
        fail("cannot start a thread");
    }
    do {
        pause_briefly();
    } while (!is_listening(&address));
    ggml_backend_reg_t (*add_server)(const char *);
    *(void **) &add_server = rpc_function("ggml_backend_rpc_add_server");
    return add_server(endpoint);
}
