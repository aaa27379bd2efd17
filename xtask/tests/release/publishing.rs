//! `publish`, against the local server.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use ggml_harness_reports::release::{Asset, Check, Manifest};
use serde_json::{Value, json};

use crate::server::{Fault, Repository, Server};
use crate::user::{User, expect};

const UPLOAD: &str = "repos/upload-release-asset";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Writes what `package` would, with each archive's name as its contents. `change` comes before the hashes.
fn package(user: &User, folder: &str, labels: std::ops::Range<usize>, change: impl Fn(&mut Manifest)) {
    let mut manifest = Manifest::load(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release/fixtures/manifest-1.json").as_ref(),
    )
    .unwrap();
    let sample = manifest.archives.remove(0);
    (manifest.tag, manifest.archives) = ("b7".to_owned(), Vec::new());
    for label in labels {
        let mut archive = sample.clone();
        for (asset, end) in [(&mut archive.file, "tar.gz"), (&mut archive.sbom, "tar.gz.cdx.json")] {
            asset.name = format!("ggml-b7-bin-linux-v{label}-x64.{end}");
            user.write(&format!("{folder}/{}", asset.name), &asset.name);
        }
        manifest.put(archive);
    }
    change(&mut manifest);
    for asset in manifest.archives.iter_mut().flat_map(|archive| [&mut archive.file, &mut archive.sbom]) {
        *asset = Asset::of(&user.path(folder).join(&asset.name)).unwrap();
    }
    manifest.write(&user.path(folder)).unwrap();
}

fn with_archives(count: usize) -> (User, Server) {
    let user = User::new();
    package(&user, "dist", 0..count, |_| {});
    (user, Server::start())
}

fn publish(user: &User, server: &Server) -> Command {
    let mut command = user.command(&["publish", "dist"]);
    server.aim(&mut command);
    command
}

/// Holds that there is at most one release, and that it is a draft or has exactly the files in `dist`.
#[track_caller]
fn is_published(user: &User, server: &Server) -> bool {
    let Repository { releases, assets, .. } = &server.state().repository;
    assert!(releases.len() <= 1, "{releases:#?}");
    if releases.first().is_none_or(|release| release["draft"] == true) {
        return false;
    }
    let files = user.path("dist").read_dir().unwrap().map(|file| Asset::of(&file.unwrap().path()).unwrap());
    let files: BTreeMap<_, _> =
        files.map(|file| (file.name, json!(format!("sha256:{}", file.sha256)))).collect();
    let remote =
        assets.iter().map(|asset| (asset["name"].as_str().unwrap().to_owned(), asset["received"].clone()));
    assert_eq!((remote.collect::<BTreeMap<_, _>>(), assets.len()), (files.clone(), files.len()));
    true
}

fn writes(server: &Server) -> usize {
    server
        .state()
        .log
        .iter()
        .filter(|operation| !operation.contains("/get-") && !operation.contains("/list-"))
        .count()
}

#[test]
fn one_run_gets_120_assets_through_every_fault() {
    let (user, server) = with_archives(59);
    let mut counts = BTreeMap::new();
    server.script(move |request, repository| {
        let count: &mut u32 = counts.entry(request.operation).or_default();
        *count += 1;
        let mut take_name = |fields: Value| {
            repository.add_asset(request.target.parse().unwrap(), &request.query["name"], &fields).unwrap();
            None
        };
        match (request.operation, *count) {
            ("repos/create-release" | "repos/delete-release-asset" | "repos/update-release", 1) => {
                Some(Fault::DropAfter)
            }
            ("repos/list-release-assets", 3) | (UPLOAD, 5 | 6 | 115) => Some(Fault::BadGateway),
            (UPLOAD, 20) => Some(Fault::PrimaryLimit),
            (UPLOAD, 30) => Some(Fault::SecondaryLimit),
            (UPLOAD, 40) => Some(Fault::DropBefore),
            (UPLOAD, 50 | 120) => Some(Fault::DropAfter),
            // This gives 422, and what has the name is of the right size and not ours.
            (UPLOAD, 60) => take_name(json!({ "size": request.size, "digest": "sha256:0" })),
            // An asset spoils after it was sent.
            (UPLOAD, 110) => {
                repository.assets[0]["digest"] = json!("sha256:0");
                None
            }
            _ => None,
        }
    });
    expect(
        &mut publish(&user, &server),
        0,
        &["published, with 120 files", "502", "422", "rate limit", "differs from the manifest"],
    );
    assert!(is_published(&user, &server));
    assert_eq!(server.count("repos/create-release"), 1);
}

