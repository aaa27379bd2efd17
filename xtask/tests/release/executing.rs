//! Real ggml, packaged, run, and used by another project. The build is the one that `cpu` has cached.

use ggml_harness_backends::cpu::Host;
use ggml_harness_matrices::Isa;

use crate::common::PATH;
use crate::user::{User, expect};

const LISTS: &str = "cmake_minimum_required(VERSION 3.19)
project(consumer C)
find_package(ggml 0.26 REQUIRED)
add_executable(consumer main.c)
target_link_libraries(consumer ggml::ggml)
";

const MAIN: &str = r#"#include <stdio.h>
#include <ggml-alloc.h>
#include <ggml-backend.h>
int main(void) {
    ggml_backend_load_all_from_path(GGML_BACKEND_DIR);
    ggml_backend_t backend = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
    struct ggml_context * context = ggml_init((struct ggml_init_params) { 1 << 20, NULL, true });
    struct ggml_tensor * x = ggml_new_tensor_1d(context, GGML_TYPE_F32, 2);
    struct ggml_tensor * dot = ggml_mul_mat(context, x, x);
    struct ggml_cgraph * graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, dot);
    ggml_backend_alloc_ctx_tensors(context, backend);
    float values[] = { 3, 4 };
    ggml_backend_tensor_set(x, values, 0, sizeof values);
    ggml_backend_graph_compute(backend, graph);
    ggml_backend_tensor_get(dot, values, 0, sizeof(float));
    printf("the product is %g\n", values[0]);
}
"#;

#[test]
fn the_shipped_libraries_are_run_and_serve_a_cmake_project() {
    let user = User::new();
    let level = Host::detect().resolve(Isa::Best).name();
    expect(
        &mut user.command(&["package", "--variant", &format!("cpu-{level}"), "--out=."]),
        0,
        &["passed, and ran"],
    );
    user.run("tar", &["xf", &format!("ggml-v0.26.0-bin-linux-cpu-{level}-x64.tar.gz")]);
    std::fs::rename(user.path("ggml-v0.26.0"), user.path("a")).unwrap();

    user.write("consumer/CMakeLists.txt", LISTS);
    user.write("consumer/main.c", MAIN);
    let script = r#"cmake -S consumer -B build -G Ninja "-DCMAKE_PREFIX_PATH=$PWD/a" && ninja -C build && build/consumer"#;
    let mut shell = std::process::Command::new("sh");
    expect(
        shell.args(["-c", script]).current_dir(user.path("")).env("PATH", &*PATH),
        0,
        &["the product is 25"],
    );

    // wine says such things when it first starts.
    let code = r#"#include <stdio.h>
        int ggml_backend_score(void) { fputs("failed to load a font\n", stderr); return 0; }
        void ggml_backend_init(void) {}"#;
    user.compile("a/libggml-cpu-zen4.so", code, &[]);
    user.audit(
        &["a", "--execute"],
        0,
        &["libggml-cpu-zen4.so: not run: this processor lacks its instructions"],
    );

    // No reading of headers finds either of these.
    let mut plugin = user.read("a/libggml-cpu.so");
    let at = plugin.windows(6).position(|name| name == b"\0powf\0").unwrap();
    plugin[at + 1..][..3].copy_from_slice(b"log");
    user.write("a/libggml-cpu.so", plugin);
    let code = "void ggml_new_in_1_0(void); void ggml_backend_init(void) { ggml_new_in_1_0(); }";
    user.compile("a/libggml-other.so", code, &[]);
    user.audit(&["a"], 0, &["was not run"]);
    let faults =
        ["libggml-other.so: does not load", "undefined symbol: ggml_new_in_1_0", "libggml-cpu.so: ROPE("];
    user.audit(&["a", "--execute"], 1, &faults);
}
