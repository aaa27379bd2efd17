use serde_json::Value;

use crate::fixture::Fixture;

/// One line for each job.
fn jobs(arguments: &[&str]) -> String {
    let printed = Fixture::new().run(&[&["plan", "--github"], arguments].concat()).gave(0, "=[{").stdout;
    let mut lines = Vec::new();
    for (output, json) in printed.lines().map(|line| line.split_once('=').unwrap()).filter(|it| it.0 != "tag")
    {
        for leg in serde_json::from_str::<Vec<Value>>(json).unwrap() {
            let words =
                |key: &str| serde_json::from_value::<Vec<String>>(leg[key].clone()).unwrap().join(" ");
            let extras = ["container", "packages", "conda", "bundle", "base"].into_iter();
            let extras = extras.filter(|key| leg[key] != "" && leg[key] != false);
            let extras: String = extras.map(|key| format!(", {key} {}", leg[key])).collect();
            let command = words("arguments").replace("--variant=", "").replace(".ggml-harness/", "");
            lines.push(format!("{output} {} on {}{extras}: {command}", leg["name"], words("runner")));
        }
    }
    lines.join("\n")
}

#[test]
fn every_variant_has_a_leg_whatever_this_machine_is() {
    insta::assert_snapshot!(jobs(&["--profile", "full"]));
}

#[test]
fn a_gpu_runner_gets_a_bundle_that_was_built_once() {
    let variants = ["--variant", "cuda", "--variant", "cuda-no-graphs", "--variant", "metal"];
    insta::assert_snapshot!(jobs(
        &[
            &variants[..],
            &["--shards=2", "--base=pinned", "--gpu-runners= cuda=self-hosted,nvidia metal=mac"]
        ]
        .concat()
    ));
}

#[test]
fn a_release_with_no_legs_of_its_own_has_the_built_in_ones() {
    insta::assert_snapshot!(jobs(&["--release"]));
}

#[test]
fn shards_agree_on_a_fresh_seed() {
    let jobs = jobs(&["--profile=nightly", "--variant=cpu", "--shards=2", "--gpu-runners="]);
    let seeds: Vec<_> = jobs.split(' ').filter(|word| word.starts_with("--seed=")).collect();
    assert!(seeds.len() == 2 && seeds[0] == seeds[1] && seeds[0] != "--seed=1", "{jobs}");
}

#[test]
fn what_github_would_refuse_is_refused_here() {
    let fixture = Fixture::new();
    fixture.run(&["plan", "--github", "--profile=full", "--shards=100"]).gave(2, "at most 256");
    fixture.run(&["plan", "--github", "--gpu-runners=cdua=a"]).gave(2, "did you mean `cuda`?");
    fixture.run(&["plan", "--github", "--gpu-runners=cuda="]).gave(2, "write BACKEND=LABEL");
}
