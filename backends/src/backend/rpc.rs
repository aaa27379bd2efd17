//! ggml's RPC client, talking to its server on the loopback address.
//!
//! The server is a thread of the worker and computes with the CPU plug-in. See `loopback/rpc.c`.

use super::{BackendFacts, CPU, switches};

pub(super) static RPC: BackendFacts = BackendFacts {
    registry: "RPC",
    // RDMA would be linked only where it happens to be installed.
    options: |_| switches(&["GGML_RPC"], &["GGML_RPC_RDMA"]),
    ..CPU
};
