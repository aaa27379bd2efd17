//! `sync apply` where nothing conflicts, with each way in which upstream's scripts go wrong.

use std::fs;

use crate::world::{World, each, expect, source};

#[test]
fn commits_travel_in_all_four_directions_and_never_back() {
    let world = World::new();
    let (ggml, llama, whisper) = (world.ggml(), world.partner("llama.cpp"), world.partner("whisper.cpp"));
    let sent =
        llama.commit("cuda : a (#10)\n", &[("ggml/src/ggml-cuda/ops.cu", "a"), ("src/llama.cpp", "own")]);
    llama.commit("license (#11)\n", &[("LICENSE", "MIT, 2027\n")]);
    whisper.commit("cpu : b (#20)\n", &[("ggml/src/ggml-cpu/ops.cpp", "b")]);
    ggml.commit("c (#30)\n", &[("CMakeLists.txt", "c")]);

    ggml.expect(&["apply", "--upstream", "../llama.cpp"], 0, &["Took 2 commits."]);
    assert_eq!(ggml.subjects(3), ["cuda : a (llama/10)", "license (llama/11)", "sync : llama.cpp"]);
    assert_eq!(ggml.read("scripts/sync-llama.last"), llama.head() + "\n");
    assert!(!ggml.path("src/llama.cpp").exists());
    ggml.expect(&["apply", "--upstream", "../whisper.cpp"], 0, &["Took 1 commit."]);
    llama.expect(&["apply"], 0, &[]);
    assert_eq!(llama.subjects(3), ["c (ggml/30)", "cpu : b (whisper/20)", "sync : ggml"]);
    whisper.expect(&["apply"], 0, &[]);
    assert_eq!(
        whisper.subjects(4),
        ["c (ggml/30)", "cuda : a (llama/10)", "license (llama/11)", "sync : ggml"]
    );
    assert_eq!(whisper.read("LICENSE"), "MIT, 2027\n");

    let author = ["log", "-1", "--format=%an %ae %ai"];
    assert_eq!(
        whisper.git(&[&author[..], &["HEAD~2"]].concat()),
        llama.git(&[&author[..], &[&sent]].concat())
    );
    assert_eq!(whisper.git(&["log", "-1", "--format=%cn", "HEAD~2"]), "Receiver");
    for partner in [llama, whisper] {
        partner.assert_has_library_of(ggml);
        partner.expect(&["apply"], 0, &["Up to date."]);
        assert_eq!(ggml.check(&["--upstream", &format!("../{}", partner.name)], 0)["verdict"], "clean");
    }
}

#[test]
fn every_file_and_message_arrives_as_it_was() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    ggml.commit("unlisted (#2)\n", &[("cmake/FindNCCL.cmake", "n"), ("src/größe 1.h", "")]);
    fs::remove_file(ggml.path("src/gguf.cpp")).unwrap();
    ggml.commit("deleted (#3)\n", &[("src/gguf.cpp/now-a-folder.c", "")]);
    ggml.commit("text (#4)\n", &[("src/ggml.c", " src/ggml.c\n// see a/CMakeLists.txt (#12)\n")]);
    ggml.commit(
        "[SYCL] à – b (#5)\n\nabove\n---\n# below (#6)\n",
        &[("src/a.bat", "a\r\nb\r\n"), ("src/b.bin", "\0\r")],
    );
    ggml.git(&["config", "core.fileMode", "false"]);
    ggml.git(&["update-index", "--chmod=+x", "src/a.bat"]);
    ggml.commit("mode(#7)\n", &[]);

    whisper.expect(&["apply"], 0, &["Took 5 commits."]);
    whisper.assert_has_library_of(ggml);
    assert_eq!(whisper.read("ggml/src/a.bat"), "a\r\nb\r\n");
    assert_eq!(whisper.subjects(2), ["mode (ggml/7)", "sync : ggml"]);
    let message = whisper.git(&["log", "-1", "--format=%B", "HEAD~2"]);
    assert_eq!(message, "[SYCL] à – b (ggml/5)\n\nabove\n---\n# below (ggml/6)");
    whisper.git(&["fsck", "--strict"]);
}

#[test]
fn personal_settings_change_nothing() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    whisper.commit("local (#2)\n", &[("ggml/src/ggml.c", &source(&[(2, "local")]))]);
    ggml.commit("é (#3)\n", &[("src/ggml.c", &source(&[(20, "trailing  ")])), ("src/crlf.h", "a\r\n")]);
    let before = whisper.head();
    let run = || {
        let record = whisper.check(&[], 0);
        let mut apply = whisper.sync(&["apply"]);
        expect(apply.env("GIT_COMMITTER_DATE", "1800000000 +0000").env("GIT_DIR", ggml.path(".git")), 0, &[]);
        (record, whisper.head())
    };
    let plain = run();
    whisper.git(&["reset", "--quiet", "--hard", &before]);
    let settings = "[color]\nui = always\n[diff]\nnoprefix\nrenames = copies\n[log]\nshowSignature\ndecorate\nfollow\n\
        [format]\npretty = oneline\nsignOff\n[apply]\nwhitespace = fix\n[commit]\ngpgSign\n[core]\nabbrev = 5\n\
        autocrlf = true\n[i18n]\nlogOutputEncoding = latin1\ncommitEncoding = latin1\n[merge]\ndefault = binary\n\
        [status]\nbranch\nshowUntrackedFiles = all\n[init]\ndefaultObjectFormat = sha256\n";
    let identity = fs::read_to_string(world.path(".gitconfig")).unwrap();
    fs::write(world.path(".gitconfig"), identity + settings).unwrap();
    whisper.write(".git/info/attributes", "*.c -merge\n");
    assert_eq!(run(), plain);
}

