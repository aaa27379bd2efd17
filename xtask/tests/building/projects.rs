//! `ggml-harness.yaml`.

use crate::fixture::Fixture;

const FILE: &str = "app/ggml-harness.yaml";
const DEFECTS: &str = "format: 1\nbackend: cpu\ndefects:\n- {id: mine, versions: '*', verdicts: [wrong], \
                       when: ['type = f16'], reason: r, witness: 'CLAMP(type=f16)'}\n";

fn project() -> Fixture {
    let fixture = Fixture::new();
    fixture
        .write(FILE, "format: 1\nmatrix: ci/m.yaml\nsource: ../my project\nexpectations: [ci/known.yaml]\n");
    fixture.write("app/ci/m.yaml", "format: 1\nvariants: {ours: {inherits: cpu}}\n");
    fixture.write("app/ci/known.yaml", DEFECTS);
    fixture.write("app/docs/page.md", "");
    fixture.commit("app");
    fixture
}

#[test]
fn it_is_found_from_a_subfolder_and_flags_go_over_it() {
    let fixture = project();
    for command in ["plan", "ci --dry-run", "bench --base pinned --dry-run"] {
        fixture
            .run_in("app/docs", command)
            .gave(0, "ggml-harness.yaml\n")
            .gave(0, "ours")
            .gave(0, "my project");
    }
    fixture.write("app/docs/other.yaml", "format: 1\nvariants: {theirs: {inherits: cpu}}\n");
    let flagged = fixture.run_in("app/docs", "plan --source pinned --matrix other.yaml");
    assert!(!flagged.gave(0, "theirs").gave(0, "the crate").stdout.contains("ours"));

    fixture.write("app/docs/again.yaml", DEFECTS);
    fixture.run_in("app/docs", "ci --dry-run --expectations again.yaml").gave(2, "the id is taken");
    fixture.run_in("app/docs", "ci --dry-run --expectations ../ci/known.yaml").gave(0, "ours");
}

#[test]
fn a_submodule_shares_it_and_another_repository_does_not() {
    let fixture = project();
    fixture.commit("my project/ggml");
    fixture.git("app", &["submodule", "add", "../my project/ggml", "ggml"]);
    fixture.run_in("app/ggml/src", "plan").gave(0, "ours");
    fixture.commit("app/docs");
    assert!(!fixture.run_in("app/docs", "plan").gave(0, "the crate").stdout.contains("ours"));
}

#[test]
fn its_baseline_need_not_exist_before_it_is_written() {
    let fixture = project();
    fixture.write(FILE, "format: 1\nbaseline: ci/baseline\n");
    fixture.run_in("app", "conform --dry-run").gave(2, "--update-baseline makes it");
    fixture.run_in("app", "conform --dry-run --update-baseline").gave(0, "cpu");
}

#[test]
fn a_mistake_is_shown_with_its_place() {
    let fixture = project();
    for (text, cause, place) in [
        ("format: 1\nmatirx: m.yaml\n", "did you mean `matrix`?", "ggml-harness.yaml:2:1"),
        ("format: 2\nnew: 1\n", "reads format 1, not 2", "ggml-harness.yaml:1:1"),
        ("format: 1\nexpectations:\n- gone.yaml\n", "gone.yaml is not a file", "ggml-harness.yaml:3:3"),
        ("format: 1\nsource: ''\n", "`source` is empty", "ggml-harness.yaml:2:1"),
        ("format: 1\nsource: gone\n", "does not exist", "ggml-harness.yaml"),
        ("source: pinned\n", "`format`", "ggml-harness.yaml"),
    ] {
        fixture.write(FILE, text);
        fixture.run_in("app/docs", "plan").gave(2, cause).gave(2, place);
    }
}
