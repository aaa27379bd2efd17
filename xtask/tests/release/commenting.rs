//! `comment`, against the local server.

use serde_json::json;

use crate::server::{Fault, Server};
use crate::user::{User, expect};

#[test]
fn only_our_own_comment_is_rewritten_and_only_for_the_newest_commit() {
    let (user, server, commit) = (User::new(), Server::start(), "a".repeat(40));
    let copied = json!({ "id": 900, "issue": "7", "body": "<!-- ggml-harness -->\n", "html_url": "", "user": { "login": "other" } });
    server
        .state()
        .repository
        .pulls
        .push(json!({ "number": 7, "head": { "label": "fork:fix", "sha": commit } }));
    server.state().repository.comments.push(copied.clone());
    let comment = |commit: &str, conclusion: &str, text| {
        let mut command = user.command(&["comment", "report", "--head=fork:fix", "--commit", commit]);
        server.aim(command.args(["--conclusion", conclusion]));
        expect(&mut command, 0, &[text]);
    };
    server.fail(&[("issues/create-comment", Fault::DropAfter)]);
    comment(&commit, "failure", "unchanged");
    user.write("report/run.json", "@everyone");
    comment(&commit, "success", "updated");
    comment(&"b".repeat(40), "failure", "no open pull request");

    let comments = server.state().repository.comments.clone();
    assert_eq!((comments.len(), &comments[0]), (2, &copied));
    assert!(
        comments[1]["body"].as_str().unwrap().ends_with("`success`.\n\nIt left no report that can be read.")
    );
}
