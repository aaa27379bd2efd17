//! `--base` with a revision of the user's repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::context::Context;
use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_session::{Choice, Purpose, SourceChoice};

use crate::fixture::Fixture;

const LISTS: &str = "set(GGML_WORD first-word)\nadd_subdirectory(third_party/ggml)\n";

/// The base's kernel, and what its project sets.
fn base(fixture: &Fixture, source: &str, revision: &str) -> (String, Option<String>) {
    let choice = Choice::of(SourceChoice::Given(fixture.path(source)), vec!["cpu".into()]);
    let plan = choice.base(Path::new(revision)).plan(Purpose::Describe).unwrap();
    let context = Context { cache: Cache::at(fixture.path("the cache")), ..crate::common::context() };
    let source = plan.origin().unwrap().open(&context).unwrap();
    let settings = source.host_settings(&Variant::new("cpu", Backend::Cpu)).summary();
    (std::fs::read_to_string(source.root.join("src/cpu.c")).unwrap(), settings)
}

fn files(folder: PathBuf) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|it| it.file_type().is_file());
    files.map(|file| (file.path().to_owned(), std::fs::read(file.path()).unwrap())).collect()
}

#[test]
fn a_revision_gives_its_own_tree_and_settings_wherever_ggml_was() {
    let fixture = Fixture::new();
    fixture.add_tree("app/third_party/ggml");
    fixture.write("app/CMakeLists.txt", LISTS);
    fixture.write("app/.gitattributes", "third_party export-ignore\n");
    fixture.commit("app");
    fixture.git("app", &["mv", "third_party/ggml", "ggml"]);
    fixture.write("app/ggml/src/cpu.c", "second");
    fixture.write("app/CMakeLists.txt", "");
    fixture.commit("app");
    fixture.write("app/ggml/src/cpu.c", "not committed");

    let before = files(fixture.path("app"));
    assert_eq!(base(&fixture, "app", "main"), ("second".into(), None));
    let (kernel, settings) = base(&fixture, "app/ggml", "HEAD~1");
    assert!(kernel.contains("original-kernel"));
    assert_eq!(settings.unwrap(), "GGML_WORD=first-word");
    assert!(files(fixture.path("app")) == before);

    fixture.run_in("app/ggml/src", "bench --dry-run --base HEAD~1").gave(0, "base: HEAD~1 of ");
    fixture.add_tree("app/main");
    fixture.run_in("app", "compare --dry-run --base main").gave(0, "main\nsource");
    fixture.run_in("app", "compare --dry-run --base mian").gave(2, "nor as a revision");
    fixture.run_in("my project", "compare --dry-run --base main").gave(2, "no git repository");
}

#[test]
fn a_submodule_is_taken_at_the_commit_that_the_revision_pins() {
    let fixture = Fixture::new();
    fixture.commit("my project/ggml");
    fixture.write("app/CMakeLists.txt", LISTS);
    fixture.commit("app");
    fixture.git("app", &["submodule", "add", "../my project/ggml", "third_party/ggml"]);
    fixture.commit("app");
    fixture.write("app/third_party/ggml/src/cpu.c", "second");
    fixture.commit("app/third_party/ggml");
    fixture.commit("app");

    let before = files(fixture.path("app"));
    assert_eq!(base(&fixture, "app", "HEAD").0, "second");
    for source in ["app", "app/third_party/ggml"] {
        let (kernel, settings) = base(&fixture, source, "HEAD~1");
        assert!(kernel.contains("original-kernel") && settings.is_some(), "{source}");
    }
    assert!(files(fixture.path("app")) == before);
    fixture.run_in("app", "compare --dry-run --base HEAD~2").gave(2, "has no ggml");

    let url = format!("file://{}", fixture.path("app/third_party/ggml").display());
    fixture.git("", &["clone", "app", "clone"]);
    fixture.git("", &["clone", "--depth=1", &url, "clone/third_party/ggml"]);
    fixture.run_in("clone", "compare --dry-run --base HEAD~1").gave(2, "fetch origin");
    fixture.run_in("clone/third_party/ggml", "compare --dry-run --base HEAD~1").gave(2, "--unshallow");
}
