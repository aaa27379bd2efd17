//! This repository's own workflows, with small profiles and an upstream of two commits.

use serde_json::json;

use super::runner::{Runner, shell};
use crate::server::Server;
use crate::user::User;

/// `.ci/run` is what runs these tests, so here it does nothing.
const SET_UP: &str = r#"cp -R harness project; printf '#!/bin/sh\n' >project/.ci/run
    for profile in triaged platforms nightly; do profiles+="$profile: {variants: [cpu-x64, rpc], cases: 300}, "; done
    echo "{format: 1, profiles: {$profiles}}" >project/.github/matrix.yaml
    echo '{format: 1, matrix: .github/matrix.yaml}' >project/ggml-harness.yaml
    git init -q --bare server/owner/name; cp -R "server/$2/releases" server/owner/name
    cp -R "$1" upstream; mkdir -p downstream/scripts; cp -R "$1" downstream/ggml"#;

fn runner<'a>(user: &User, server: &'a Server) -> (Runner<'a>, String) {
    let mut runner = Runner::new(&user.path(""), server);
    let pinned = ggml_harness_backends::source::pinned(&crate::common::context()).unwrap().root;
    shell(&user.path(""), SET_UP, &[&pinned, &super::HOME]);
    user.write("downstream/scripts/sync-ggml.last", user.commit("upstream", "ggml : start (#1)"));
    user.commit("downstream", "sync : ggml");
    let url = |name: &str| format!("file://{}", user.path(name).display()).replace(' ', "%20");
    runner.vars = json!({ "GGML_REPOSITORY": url("upstream"), "SYNC_REPOSITORY": url("downstream") });
    (runner, user.commit("project", "Start"))
}

#[test]
#[ignore = "it takes minutes"]
fn our_pull_requests_are_green() {
    let (user, server) = (User::new(), Server::start());
    let (mut runner, _) = runner(&user, &server);
    user.write("project/notes.txt", "a change");
    let commit = user.commit("project", "Change");
    let event = json!({ "pull_request": { "head": { "repo": { "full_name": "fork/name" } } } });
    assert!(runner.run("ci.yml", "pull_request", event, &commit));
    assert!(
        ["triaged", "report"].iter().all(|name| user.path(&format!("artifacts/{name}/run.json")).is_file())
    );
}

#[test]
#[ignore = "it takes minutes, and times ggml"]
fn our_nights_are_green_until_upstream_breaks_an_op() {
    let (user, server) = (User::new(), Server::start());
    let (mut runner, commit) = runner(&user, &server);
    assert!(runner.run("nightly.yml", "schedule", json!({}), &commit));
    assert!(server.state().repository.issues.is_empty());

    shell(&user.path("upstream"), "sed -i 's/return fabsf(x);/return x;/' src/ggml-cpu/unary-ops.cpp", &[]);
    user.commit("upstream", "cpu : simplify ABS (#2)");
    assert!(!runner.run("nightly.yml", "schedule", json!({}), &commit));
    let [issue] = &server.state().repository.issues.clone()[..] else { panic!("there is not one issue") };
    let body = issue["body"].as_str().unwrap();
    assert!(body.contains("conformance: failure") && body.contains("ABS("), "{body}");
    assert!(
        body.contains("publishing: success") && user.path("artifacts/pages/index.html").is_file(),
        "{body}"
    );
}
