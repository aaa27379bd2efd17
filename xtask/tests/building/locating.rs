//! Without `--source`, the ggml is the project's own, or there is no run.

use crate::fixture::Fixture;

const PINNED: &str = "the pinned default, since the current folder has no ggml";

fn project(fixture: &Fixture, is_git: bool) {
    fixture.write("app/CMakeLists.txt", "project(app) # not yet on ggml\n");
    fixture.write("app/docs/page.md", "");
    if is_git {
        fixture.commit("app");
    }
}

#[test]
fn the_default_is_the_tree_around_the_current_folder_or_else_the_pinned_one() {
    let fixture = Fixture::new();
    fixture.write("my project/docs/page.md", "");
    for folder in ["my project/docs", "my project/ggml/src"] {
        fixture.run_in(folder, "plan").gave(0, "ggml\nprofile");
    }
    fixture.run(&["plan"]).gave(0, "the crate llama-cpp-sys-2").gave(0, PINNED);
    fixture.run_in("my project", "plan --source pinned").gave(0, "llama-cpp-sys-2 0.1.161\n");
}

#[test]
fn a_nested_tree_is_found_and_one_beside_the_project_is_not() {
    for is_git in [true, false] {
        let fixture = Fixture::new();
        project(&fixture, is_git);
        fixture.add_tree("ggml");
        fixture.write("app/build/CMakeCache.txt", "");
        fixture.add_tree("app/build/_deps/ggml-src");
        fixture.run_in("app/docs", "plan").gave(0, PINNED);

        fixture.add_tree("app/third_party/ggml");
        fixture.run_in("app/docs", "plan").gave(0, "third_party");
        fixture.run(&["plan", "--source", "app"]).gave(0, "third_party");

        fixture.add_tree("app/vendor/llama.cpp/ggml");
        fixture.run_in("app", "ci").gave(2, "more than one ggml: third_party").gave(2, "llama.cpp");
    }
}

#[test]
fn a_project_whose_ggml_is_not_there_is_refused() {
    for (file, text, cause) in [
        (".gitmodules", "[submodule \"x\"]\n\tpath = lib/x\n\turl = ../ggml.git\n", "git submodule update"),
        (".gitmodules", "[submodule \"ggml\"]\r\n\tpath = ggml\r\n", "git submodule update"),
        ("lib/ggml/include/ggml.h", "", "it has no CMakeLists.txt"),
        ("CMakeLists.txt", "find_package(ggml REQUIRED)", "--source pinned"),
    ] {
        let fixture = Fixture::new();
        project(&fixture, true);
        fixture.write(&format!("app/{file}"), text);
        for command in ["ci --dry-run", "package --dry-run"] {
            fixture.run_in("app/docs", command).gave(2, cause);
        }
    }
}