/// Kills the command at every `stride`th step that it has not reached before, and runs it again.
/// A write is two steps, since the kill may come before or after its effect.
fn survives_kills(archives: usize, stride: usize) -> usize {
    let (user, server) = with_archives(archives);
    let child = Arc::new(Mutex::new(None::<Child>));
    let (victim, mut reached) = (child.clone(), BTreeSet::new());
    let (sender, killed) = std::sync::mpsc::channel();
    server.script(move |request, repository| {
        let drafts = repository.releases.iter().filter(|release| release["draft"] == true).count();
        let done = repository.assets.iter().filter(|asset| asset["state"] == "uploaded").count();
        let is_new =
            |fault: &Fault| reached.insert((request.operation, drafts, done, *fault == Fault::DropAfter));
        let fault = [Fault::DropBefore, Fault::DropAfter].into_iter().find(is_new)?;
        reached.len().is_multiple_of(stride).then(|| {
            victim.lock().unwrap().as_mut().unwrap().kill().unwrap();
            sender.send(()).unwrap();
            fault
        })
    });
    loop {
        let mut pipe = {
            let mut slot = child.lock().unwrap();
            let started = publish(&user, &server).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
            slot.insert(started.unwrap()).stdout.take().unwrap()
        };
        std::io::copy(&mut pipe, &mut std::io::sink()).unwrap();
        let status = child.lock().unwrap().as_mut().unwrap().wait().unwrap();
        let is_done = is_published(&user, &server);
        if status.success() {
            assert!(is_done);
            return killed.try_iter().count();
        }
        assert_ne!(status.code().unwrap_or(1), 3, "it failed by itself");
    }
}

#[test]
fn a_kill_at_any_step_leaves_one_draft_that_the_next_run_finishes() {
    assert!(survives_kills(1, 1) >= 30);
    // A stride of 1 takes hundreds of runs.
    let stride = std::env::var("KILL_STRIDE").map_or(23, |stride| stride.parse().unwrap());
    let kills = survives_kills(59, stride);
    println!("120 assets were published through {kills} kills");
    assert!(kills >= 240 / stride);
}

#[test]
fn a_published_release_is_never_changed() {
    for no_digests in [false, true] {
        let (user, server) = with_archives(1);
        server.state().repository.no_digests = no_digests;
        expect(&mut publish(&user, &server), 0, &["published"]);
        let before = writes(&server);
        expect(&mut publish(&user, &server), 0, &["already published, with the same files"]);
        package(&user, "dist", 0..1, |manifest| {
            let name = &manifest.archives[0].file.name;
            user.write(&format!("dist/{name}"), name.to_uppercase());
        });
        expect(
            &mut publish(&user, &server),
            2,
            &["already published and differs in ggml-b7-bin-linux-v0-x64.tar.gz"],
        );
        assert_eq!(writes(&server), before);
    }
    let (user, server) = with_archives(1);
    server.script(|request, repository| {
        if request.operation == "repos/get-release" && repository.assets.len() == 1 {
            repository.releases[0]["draft"] = json!(false);
        }
        None
    });
    expect(&mut publish(&user, &server), 2, &["someone published b7 during this run"]);
    assert_eq!(server.count(UPLOAD), 1);
}

