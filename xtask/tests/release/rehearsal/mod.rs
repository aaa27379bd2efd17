//! The workflows that `init` writes, run in a scratch project against the local server.
//!
//! To rehearse another project, make a folder whose `project` is its repository, with its own files from
//! `init --harness tools/ggml-harness@v1 --profile=...` committed, and name that folder in `REHEARSAL`.

mod expression;
mod own;
mod runner;

use std::path::PathBuf;

use ggml_harness_backends::cpu::Host;
use ggml_harness_matrices::Isa;
use serde_json::{Value, json};

use self::runner::{HOME, Runner, shell};
use crate::server::Server;
use crate::user::{User, expect};

const CPU_OPS: &str = "ggml/src/ggml-cpu/unary-ops.cpp";

/// A CPU-only fork of the pinned ggml, on its first day.
fn project(user: &User) -> PathBuf {
    if let Some(folder) = std::env::var_os("REHEARSAL") {
        return folder.into();
    }
    let pinned = ggml_harness_backends::source::pinned(&crate::common::context()).unwrap().root;
    let script = r#"mkdir project; cp -R "$1" project/ggml; echo 'project(fork C)' >project/CMakeLists.txt
        for folder in project/ggml/src/ggml-*/; do [[ $folder == *-cpu/ ]] || rm -r "$folder"; done"#;
    shell(&user.path(""), script, &[&pinned]);
    user.commit("project", "Fork ggml");
    let mut init = user.command(&["init", "--harness", &format!("{HOME}@v1")]);
    expect(init.current_dir(user.path("project")), 0, &["wrote"]);

    // So that the test is short, it has one build, at one level.
    let level = Host::detect().resolve(Isa::Best).name();
    let settings = String::from_utf8(user.read("project/ggml-harness.yaml")).unwrap();
    let settings = settings.replace("x64}", &format!("x64, variant: cpu-{level}}}"));
    let settings = settings
        .replace("release:", "matrix: m.yaml\nrelease:\n  packages: [cowsay]\n  before: echo own step");
    user.write("project/ggml-harness.yaml", settings);
    user.write(
        "project/m.yaml",
        "format: 1\nprofiles: {platforms: {variants: [cpu, metal, vulkan], cases: 500}}",
    );
    user.commit("project", "Add ggml-harness");
    user.path("")
}

#[test]
fn a_pull_request_is_red_only_for_what_it_did_and_has_one_comment() {
    let (user, server) = (User::new(), Server::start());
    let root = project(&user);
    let mut runner = Runner::new(&root, &server);
    let mut propose = |change: &str| {
        let script = r#"start=$(git symbolic-ref --short HEAD); git checkout -q --detach; eval "$1"; git commit -qam Change
            head=$(git rev-parse HEAD); git checkout -q --detach "$start"; git merge -q --no-ff --no-edit "$head"
            git update-ref refs/pull/7/merge HEAD; echo "$head" "$(git rev-parse HEAD)"; git checkout -q "$start""#;
        let commits = shell(&root.join("project"), script, &[&change]);
        let (head, merge) = commits.split_once(' ').unwrap();
        server.state().repository.pulls =
            vec![json!({ "number": 7, "head": { "label": "fork:fix", "sha": head } })];
        let event = json!({ "pull_request": { "head": { "repo": { "full_name": "fork/name" } } } });
        let passed = runner.run("ggml.yml", "pull_request", event, merge);
        let annotations =
            Vec::from_iter(runner.log.lines().filter(|it| it.starts_with("::error title")).map(String::from));
        let event = json!({ "workflow_run": {
            "event": "pull_request", "conclusion": if passed { "success" } else { "failure" }, "head_sha": head,
            "head_branch": "fix", "head_repository": { "owner": { "login": "fork" } }, "html_url": "/runs/1",
        } });
        assert!(runner.run("ggml-comment.yml", "workflow_run", event, merge));
        let [comment] = &server.state().repository.comments.clone()[..] else {
            panic!("there is not one comment")
        };
        (passed, annotations, comment["body"].as_str().unwrap().to_owned())
    };

    let (passed, annotations, comment) = propose(&format!("echo '// A remark.' >>{CPU_OPS}"));
    assert!(passed && annotations.is_empty() && comment.contains("## Passed"), "{comment}");
    let (passed, annotations, comment) =
        propose(&format!("sed -i 's/return fabsf(x);/return x;/' {CPU_OPS}"));
    assert!(!passed && comment.contains("## Failed") && comment.contains("ABS("), "{comment}");
    assert!(annotations[0].starts_with("::error title=ABS wrong on cpu"), "{annotations:?}");
}

#[test]
fn a_release_is_tagged_packaged_audited_and_published() {
    let (user, server) = (User::new(), Server::start());
    let root = project(&user);
    let commit = shell(&root.join("project"), "git rev-parse HEAD", &[]);
    let mut runner = Runner::new(&root, &server);
    assert!(runner.run("ggml-release.yml", "workflow_dispatch", json!({}), &commit));

    let repository = &server.state().repository;
    assert_eq!((&repository.tags["b2"], &repository.releases[0]["draft"]), (&commit, &json!(false)));
    let manifest: Value = serde_json::from_slice(&repository.files["manifest.json"]).unwrap();
    let archives = manifest["archives"].as_array().unwrap();
    for archive in archives {
        let (name, checks) =
            (archive["name"].as_str().unwrap(), archive["audit"]["checks"].as_array().unwrap());
        assert!(checks.iter().any(|it| it["check"] == "cases" && it["state"] == "passed"), "{checks:?}");
        std::fs::write(root.join(name), &repository.files[name]).unwrap();
    }
    if std::env::var_os("REHEARSAL").is_none() {
        assert!(
            archives.len() == 1 && archives[0]["name"].as_str().unwrap().starts_with("fork-b2-bin-linux-cpu")
        );
        assert!(runner.log.contains(" python3-pip cowsay\n") && runner.log.contains("own step\n"));
    }
}
