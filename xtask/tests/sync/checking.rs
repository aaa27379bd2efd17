//! `sync check` between ggml and its partners.

use std::fs;

use serde_json::{Value, json};

use crate::world::{World, each, source};

const FROM_WHISPER: [&str; 2] = ["--upstream", "../whisper.cpp"];

#[test]
fn pending_commits_are_grouped_and_being_behind_fails_only_past_a_limit() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    whisper.expect(&["check"], 0, &["Up to date"]);
    let cuda = ggml.commit("Revert \"a (whisper/4)\" (llama/10)", &[("src/ggml-cuda/ops.cu", "2")]);
    ggml.commit("readme (#2)", &[("README.md", "2")]);
    let core = ggml.commit("fixed indent", &[("src/gguf.cpp", "2")]);
    let both = ggml.commit("both (llama/0)", &[("src/ggml-cuda/ops.cu", "3"), ("src/ggml-cpu/ops.cpp", "3")]);

    let record = whisper.check(&["--out", "../out"], 0);
    assert_eq!(record["pending_tags"], json!(["llama/10", null, "llama/0"]));
    assert_eq!(record["pending_without_pr"], json!([core, both]));
    assert_eq!(record["pending_by_backend"], json!({ "cuda": [cuda], "core": [core], "several": [both] }));
    assert_eq!([&record["marker_state"], &record["verdict"]], ["ancestor", "behind"]);
    assert_eq!([&record["drift"], &record["ignored"]], [&json!([]), &json!(["ggml/.gitignore"])]);
    assert!(fs::read_to_string(world.path("out/sync.md")).unwrap().starts_with("## Behind by 3 commits"));
    whisper.check(&["--max-pending", "3"], 0);
    whisper.expect(&["check", "--max-pending", "2"], 1, &["over the limit of 2"]);
    assert_eq!(each(&whisper.check(&["--upstream-rev", &cuda], 0)["pending"], "commit"), [cuda]);
}

#[test]
fn a_local_commit_is_local_until_upstream_takes_it() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    let local = whisper.commit("fix (#7)", &[("ggml/src/gguf.cpp", "fixed\n")]);
    let record = whisper.check(&[], 0);
    assert_eq!(each(&record["local_not_upstream"], "commit"), [&local]);
    assert_eq!(each(&record["drift"][0]["commits"], "commit"), [&local]);
    assert_eq!(each(&ggml.check(&FROM_WHISPER, 0)["pending"], "commit"), [&local]);

    let taken = ggml.commit_at_once("gguf : a better title (whisper/7)", &[("src/gguf.cpp", "fixed\n")]);
    let record = whisper.check(&[], 0);
    assert_eq!([&record["pending"], &record["local_not_upstream"]], [&json!([]); 2]);
    assert_eq!(each(&record["returning"], "commit"), [&taken]);
    assert_eq!(each(&record["looks_local_but_is_upstream"], "upstream_twin"), [&taken]);
}

#[test]
fn an_import_that_lost_its_tag_is_not_sent_back_and_its_neighbour_is() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    let sent = ggml.commit("[SYCL] proc… (#25025)", &[("src/gguf.cpp", "new\n")]);
    let local = whisper.commit_at_once("in the same second (#8)", &[("ggml/src/ggml-cpu/ops.cpp", "own\n")]);
    let import = whisper.commit_at_once("proc… (#25025)", &[("ggml/src/gguf.cpp", "new\n")]);
    assert_eq!(whisper.check(&[], 0)["pending_already_here"], json!([sent]));
    whisper.commit("sync : ggml", &[("scripts/sync-ggml.last", &sent)]);

    let record = ggml.check(&FROM_WHISPER, 0);
    assert_eq!(each(&record["pending"], "commit"), [&local]);
    assert_eq!(each(&record["returning"], "commit"), [&import]);
    ggml.expect(&["apply", "--upstream", "../whisper.cpp"], 0, &["Took 1 commit."]);
    whisper.assert_has_library_of(ggml);
}

#[test]
fn a_sync_that_dropped_changes_is_unexplained_drift_with_its_cause() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    fs::remove_file(ggml.path("src/ggml-cuda/ops.cu")).unwrap();
    let missed = ggml.commit("limits (llama/2)", &[("src/gguf.cpp", "2"), ("cmake/new.cmake", "2")]);
    let edit = whisper.commit("other (llama/3)", &[("ggml/include/ggml.h", "mangled")]);
    whisper.commit("sync : ggml", &[("scripts/sync-ggml.last", &missed)]);

    let drift = &whisper.check(&[], 1)["drift"];
    let paths = ["cmake/new.cmake", "include/ggml.h", "src/ggml-cuda/ops.cu", "src/gguf.cpp"];
    assert_eq!(each(drift, "path"), paths.map(|path| format!("ggml/{path}")));
    assert_eq!(each(drift, "status"), ["missing", "modified", "extra", "modified"]);
    assert_eq!(each(drift, "cause"), ["missed_upstream", "altered", "missed_upstream", "missed_upstream"]);
    let blamed: Vec<_> = (0..4).flat_map(|file| each(&drift[file]["commits"], "commit")).collect();
    assert_eq!(blamed, [&missed, &edit, &missed, &missed]);
}

