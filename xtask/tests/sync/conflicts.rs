//! `sync apply` that stops, at a conflict or because it is killed.

use std::fs;

use crate::world::{Repo, World, each, source};

const FILE: &str = "ggml/src/ggml.c";

/// The second of three upstream commits conflicts. Returns that one.
fn conflict(whisper: Repo) -> String {
    let ggml = whisper.world.ggml();
    whisper.commit("local (#2)", &[(FILE, &source(&[(5, "local")]))]);
    fs::remove_file(ggml.path("src/ggml-cuda/ops.cu")).unwrap();
    ggml.commit("before (#3)", &[("src/new/a.c", "a")]);
    let clash = ggml.commit("clash (#4)", &[("src/ggml.c", &source(&[(5, "theirs")]))]);
    ggml.commit("after (#5)", &[("src/ggml.c", &source(&[(5, "theirs"), (20, "after")]))]);
    clash
}

#[test]
fn a_conflict_is_resolved_and_continued() {
    let world = World::new();
    let whisper = world.partner("whisper.cpp");
    conflict(whisper);
    let before = whisper.head();
    whisper.expect(&["apply", "--dry-run"], 1, &["would stop at a conflict"]);
    whisper.expect(&["apply", "--continue"], 2, &["no sync is in progress"]);
    whisper.expect(&["apply"], 1, &["CONFLICT", FILE]);
    assert_eq!(whisper.head(), before);
    assert_eq!(whisper.git(&["diff", "--name-only", "--diff-filter=U"]), FILE);
    assert!(whisper.read(FILE).contains("<<<<<<< here\nlocal\n=======\ntheirs\n>>>>>>> upstream\n"));

    whisper.expect(&["apply"], 2, &["a sync is in progress"]);
    whisper.expect(&["apply", "--continue"], 2, &["`git add` these first: ggml/src/ggml.c"]);
    whisper.git(&["add", FILE]);
    whisper.expect(&["apply", "--continue"], 2, &["conflict markers remain"]);
    whisper.write(FILE, source(&[(5, "both")]));
    whisper.git(&["add", FILE]);
    whisper.expect(&["apply", "--continue"], 0, &["Took 3 commits."]);

    assert_eq!(whisper.subjects(4), ["before (ggml/3)", "clash (ggml/4)", "after (ggml/5)", "sync : ggml"]);
    assert_eq!(whisper.read(FILE), source(&[(5, "both"), (20, "after")]));
    assert_eq!(whisper.git(&["status", "--porcelain"]), "");
    assert_eq!(each(&whisper.check(&[], 0)["drift"], "cause"), ["local_commits"]);
}

#[test]
fn a_resolution_that_loses_other_lines_does_not_move_the_marker() {
    let world = World::new();
    let whisper = world.partner("whisper.cpp");
    conflict(whisper);
    whisper.expect(&["apply"], 1, &[]);
    for (line, status) in [("a slip", 1), ("int line_12;", 0)] {
        whisper.write(FILE, source(&[(5, "both"), (12, line)]));
        whisper.git(&["add", FILE]);
        whisper.expect(&["apply", "--continue"], status, &["agree"]);
    }
}

#[test]
fn aborting_puts_back_what_the_sync_changed_and_keeps_what_the_user_did() {
    let world = World::new();
    let whisper = world.partner("whisper.cpp");
    let clash = conflict(whisper);
    let before = whisper.head();
    whisper.expect(&["apply"], 1, &[]);
    whisper.write(FILE, "half resolved");
    whisper.write("LICENSE", "another edit");
    let printed = whisper.expect(&["apply", "--abort"], 0, &["undone"]);
    assert_eq!((whisper.head(), whisper.git(&["status", "--porcelain"])), (before, " M LICENSE".to_owned()));
    let kept = printed.lines().next().unwrap().split_once("kept in ").unwrap().1;
    assert_eq!(fs::read_to_string(format!("{kept}/{FILE}")).unwrap(), "half resolved");
    assert!(!whisper.path("ggml/src/new").exists());

    whisper.git(&["checkout", "LICENSE"]);
    whisper.expect(&["apply"], 1, &[]);
    whisper.expect(&["apply", "--continue", "--skip", &clash], 0, &["Took 2 commits."]);
    assert_eq!(whisper.read(FILE), source(&[(5, "local"), (20, "after")]));
}

