//! `sync lint`, with a loopback server in GitHub's place.

use serde_json::{Value, json};
use wiremock::matchers::{header, method, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::world::{World, each, expect};

#[test]
fn a_title_is_named_with_its_correction() {
    let world = World::new();
    let ggml = world.ggml();
    ggml.expect(&["lint", "--title", "metal : fix build(#17799)"], 1, &["write: metal : fix build (#17799)"]);
    ggml.expect(&["lint", "--title", "cpu : fix", "--pull-request", "5"], 0, &["0 of 1 title"]);
    ggml.expect(&["lint"], 0, &["0 of 1 title"]);
    ggml.commit("docs need no number", &[("README.md", "2")]);
    ggml.expect(&["lint"], 0, &["No commit of HEAD changes the library"]);
    ggml.commit("again (#7)", &[("src/gguf.cpp", "2")]);
    ggml.commit("and again (#7)", &[("src/gguf.cpp", "3")]);
    ggml.expect(&["lint", "HEAD~3.."], 1, &["an earlier commit has it too", "1 of 2 titles"]);
    ggml.expect(&["lint", "HEAD..HEAD~3"], 2, &["did you mean HEAD~3..HEAD?"]);
}

#[test]
fn github_says_which_pull_request_an_unnumbered_commit_came_from() {
    let world = World::new();
    let ggml = world.ggml();
    let merged = ggml.commit("fixed indent", &[("src/gguf.cpp", "2")]);
    ggml.commit("numbered (#3)", &[("src/gguf.cpp", "3")]);
    let unpushed = ggml.commit("not pushed", &[("src/gguf.cpp", "4")]);
    let pulls = json!([
        { "number": 40, "state": "closed", "merged_at": null },
        { "number": 41, "state": "closed", "merged_at": "2026-08-14T10:00:00Z" },
    ]);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let server = runtime.block_on(MockServer::start());
    for (commit, reply) in
        [(merged, ResponseTemplate::new(200).set_body_json(pulls)), (unpushed, ResponseTemplate::new(422))]
    {
        let mock = Mock::given(method("GET")).and(path(format!("/repos/o/ggml/commits/{commit}/pulls")));
        runtime.block_on(
            mock.and(header("authorization", "Bearer test-token")).respond_with(reply).mount(&server),
        );
    }

    let mut lint =
        ggml.sync(&["lint", "HEAD~3..HEAD", "--json", "--github", "o/ggml", "--api-url", &server.uri()]);
    expect(&mut lint, 2, &["set GH_TOKEN"]);
    let record: Value = serde_json::from_str(&expect(lint.env("GH_TOKEN", "test-token"), 1, &[])).unwrap();
    assert_eq!(each(&record["findings"], "corrected"), ["fixed indent (#41)", "not pushed (#0)"]);
    assert_eq!(runtime.block_on(server.received_requests()).unwrap().len(), 2);
}