#[test]
fn a_draft_is_brought_up_to_date_and_what_a_person_put_there_stays() {
    let (user, server) = with_archives(2);
    server.state().repository.no_digests = true;
    let draft = |body| {
        server.state().repository.add_release(&json!({ "tag_name": "b7", "draft": true, "body": body }))
    };
    draft("<!-- ggml-harness -->");
    let theirs = draft("Read this first.")["id"].as_u64().unwrap();
    expect(publish(&user, &server).arg("--draft"), 0, &["left as a draft"]);
    assert!(!is_published(&user, &server));

    std::fs::remove_dir_all(user.path("dist")).unwrap();
    package(&user, "dist", 0..1, |manifest| {
        let name = &manifest.archives[0].file.name;
        user.write(&format!("dist/{name}"), name.to_uppercase());
    });
    server.state().repository.add_asset(theirs, "slides.pdf", &json!({ "size": 1 })).unwrap();
    expect(&mut publish(&user, &server), 2, &["has slides.pdf, which is not in the manifest"]);
    assert_eq!(server.state().repository.assets.pop().unwrap()["name"], "slides.pdf");
    expect(&mut publish(&user, &server), 0, &["published, with 4 files"]);
    assert!(is_published(&user, &server));
    let body = server.state().repository.releases[0]["body"].as_str().unwrap().to_owned();
    assert!(body.starts_with("Read this first.") && body.matches("## Downloads").count() == 1, "{body}");
    assert!(body.contains("/owner/name/releases/download/b7/ggml-b7-bin-linux-v0-x64.tar.gz)"), "{body}");
}

#[test]
fn what_is_not_a_whole_checked_release_is_refused_before_anything_is_sent() {
    let (user, server) = with_archives(1);
    let refused =
        |arguments: &[&str], status, text| expect(publish(&user, &server).args(arguments), status, &[text]);
    package(&user, "leg", 1..2, |manifest| {
        let checks = &mut manifest.archives[0].audit.checks;
        checks.iter_mut().find(|one| one.check == Check::Floor).unwrap().fail("a", "b".into());
    });
    refused(&["leg"], 1, "v1-x64.tar.gz did not pass its audit (floor)");
    package(&user, "leg", 1..2, |manifest| manifest.source.content_hash = "other".into());
    refused(&["leg"], 2, "built from different sources");
    package(&user, "leg", 0..1, |manifest| {
        user.write(&format!("leg/{}", manifest.archives[0].file.name), "other")
    });
    refused(&["leg"], 2, "both have ggml-b7-bin-linux-v0-x64.tar.gz, and it differs");
    package(&user, "leg", 0..2, |_| {});
    refused(&["--previous", "leg"], 1, "the last release had ggml-b7-bin-linux-v1-x64.tar.gz");
    package(&user, "leg", 0..1, |last| _ = last.archives[0].audit.facts.files.insert("llama-tts".into()));
    refused(&["--previous", "leg"], 1, "this one lacks llama-tts");
    refused(&["--variant", "cuda"], 1, "no archive of `cuda`");
    user.write(
        "leg/manifest.json",
        String::from_utf8(user.read("leg/manifest.json")).unwrap().replace("\"ggml-b7", "\"../ggml-b7"),
    );
    refused(&["leg"], 2, "must be letters and digits");
    user.write("leg/manifest.json", "\u{feff}{\"format\": 2}");
    refused(&["leg"], 2, "it has format 2");
    user.write("dist/ggml-b7-bin-linux-v0-x64.tar.gz", "other");
    refused(&[], 1, "has changed since it was audited");
    package(&user, "dist", 0..1, |manifest| manifest.source.dirty = true);
    refused(&[], 1, "changes that are in no commit");
    assert_eq!(server.state().log.len(), 0);

    package(&user, "dist", 0..1, |_| {});
    server.state().repository.tags.insert("b7".into(), "elsewhere".into());
    refused(&["--commit", COMMIT], 2, "the tag b7 is at elsewhere");
    assert_eq!(writes(&server), 0);
}

