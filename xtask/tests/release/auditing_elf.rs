//! `audit` on small Linux libraries from the real compiler and linker.

use crate::user::User;

const PLAIN: &str = "int f(void) { return 1; }";

impl User {
    pub fn compile(&self, library: &str, code: &str, flags: &[&str]) {
        self.write("code.c", code);
        self.write(library, "");
        let name = format!("-Wl,-soname,{}", library.rsplit('/').next().unwrap());
        self.run(
            "cc",
            &[&["-shared", "-fPIC", "-Wl,--no-as-needed", &name, "code.c", "-o", library], flags].concat(),
        );
    }
}

#[test]
fn a_library_must_be_there_and_be_found_from_any_folder() {
    let user = User::new();
    user.compile("a/libggml-base.so.0", PLAIN, &[]);
    let link = |rpath: &str| {
        user.compile("a/libggml.so", PLAIN, &["a/libggml-base.so.0", &format!("-Wl,-rpath,{rpath}")])
    };
    link("/home/runner/build/bin");
    user.audit(
        &["a"],
        1,
        &["RUNPATH has /home/runner/build/bin", "CMAKE_INSTALL_RPATH=$ORIGIN", "will not look at"],
    );
    link("$ORIGIN:");
    user.audit(&["a"], 1, &["an empty entry, which means the user's current folder"]);
    link("$ORIGIN:$ORIGIN/../lib");
    user.audit(&["a"], 1, &["$ORIGIN/../lib, which leads out of the archive"]);
    link("$ORIGIN");
    user.run("tar", &["czf", "a.tar.gz", "a"]);
    user.audit(&["a.tar.gz"], 0, &["2 read, for linux-x64"]);
    user.run("tar", &["czf", "a.tar.gz", "a/libggml.so"]);
    user.audit(&["a.tar.gz"], 1, &["libggml.so: needs libggml-base.so.0, which is not in the archive"]);
}

#[test]
fn a_symbol_newer_than_the_floor_is_named() {
    let user = User::new();
    user.write("versions", "GLIBC_2.38 { __isoc23_strtol; };");
    user.compile(
        "system/libc.so.6",
        "void __isoc23_strtol(void) {}",
        &["-nostdlib", "-Wl,--version-script=versions"],
    );
    let code = "void __isoc23_strtol(void); void f(void) { __isoc23_strtol(); }";
    user.compile("a/libggml.so", code, &["-nostdlib", "system/libc.so.6"]);
    let advice = "needs glibc 2.38 for __isoc23_strtol, and the floor is 2.4; build in a container";
    user.audit(&["a", "--floor", "glibc=2.4"], 1, &[advice]);
    user.audit(&["a", "--floor", "glibc=2.38"], 0, &[]);
    user.audit(&["a"], 0, &["needs glibc 2.38; no floor is declared"]);
    user.audit(&["a", "--floor", "libc=2.38"], 2, &["there are glibc"]);
}

#[test]
fn avx_512_in_a_generic_library_is_reported_by_symbol() {
    let user = User::new();
    let code = "#include <immintrin.h>\nvoid wide_add(__m512 *x) { *x = _mm512_add_ps(*x, *x); }";
    user.compile("a/libggml-cpu-skylakex.so", code, &["-O2", "-mavx512f"]);
    user.audit(&["a"], 0, &["levels skylakex"]);
    user.compile("a/libjllama.so", code, &["-O2", "-mavx512f"]);
    user.audit(
        &["a", "--isa", "haswell"],
        1,
        &["libjllama.so: is declared for haswell and has AVX512 (", "in wide_add)", "GGML_NATIVE=OFF"],
    );
    user.audit(&["a", "--isa", "zen4"], 0, &[]);
    let guarded = format!("{code}\nint has(void) {{ return __builtin_cpu_supports(\"avx512f\"); }}");
    user.compile("a/libjllama.so", &guarded, &["-O2", "-mavx512f"]);
    user.audit(&["a"], 0, &["asks the processor first; not judged"]);
}

#[test]
fn no_code_runs_unless_it_is_asked_for() {
    let user = User::new();
    let code = format!(
        "#include <stdio.h>\n__attribute__((constructor)) void ggml_backend_init(void) {{ fopen({:?}, \"w\"); }}",
        user.path("ran")
    );
    for name in ["libggml.so", "libggml-base.so", "libggml-cpu.so"] {
        user.compile(&format!("a/{name}"), &code, &[]);
    }
    user.audit(&["a"], 0, &["passed, and was not run"]);
    assert!(!user.path("ran").exists());
}

#[test]
fn a_hash_in_its_name_hides_no_library() {
    let user = User::new();
    let code = "void twice(int *p) { for (int i = 0; i < 64; i++) p[i] *= p[i]; }";
    user.compile("a/libggml-cpu-1a2b3c4d.so.0", code, &["-O3", "-mavx2"]);
    user.audit(&["a"], 1, &["must run on x64, and it has AVX"]);
    user.compile("b/libggml-cpu-00ff00ff.so.1", PLAIN, &[]);
    user.audit(&["b", "--previous=a"], 0, &[]);
}

#[test]
fn a_program_that_must_be_there_must_also_run() {
    let user = User::new();
    user.compile("a/libggml.so", PLAIN, &[]);
    user.write("main.c", "int main(void) {}");
    user.run("sh", &["-c", "cc main.c -o a/tool && touch a/py.typed && cp -r a old"]);
    user.audit(&["a", "--require=tool", "--require=py.typed", "--previous=old"], 0, &[]);
    for (change, text) in [
        ("chmod -x a/tool", "tool: may not be executed"),
        ("chmod +x a/tool && echo ../build/tool >a/tool", "tool: is neither a program nor a script"),
        (": >a/tool", "tool: is empty"),
    ] {
        user.run("sh", &["-c", &format!("{change} && tar czf a.tar.gz a && python3 -m zipfile -c a.zip a")]);
        for archive in ["a", "a.tar.gz", "a.zip"] {
            user.audit(&[archive, "--require=too*"], 1, &[text]);
            user.audit(&[archive, "--previous=old"], 1, &[text]);
        }
    }
}
