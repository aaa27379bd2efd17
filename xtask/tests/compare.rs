//! `compare`, between the pinned ggml and a copy of it with one edit.

mod common;

use std::fs;

use ggml_harness_backends::source;
use ggml_harness_reports::compare::{CompareRecord, Fate};

/// The same version, so no known defect's range can tell the two apart.
fn with_a_wrong_neg() -> tempfile::TempDir {
    let (pinned, copy) = (source::pinned(&common::context()).unwrap().root, tempfile::tempdir().unwrap());
    for file in
        walkdir::WalkDir::new(&pinned).into_iter().flatten().filter(|found| found.file_type().is_file())
    {
        let target = copy.path().join(file.path().strip_prefix(&pinned).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, fs::read(file.path()).unwrap()).unwrap();
    }
    for (file, right, edited) in [
        ("src/ggml-cpu/unary-ops.cpp", "return -x;", "return x;"),
        ("include/ggml-zdnn.h", "ggml_backend_zdnn_reg", "ggml_backend_zdnn_registry"),
    ] {
        let text = fs::read_to_string(pinned.join(file)).unwrap();
        assert!(text.contains(right));
        fs::write(copy.path().join(file), text.replacen(right, edited, 1)).unwrap();
    }
    copy
}

#[test]
fn a_fault_is_introduced_in_one_direction_and_fixed_in_the_other() {
    let (faulty, out) = (with_a_wrong_neg(), tempfile::tempdir().unwrap());
    let faulty = faulty.path().to_str().unwrap();
    let directions = [
        (vec!["--base", "pinned", "--source", faulty], 1, Fate::Introduced, "ggml_backend_zdnn_reg`"),
        (vec!["--base", faulty], 0, Fate::Fixed, "ggml_backend_zdnn_registry`"),
    ];
    for (sources, status, fate, removed) in directions {
        let mut command = common::harness();
        command.args(["compare", "-o", "NEG,EXPM1", "--cases", "500", "--json", "--out", "."]).args(sources);
        let output = command.current_dir(&out).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));

        let record: CompareRecord = serde_json::from_slice(&output.stdout).unwrap();
        let mut fates: Vec<_> =
            record.variants[0].defects.iter().map(|it| (it.fate, it.op.as_str())).collect();
        fates.dedup();
        assert_eq!(fates, [(fate, "NEG"), (Fate::Remains, "EXPM1")]);
        let page = fs::read_to_string(out.path().join("compare.md")).unwrap();
        assert!(page.contains(&format!(
            "### API removed (1)\n\n| kind | name |\n| --- | --- |\n| `function` | `{removed}"
        )));
    }
}
