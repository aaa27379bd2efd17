//! Projects that only take ggml in: a submodule, a plain copy, a subset with a queue, and YAML.

use serde_json::{Value, json};

use crate::world::{Repo, World, each, source};

#[test]
fn a_submodule_is_behind_by_every_commit_and_can_be_moved() {
    let world = World::new();
    let (ggml, app) = (world.ggml(), world.init("app"));
    let pin = ggml.head();
    app.write(
        ".gitmodules",
        "[submodule \"t\"]\npath = deps/tensors\nurl = https://me:secret@git.example/ggml.git\n",
    );
    std::fs::create_dir_all(app.path("deps/tensors")).unwrap();
    app.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{pin},deps/tensors")]);
    app.commit("add ggml", &[]);
    let tip = ggml.commit("a (whisper/2)", &[("src/gguf.cpp", "2")]);

    let record = app.check(&[], 0);
    assert_eq!([&record["marker"], &record["submodule_url"]], [&pin, "https://git.example/ggml.git"]);
    assert_eq!(each(&record["pending"], "commit"), [&tip]);
    assert_eq!([&record["drift"], &record["local_not_upstream"]], [&json!([]); 2]);
    app.expect(&["apply"], 0, &["git submodule update"]);
    assert_eq!(app.git(&["rev-parse", "HEAD:deps/tensors"]), tip);
}

#[test]
fn a_submodule_that_is_pinned_to_a_fork_has_the_forks_commits_and_files() {
    let world = World::new();
    let (ggml, app) = (world.ggml(), world.init("app"));
    ggml.git(&["checkout", "-q", "-b", "side"]);
    let pin = ggml.commit("add an op", &[("src/extra.c", "int h;")]);
    ggml.git(&["checkout", "-q", "-"]);
    let tip = ggml.commit("later (#2)", &[("src/gguf.cpp", "2")]);
    std::fs::create_dir_all(app.path("ggml")).unwrap();
    app.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{pin},ggml")]);
    app.commit("add ggml", &[]);

    let record = app.check(&[], 1);
    assert_eq!(each(&record["pending"], "commit"), [&tip]);
    assert_eq!(each(&record["local_not_upstream"], "commit"), [&pin]);
    assert_eq!(each(&record["drift"], "path"), ["ggml/src/extra.c"]);
    assert_eq!(each(&record["drift"][0]["commits"], "commit"), [&pin]);
}

#[test]
fn a_copy_with_no_marker_is_identified_by_its_files() {
    let world = World::new();
    let (ggml, app) = (world.ggml(), world.init("app"));
    // These three differ only in the file that the copy has edited.
    let copied = ggml.commit("a (#2)", &[("src/ggml.c", &source(&[(10, "a")]))]);
    let next = ggml.commit("b (#3)", &[("src/ggml.c", &source(&[(10, "a"), (20, "b")]))]);
    app.write_library("vendor/ml/", "");
    app.commit(
        "import",
        &[("vendor/ml/src/ggml.c", &source(&[(10, "a")])), ("vendor/ml/README.md", "ggml\n")],
    );
    let local = app.commit("tweak", &[("vendor/ml/src/ggml.c", &source(&[(2, "ours"), (10, "a")]))]);

    let record = app.check(&[], 0);
    assert_eq!([&record["marker_state"], &record["identified"]["first"]], ["absent", &copied]);
    assert_eq!(record["identified"]["score"], 1.0 - 1.0 / 6.0);
    assert_eq!(each(&record["pending"], "commit"), [next]);
    assert_eq!(each(&record["local_not_upstream"], "commit"), [local]);
    app.expect(&["apply"], 0, &["Took 1 commit."]);
    assert_eq!(app.read("vendor/ml/src/ggml.c"), source(&[(2, "ours"), (10, "a"), (20, "b")]));
    assert_eq!(app.check(&[], 0)["verdict"], "clean");
}

#[test]
fn a_copy_that_upstream_does_not_know_is_not_clean() {
    let world = World::new();
    let app = world.init("app");
    app.commit("import", &[("ggml/src/ggml.c", "strange")]);
    app.expect(&["check"], 1, &["no file matches"]);
    app.write_library("ggml/", "");
    app.commit("update", &[("ggml/src/ggml.c", "newer"), ("ggml/src/gguf.cpp", "newer")]);
    let record = app.check(&[], 1);
    assert_eq!(
        [&record["identified"]["newer_than_upstream"], &record["pending"]],
        [&json!(true), &Value::Null]
    );
}

/// A patch of upstream's `src/ggml.c`, from one set of edits to another.
fn patch(ggml: Repo, from: &[(usize, &str)], to: &[(usize, &str)]) -> String {
    ggml.write("src/ggml.c", source(from));
    ggml.git(&["add", "src/ggml.c"]);
    ggml.write("src/ggml.c", source(to));
    let text = ggml.git(&["diff", "--src-prefix=a/ggml/", "--dst-prefix=b/ggml/"]) + "\n";
    ggml.git(&["reset", "--quiet", "--hard"]);
    text
}

