
static bool asks_for_stop(void * calls_left) {
    return --*(int *) calls_left <= 0;
}

static void set_abort_callbacks(ggml_abort_callback callback, void * data) {
    for (int side = 0; side < 2 && backends[side]; side++) {
        void * set = lookup(ggml_backend_get_device(backends[side]), "ggml_backend_set_abort_callback");
        if (set) {
            ((ggml_backend_set_abort_callback_t) set)(backends[side], callback, data);
        }
    }
}

// Starts the graph with an abort callback that asks for a stop at this call.
static void interrupt(int calls_left) {
    set_abort_callbacks(asks_for_stop, &calls_left);
    compute_whole();
    set_abort_callbacks(NULL, NULL);
}