#[test]
fn local_changes_survive_even_where_upstream_moves_the_file() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    let local = whisper.commit("local (#2)", &[("ggml/src/ggml.c", &source(&[(2, "local")]))]);
    ggml.commit("edit (#3)", &[("src/ggml.c", &source(&[(20, "a")]))]);
    fs::remove_file(ggml.path("src/ggml.c")).unwrap();
    ggml.commit("move (#4)", &[("src/base/ggml.c", &source(&[(20, "a"), (25, "b")]))]);

    whisper.expect(&["apply"], 0, &[]);
    assert_eq!(whisper.read("ggml/src/base/ggml.c"), source(&[(2, "local"), (20, "a"), (25, "b")]));
    let drift = &whisper.check(&[], 0)["drift"];
    assert_eq!(each(drift, "path"), ["ggml/src/base/ggml.c"]);
    assert_eq!(each(&drift[0]["commits"], "commit"), [local]);
}

#[test]
fn the_marker_stays_while_the_trees_disagree() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    let missed = ggml.commit("limits (llama/2)", &[("src/gguf.cpp", "2")]);
    let before = whisper.commit("sync : ggml", &[("scripts/sync-ggml.last", &missed)]);
    ggml.commit("next (llama/3)", &[("src/ggml.c", "3")]);

    whisper.expect(&["apply"], 1, &["ggml/src/gguf.cpp", "never took", "would not agree"]);
    whisper.expect(&["apply", "--take-upstream", "--dry-run"], 0, &["would take 1 commit"]);
    assert_eq!((whisper.head(), whisper.git(&["status", "--porcelain"])), (before, String::new()));
    whisper.expect(&["apply", "--take-upstream"], 0, &["Replaced with upstream's (1)"]);
    whisper.assert_has_library_of(ggml);
    assert_eq!(each(&whisper.check(&[], 0)["local_not_upstream"], "commit"), [""; 0]);
}

#[test]
fn a_skipped_commit_is_left_out_and_remembered() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    let unwanted = ggml.commit("a (#2)", &[("src/ggml.c", &source(&[(2, "a")])), ("src/new.c", "")]);
    ggml.commit("b (#3)", &[("src/ggml.c", &source(&[(2, "a"), (20, "b")]))]);
    whisper.expect(&["apply", "--skip", "abcdef012"], 2, &["`abcdef012` is not a commit"]);
    whisper.expect(&["apply", "--skip", "HEAD~3"], 2, &["not among the commits after the marker"]);

    whisper.expect(&["apply", "--skip", &unwanted[..8]], 0, &["Took 1 commit."]);
    assert_eq!(whisper.read("ggml/src/ggml.c"), source(&[(20, "b")]));
    assert_eq!(each(&whisper.check(&[], 0)["drift"], "cause"), ["skipped"; 2]);
}

#[test]
fn uncommitted_work_is_never_overwritten() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    ggml.commit("new (#2)", &[("src/new.c", "theirs"), ("src/prebuilt.o", "theirs"), ("src/gguf.cpp", "2")]);
    let before = whisper.head();
    for (file, message) in [
        ("ggml/src/new.c", "untracked files are in the way; move ggml/src/new.c"),
        ("ggml/src/prebuilt.o", "move ggml/src/prebuilt.o"),
        ("ggml/src/new.c/notes", "is in the way"),
        ("LICENSE", "commit or stash LICENSE"),
        ("ggml/src/gguf.cpp", "is in the way"),
    ] {
        whisper.git(&["update-index", "--assume-unchanged", "ggml/src/gguf.cpp"]);
        whisper.write(file, "my own work");
        whisper.expect(&["apply"], 2, &[message]);
        assert_eq!((whisper.read(file), whisper.head()), ("my own work".to_owned(), before.clone()));
        whisper.git(&["update-index", "--no-assume-unchanged", "ggml/src/gguf.cpp"]);
        whisper.git(&["reset", "--quiet", "--hard"]);
        whisper.git(&["clean", "-qfdx"]);
    }
    whisper.write("notes.txt", "mine");
    whisper.expect(&["apply"], 0, &[]);
    assert_eq!(whisper.read("notes.txt"), "mine");
}

#[test]
fn a_partial_clone_is_named() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    ggml.commit("a (#2)", &[("src/gguf.cpp", "2")]);
    ggml.commit("b (#3)", &[("src/gguf.cpp", "3")]);
    ggml.git(&["config", "uploadpack.allowFilter", "true"]);
    ggml.git(&["clone", "--quiet", "--filter=blob:none", &world.url("ggml"), "../partial"]);
    assert_eq!(whisper.check(&["--upstream", "../partial"], 0)["pending_count"], 2);
    whisper.expect(&["apply", "--upstream", "../partial"], 2, &["partial clone"]);
}