#[test]
fn legs_are_merged_and_the_notes_group_commits_by_backend() {
    let (user, server) = (User::new(), Server::start());
    let commit = |files: &[&str], subject| {
        files.iter().for_each(|file| user.write(&format!("tree/{file}"), subject));
        user.commit("tree", subject)
    };
    commit(&["README"], "Before the last release");
    user.run("git", &["-C", "tree", "tag", "b1"]);
    commit(&["ggml/src/ggml-cuda/a.cu", "ggml/src/ggml-vulkan/a.cpp"], "Faster rope (#12)");
    commit(&["ggml/src/ggml.c"], "vulkan: thank @someone <b>");
    let head = commit(&["README"], "Fix a typo");
    for (folder, labels) in [("dist", 0..1), ("leg", 1..2)] {
        package(&user, folder, labels, |manifest| manifest.source.commit = Some(head.clone()));
    }
    let command = || {
        let mut command = publish(&user, &server);
        command.args(["leg", "--source", "tree"]);
        command
    };
    let printed = expect(
        command().args(["--dry-run", "--out=merged"]).env_remove("GITHUB_TOKEN"),
        0,
        &["would publish b7 in owner/name"],
    );
    assert_eq!(server.state().log.len(), 0);
    assert_eq!(Manifest::load(&user.path("merged")).unwrap().archives.len(), 2);
    insta::with_settings!({ filters => vec![(r"[0-9a-f]{7}\)", "ID)")] }, {
        insta::assert_snapshot!(&printed[printed.find("Built from").unwrap()..]);
    });
    expect(&mut command(), 0, &["published, with 6 files"]);
    assert_eq!(server.state().repository.tags["b7"], head);
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_asset_is_streamed() {
    let (user, server) = (User::new(), Server::start());
    package(&user, "dist", 0..1, |manifest| {
        let path = user.path("dist").join(&manifest.archives[0].file.name);
        std::fs::File::create(path).unwrap().set_len(1_500_000_000).unwrap();
    });
    let (sender, arrived) = std::sync::mpsc::channel();
    server.script(move |request, _| {
        (request.operation == "repos/update-release" && sender.send(()).is_ok()).then_some(Fault::Hang)
    });
    let mut child = publish(&user, &server).stderr(Stdio::null()).spawn().unwrap();
    while arrived.recv_timeout(std::time::Duration::from_secs(1)).is_err() {
        assert_eq!(child.try_wait().unwrap(), None);
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    println!("the peak was {peak} kB");
    assert!(peak.trim().parse::<u64>().unwrap() * 1024 < 100_000_000);
    assert_eq!(server.state().repository.assets[0]["size"], 1_500_000_000);
}

#[test]
fn a_tag_is_made_early_and_its_commit_is_never_named_again() {
    let (user, server) = with_archives(1);
    let tag = |commit: &str, status| {
        let mut command = user.command(&["tag", "b7", "--commit", commit]);
        server.aim(&mut command);
        expect(&mut command, status, &[COMMIT]);
    };
    server.fail(&[("git/create-ref", Fault::DropAfter)]);
    tag(COMMIT, 0);
    tag(&"f".repeat(40), 2);
    expect(publish(&user, &server).args(["--commit", COMMIT]), 0, &["published"]);
    assert_eq!(server.state().repository.releases[0]["target_commitish"], "main");
}

#[test]
fn a_release_is_found_among_more_than_github_lists() {
    let (user, server) = with_archives(1);
    expect(&mut publish(&user, &server), 0, &["published, with 4 files"]);
    for number in 0..1100 {
        server.state().repository.add_release(&json!({ "tag_name": format!("c{number}") }));
    }
    expect(&mut publish(&user, &server), 0, &["already published"]);
}

#[test]
fn the_last_releases_manifest_is_fetched_and_a_loss_is_refused() {
    let (user, server) = with_archives(2);
    expect(publish(&user, &server).arg("--previous-release"), 0, &["published"]);
    package(&user, "dist", 0..1, |manifest| manifest.tag = "b8".to_owned());
    expect(
        publish(&user, &server).arg("--previous-release"),
        1,
        &["the last release had ggml-b7-bin-linux-v1"],
    );
}
