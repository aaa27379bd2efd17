
// ggml's automatic gradient of `operand`, given that of `output`.
static struct ggml_tensor * harness_gradient(struct ggml_context * ctx, struct ggml_tensor * output,
                                             struct ggml_tensor * upstream, struct ggml_tensor * operand) {
    enum { MOST_NODES = 256 };
    struct ggml_cgraph * graph = ggml_new_graph_custom(ctx, MOST_NODES, true);
    struct ggml_tensor * given[MOST_NODES] = {0};
    ggml_set_param(operand);
    // As in training, the loss comes after the op. ggml_set_loss would take only a scalar.
    output = ggml_cont(ctx, output);
    output->flags |= GGML_TENSOR_FLAG_LOSS;
    ggml_build_forward_expand(graph, output);
    given[ggml_graph_n_nodes(graph) - 1] = upstream;
    ggml_build_backward_expand(ctx, graph, given);
    struct ggml_tensor * gradient = ggml_graph_get_grad(graph, operand);
    GGML_ASSERT(gradient && "ggml gives this operand no gradient");
    // It may be `upstream` itself, or a view.
    return ggml_cont(ctx, gradient);
}