#[test]
fn a_subset_with_a_queue_gets_the_state_of_each_patch() {
    let world = World::new();
    let (ggml, app) = (world.ggml(), world.init("app"));
    let edits = [(2, "kept"), (14, "clashes"), (28, "taken")];
    for (count, name) in ["1-kept", "2-clashes", "3-taken"].iter().enumerate() {
        let text = patch(ggml, &edits[..count], &edits[..=count]);
        app.write(
            &format!("llama/patches/{name}.patch"),
            if count == 0 { text.replace('\n', "\r\n") } else { text },
        );
    }
    app.write("zlib/patches/fix.patch", "--- a/src/zip.c\n+++ b/src/zip.c\n@@ -1 +1 @@\n-a\n+b\n");
    app.write_library("ml/ggml/", "cuda");
    app.commit(
        "import",
        &[("ml/ggml/src/ggml.c", &source(&edits)), ("scripts/sync-ggml.last", &ggml.head())],
    );
    ggml.commit("cuda (llama/2)", &[("src/ggml-cuda/ops.cu", "2")]);
    let pending =
        ggml.commit("a (llama/3)", &[("src/ggml.c", &source(&[(5, "near"), (14, "other"), (28, "taken")]))]);

    let record = app.check(&[], 0);
    assert_eq!(each(&record["patches"], "state"), ["applies", "conflicts", "already_upstream"]);
    assert_eq!(each(&record["drift"], "cause"), ["patches"]);
    assert_eq!(each(&record["pending"], "commit"), [pending]);
    assert_eq!(record["left_out"], json!(["src/ggml-cuda"]));

    app.commit("update (llama/9)", &[("ml/ggml/src/ggml.c", &source(&edits[..2]))]);
    assert_eq!(each(&app.check(&[], 1)["drift"], "cause"), ["altered"]);
}

#[test]
fn a_patch_from_upstreams_future_does_not_make_the_copy_look_newer() {
    let world = World::new();
    let (ggml, app) = (world.ggml(), world.init("app"));
    let (copied, fix) = (ggml.git(&["rev-parse", "HEAD"]), [(2, "fix")]);
    app.write("patches/backport.patch", patch(ggml, &[], &fix));
    let pending = ggml.commit("fix (#2)", &[("src/ggml.c", &source(&fix))]);
    app.write_library("ggml/", "");
    app.commit("import", &[("ggml/src/ggml.c", &source(&fix)), ("ggml/src/binding.go", "")]);

    let record = app.check(&[], 0);
    assert_eq!(record["identified"]["first"], copied);
    assert_eq!(each(&record["pending"], "commit"), [pending]);
    assert_eq!(each(&record["drift"], "cause"), ["own_file", "patches"]);
    assert_eq!(each(&record["patches"], "state"), ["already_upstream"]);
}

const LAYOUT: &str = "format: 1
folder: ./native/
marker: Makefile
marker_pattern: 'GGML_COMMIT=(\\w+)'
exclude: [CMakeLists.txt, src/ggml-cuda]
ignore: ['*.go']
map: {include: ., src: ., src/ggml-cpu: cpu}
";

#[test]
fn yaml_describes_a_flat_copy_with_its_marker_in_a_makefile() {
    let world = World::new();
    let (ggml, app) = (world.ggml(), world.init("app"));
    for (theirs, ours) in
        [("include/ggml.h", "ggml.h"), ("src/ggml.c", "ggml.c"), ("src/gguf.cpp", "gguf.cpp")]
    {
        app.write(&format!("native/{ours}"), ggml.read(theirs));
    }
    let makefile = |commit| format!("A=1\r\nGGML_COMMIT={commit}\r\nB=2\r\n");
    app.write(".ggml-sync.yaml", format!("\u{feff}{}", LAYOUT.replace('\n', "\r\n")));
    app.commit(
        "import",
        &[("native/cpu/ops.cpp", "int cpu;\n"), ("native/a.go", ""), ("Makefile", &makefile(ggml.head()))],
    );
    assert_eq!(app.check(&[], 0)["verdict"], "clean");

    let tip = ggml.commit("a (#2)", &[("src/ggml-cpu/new.h", "2"), ("src/ggml-cuda/new.h", "2")]);
    app.expect(&["apply"], 0, &[]);
    assert_eq!(app.git(&["diff", "--name-only", "HEAD~2"]), "Makefile\nnative/cpu/new.h");
    assert_eq!(app.read("Makefile"), makefile(tip));

    for (text, message) in [
        ("fodler: native", "did you mean `folder`?"),
        ("folder: ../native", "inside the repository"),
        ("folder: nowhere", "`nowhere` is not in commit"),
        ("format: 2", "reads format 1"),
        ("ignore: ['a/*.go']", "take a wildcard"),
        ("marker: Makefile\nmarker_pattern: GGML", "in parentheses"),
        ("folder: native\npatches: queue", "`queue` has none"),
    ] {
        app.write("other.yaml", text);
        app.expect(&["check", "--layout", "other.yaml"], 2, &[message]);
    }
}