#[test]
fn a_local_commit_does_not_excuse_other_drift_in_its_file() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    whisper.commit("local (#2)", &[("ggml/src/ggml.c", &source(&[(2, "local")]))]);
    let missed = ggml.commit("fix (llama/2)", &[("src/ggml.c", &source(&[(20, "fix")]))]);
    whisper.commit("sync : ggml", &[("scripts/sync-ggml.last", &missed)]);
    assert_eq!(whisper.check(&[], 1)["drift"][0]["explained"], false);

    whisper.commit("fix (llama/2)", &[("ggml/src/ggml.c", &source(&[(2, "local"), (20, "fix")]))]);
    assert_eq!(whisper.check(&[], 0)["drift"][0]["cause"], "local_commits");
    // Upstream has now looked past the local commit without taking it.
    ggml.commit("sync : whisper.cpp", &[("scripts/sync-whisper.last", &whisper.head())]);
    assert_eq!(whisper.check(&[], 1)["drift"][0]["explained"], false);
}

#[test]
fn a_rebased_marker_is_followed_by_its_tree() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    let on_branch = ggml.commit("a (llama/2)", &[("src/gguf.cpp", "2")]);
    whisper.commit("sync : ggml", &[("ggml/src/gguf.cpp", "2"), ("scripts/sync-ggml.last", &on_branch)]);
    ggml.git(&["reset", "--quiet", "HEAD~"]);
    whisper.expect(&["check"], 1, &["ahead of the upstream revision"]);

    let rebased = ggml.commit("a, again (llama/2)", &[]);
    let next = ggml.commit("b (llama/3)", &[("src/gguf.cpp", "3")]);
    let record = whisper.check(&[], 0);
    assert_eq!([&record["marker_state"], &record["equivalent_commit"]], ["not_ancestor", &rebased]);
    assert_eq!(each(&record["pending"], "commit"), [&next]);
    whisper.expect(&["apply"], 0, &["Took 1 commit."]);
}

#[test]
fn a_marker_that_says_nothing_is_never_clean() {
    let world = World::new();
    let whisper = world.partner("whisper.cpp");
    let (file, first) = ("scripts/sync-ggml.last", world.ggml().git(&["rev-parse", "HEAD~"]));
    whisper.commit("as Notepad saves it", &[(file, &format!("\u{feff}{first:.12}\r\n"))]);
    assert_eq!(whisper.check(&[], 0)["marker"], first);
    let own = whisper.head();
    for (text, state) in [(own.as_str(), "unknown"), ("master", "unknown"), ("\n", "empty"), ("", "absent")] {
        whisper.write(file, text);
        if state == "absent" {
            fs::remove_file(whisper.path(file)).unwrap();
        }
        let before = whisper.commit("break the marker", &[]);
        let record = whisper.check(&[], 1);
        assert_eq!([&record["marker_state"], &record["verdict"]], [state, "unknown"]);
        assert_eq!([&record["pending"], &record["drift"]], [&Value::Null; 2]);
        assert_eq!(record["identified"]["first"], first);
        whisper.expect(&["apply"], 1, &[state, "nothing was changed"]);
        assert_eq!(whisper.head(), before);
    }
}

#[test]
fn a_shallow_clone_is_never_clean() {
    let world = World::new();
    let whisper = world.partner("whisper.cpp");
    whisper.commit("docs", &[("README.md", "")]);
    for name in ["ggml", "whisper.cpp"] {
        whisper.git(&["clone", "--quiet", "--depth=1", &world.url(name), &format!("../shallow-{name}")]);
    }
    let record = whisper.check(&["--upstream", "../shallow-ggml"], 1);
    assert_eq!([&record["pending"], &record["local_not_upstream"]], [&Value::Null; 2]);
    whisper.expect(&["check", "--upstream", "../shallow-ggml"], 1, &["shallow-ggml is a shallow clone"]);
    let shallow = world.repo("shallow-whisper.cpp");
    assert_eq!(shallow.check(&[], 1)["local_not_upstream"], Value::Null);
    shallow.expect(&["apply"], 1, &["is a shallow clone"]);
    shallow.expect(&["lint"], 2, &["is a shallow clone"]);
}

#[test]
fn what_is_not_a_repository_is_named() {
    let world = World::new();
    let whisper = world.partner("whisper.cpp");
    fs::create_dir(world.path("plain")).unwrap();
    world.init("other").commit("unrelated", &[("main.c", "")]);
    for (arguments, message) in [
        (["--upstream", "../nowhere"], "--upstream ../nowhere does not exist"),
        (["--upstream", "../plain"], "--upstream ../plain is not a git repository"),
        (["--upstream", "ggml"], "is not a git repository, only a folder of"),
        (["--upstream", "../other"], "has no ggml library"),
        (["--upstream", "."], "are the same one"),
        (["--upstream", &world.url("nowhere")], "cannot fetch"),
        (["--repo", "../plain"], "--repo ../plain is not a git repository"),
        (["--repo", "../other"], "has no ggml library: give its `folder`"),
        (["--repo", "../ggml"], "no upstream"),
        (["--rev", "v9"], "`v9` is not a commit"),
    ] {
        assert_eq!(whisper.expect(&[&["check"], &arguments[..]].concat(), 2, &[message]), "");
    }
}

#[test]
fn a_url_a_bare_clone_and_an_old_clone_serve_as_well() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    let local = whisper.commit("local (#2)", &[("ggml/src/gguf.cpp", "2")]);
    whisper.git(&["clone", "--quiet", "--bare", ".", "../bare.git"]);
    let arguments = ["--repo", "../bare.git", "--upstream", &world.url("ggml")];
    assert_eq!(whisper.check(&arguments, 0)["pending_count"], 0);

    // The URL is fetched again, and its marker for whisper.cpp is now newer than the bare clone.
    let unseen = whisper.commit("docs", &[("README.md", "")]);
    ggml.commit("a (llama/2)", &[("src/ggml.c", "2"), ("scripts/sync-whisper.last", &unseen)]);
    let record = whisper.check(&arguments, 0);
    assert_eq!(record["pending_count"], 1);
    assert_eq!(each(&record["local_not_upstream"], "commit"), [local]);
}
