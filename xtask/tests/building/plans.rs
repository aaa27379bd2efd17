use serde_json::Value;

use crate::fixture::{Fixture, Ran};

fn plan(fixture: &Fixture, arguments: &[&str]) -> Vec<Value> {
    let ran = fixture.run(&[&["plan", "--json"], arguments].concat());
    let json: Value = serde_json::from_str(&ran.gave(0, "").stdout).unwrap();
    json["variants"].as_array().unwrap().clone()
}

#[test]
fn a_users_matrix_is_planned_as_saved_on_windows() {
    let fixture = Fixture::new();
    let matrix = "\u{feff}format: 1\r
variants:\r
  mine:\r
    inherits: cpu-fast-math\r
    isa: native\r
    options: {GGML_OPENMP: OFF}\r
    env: {A: 1}\r
    gates: false\r
";
    fixture.write("my matrix.yaml", matrix);
    let ran = fixture.run(&["plan", "--matrix", "my matrix.yaml"]);
    insta::assert_snapshot!(ran.gave(0, "").stdout, @r"
    source: the crate llama-cpp-sys-2 0.1.161 (the pinned default, since the current folder has no ggml)
    profile: quick, seed 1, 20000 random cases per variant

    variant  backend  isa     plan
    mine     cpu      native  judge as cpu-relaxed, not gating: A=1 -DGGML_OPENMP=OFF -ffast-math -fno-finite-math-only
    ");
}

#[test]
fn json_lists_every_variant_and_says_why_one_is_skipped() {
    let fixture = Fixture::new();
    let variants = plan(&fixture, &["--profile", "full"]);
    let built_in = ggml_harness_matrices::Matrix::built_in();
    assert_eq!(variants.len(), built_in.variants().count());
    assert_eq!(variants[0]["name"], "cpu");
    assert_eq!(variants[0]["backend"], "cpu");
    assert_eq!(variants[0]["skip"], Value::Null);
    assert_ne!(variants[0]["isa"], "best");
    let doctor = fixture.run(&["doctor"]).gave(0, "ready").stdout;
    for variant in &variants {
        let start = format!("{} ", variant["name"].as_str().unwrap());
        let state = variant["skip"].as_str().unwrap_or("ready");
        let says = |line: &str| line.starts_with(&start) && line.contains(state);
        assert!(doctor.lines().any(says), "{variant}\n{doctor}");
    }
}

#[test]
fn named_variants_replace_the_profiles() {
    let twice = ["--variant", "cpu-x64", "--variant", "cpu-x64"];
    let variants = plan(&Fixture::new(), &twice);
    assert_eq!(variants.len(), 1);
    assert_eq!(variants[0]["options"]["GGML_AVX2"], "OFF");
}

#[test]
fn looking_does_not_touch_the_cache() {
    let fixture = Fixture::new();
    let planned = fixture.run(&["plan"]).stdout;
    fixture.run(&["build", "--dry-run"]).gave(0, &planned);
    fixture.run(&["doctor"]).gave(0, "the cache");
    assert!(!fixture.path("the cache").exists());
}

#[test]
fn a_misspelt_name_gives_the_nearest_and_status_2() {
    let fixture = Fixture::new();
    fixture.write("bad.yaml", "format: 1\nvariant: {}\n");
    for (flag, value, message) in [
        ("--variant", "cpu-hasswell", "did you mean `cpu-haswell`?"),
        ("--profile", "nihgtly", "did you mean `nightly`?"),
        ("--profile", "everything", "there are quick, platforms, full, large, nightly"),
        ("--matrix", "bad.yaml", "`variants`?\n --> bad.yaml:2:1"),
        ("--matrix", "none.yaml", "in the matrix: cannot read none.yaml"),
        ("--varaint", "cpu", "--variant"),
    ] {
        fixture.run(&["build", flag, value]).gave(2, message);
    }
}

#[test]
fn a_bare_machine_is_told_what_it_lacks() {
    let fixture = Fixture::new();
    let bare = |arguments: &[&str]| {
        let mut command = fixture.command(arguments);
        Ran::of(command.env("PATH", fixture.path("")).env_remove("CC"))
    };
    bare(&["doctor"]).gave(0, "no C compiler is on PATH");
    bare(&["build"]).gave(3, "cargo is needed to download the pinned ggml");
    bare(&["build", "--source", "my project"]).gave(3, "no C compiler is on PATH");
}
