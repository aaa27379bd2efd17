//! `track-issue`, and through it the client's retries and refusals.

use std::process::Command;

use serde_json::json;

use crate::server::{Fault, Server, TOKEN};
use crate::user::{User, expect};

fn track(user: &User, server: &Server, body: &str) -> Command {
    user.write("body.md", body);
    let mut command = user.command(&["track-issue", "--title", "Nightly", "--body", "body.md"]);
    server.aim(&mut command);
    command
}

#[test]
fn one_issue_is_opened_updated_closed_and_reopened() {
    let (user, server) = (User::new(), Server::start());
    expect(track(&user, &server, "").arg("--close"), 0, &["no issue to close"]);
    expect(&mut track(&user, &server, "a\nb"), 0, &["opened http"]);
    expect(&mut track(&user, &server, "\u{feff}a\r\nb\r\n"), 0, &["unchanged"]);
    assert_eq!(server.count("issues/update"), 0);
    expect(&mut track(&user, &server, "c"), 0, &["updated"]);
    expect(track(&user, &server, "").arg("--close"), 0, &["closed"]);
    assert_eq!(server.state().repository.issues[0]["body"], "c");
    expect(&mut track(&user, &server, &"é".repeat(70_000)), 0, &["reopened"]);
    let state = server.state();
    let [issue] = &state.repository.issues[..] else { panic!("there is more than one issue") };
    assert_eq!(issue["state"], "open");
    assert!(issue["body"].as_str().unwrap().contains("its end is cut off"));
}

#[test]
fn only_our_own_issue_is_touched_on_whatever_page_it_is() {
    let (user, server) = (User::new(), Server::start());
    let add = |fields| server.state().repository.add_issue(&fields);
    add(json!({ "title": "Nightly", "body": "a stranger's" }));
    add(json!({ "title": "Nightly", "labels": ["ggml-harness"], "pull_request": {} }));
    add(json!({ "title": "Nightly", "labels": ["ggml-harness"] }));
    for number in 0..150 {
        add(json!({ "title": format!("Other {number}"), "labels": ["ggml-harness"] }));
    }
    expect(&mut track(&user, &server, "text"), 0, &["updated", "issues/3\n"]);
}

#[test]
fn lost_replies_stalls_and_rate_limits_make_no_second_issue() {
    let (user, server) = (User::new(), Server::start());
    let faults =
        [Fault::BadGateway, Fault::PrimaryLimit, Fault::SecondaryLimit, Fault::DropBefore, Fault::Hang];
    let faults: Vec<_> =
        faults.into_iter().chain([Fault::DropAfter]).map(|one| ("issues/create", one)).collect();
    server.fail(&faults);
    expect(track(&user, &server, "text").args(["--stall", "2s"]), 0, &["no progress for 2s"]);
    assert_eq!((server.count("issues/create"), server.state().repository.issues.len()), (6, 1));
}

#[test]
fn a_server_that_stays_down_is_given_up_on() {
    let (user, server) = (User::new(), Server::start());
    server.script(|_, _| Some(Fault::BadGateway));
    expect(&mut track(&user, &server, "text"), 3, &["gave up after 6 attempts", "502"]);
}

#[test]
fn a_token_is_needed_only_to_send_and_is_never_printed() {
    let (user, server) = (User::new(), Server::start());
    let command = || track(&user, &server, "text");
    expect(
        command().env_remove("GITHUB_TOKEN").arg("--dry-run"),
        0,
        &["would track `Nightly` in owner/name"],
    );
    expect(command().env_remove("GITHUB_TOKEN"), 2, &["set GH_TOKEN"]);
    expect(command().env("GH_TOKEN", format!("{TOKEN}\n{TOKEN}")), 2, &["the token has a space"]);
    assert_eq!(server.state().log.len(), 0);
    expect(command().env("GH_TOKEN", format!("{TOKEN}2")), 2, &["wrong or has expired", "Bearer ***"]);
    expect(command().env("GH_TOKEN", format!("{TOKEN}\r\n")), 0, &["opened"]);
}