#[test]
fn a_deletion_against_an_edit_can_be_aborted_or_decided() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    whisper.commit("local (#2)", &[("ggml/src/gguf.cpp", "local")]);
    fs::remove_file(ggml.path("src/gguf.cpp")).unwrap();
    ggml.commit("delete (#3)", &[]);
    whisper.expect(&["apply"], 1, &[]);
    assert_eq!(whisper.git(&["status", "--porcelain"]), "UD ggml/src/gguf.cpp");
    whisper.expect(&["apply", "--abort"], 0, &[]);
    whisper.expect(&["apply"], 1, &[]);
    whisper.git(&["add", "ggml/src/gguf.cpp"]);
    whisper.expect(&["apply", "--continue"], 0, &[]);
    assert_eq!(each(&whisper.check(&[], 0)["drift"], "status"), ["extra"]);
}

#[test]
fn a_journal_of_format_1_is_continued() {
    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    let journal = include_str!("journal-1.json")
        .replace("HEAD", &whisper.head())
        .replace("TIP", &ggml.commit("a (#2)", &[("src/gguf.cpp", "2")]))
        .replace("\"UPSTREAM\"", &serde_json::to_string(&ggml.path("")).unwrap());
    whisper.write(".git/ggml-harness-sync/journal.json", journal);
    whisper.expect(&["apply", "--continue"], 0, &["Took 1 commit."]);
}

/// A stand-in for git, which is a shell script, kills the tool after each command that writes.
#[cfg(unix)]
#[test]
fn a_kill_at_any_step_loses_nothing() {
    use std::os::unix::fs::PermissionsExt;

    let world = World::new();
    let (ggml, whisper) = (world.ggml(), world.partner("whisper.cpp"));
    fs::remove_file(ggml.path("src/ggml-cuda/ops.cu")).unwrap();
    ggml.commit("a (#2)", &[("src/new/a.c", "a"), ("src/gguf.cpp", "a")]);
    let (before, shim) = (whisper.head(), world.path("git"));
    let real = which::which("git").unwrap();
    let path = format!("{}:{}", world.path("").display(), std::env::var("PATH").unwrap());
    for step in ["fast-import", "index-pack", "read-tree", "--index-info", "checkout-index", "update-ref"] {
        let script = format!(
            "#!/bin/sh\n'{}' \"$@\" || exit\ncase \"$*\" in *{step}*) kill -9 $PPID; esac\n",
            real.display()
        );
        fs::write(&shim, script).unwrap();
        fs::set_permissions(&shim, fs::Permissions::from_mode(0o755)).unwrap();
        for way in ["--abort", "--continue"] {
            let mut apply = whisper.sync(&["apply"]);
            let killed = apply.env("PATH", &path).env("TMPDIR", world.path("")).output().unwrap();
            assert_eq!(killed.status.code(), None, "{step}");
            whisper.write("notes.txt", "written after the kill");
            let began = whisper.path(".git/ggml-harness-sync/journal.json").exists();
            whisper.expect(&["apply", way], if began { 0 } else { 2 }, &[]);

            assert_eq!(whisper.git(&["status", "--porcelain"]), "?? notes.txt", "{step} {way}");
            fs::remove_file(whisper.path("notes.txt")).unwrap();
            if step == "update-ref" || began && way == "--continue" {
                whisper.assert_has_library_of(ggml);
                whisper.git(&["reset", "--quiet", "--hard", &before]);
            }
            assert_eq!(whisper.head(), before, "{step} {way}");
        }
    }
}
