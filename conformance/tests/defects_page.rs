use std::collections::BTreeMap;
use std::path::Path;

use ggml_harness_conformance::known::{Entry, Expectation, Expectations};

const INTRODUCTION: &str = "# Known defects in ggml

Each row is an [expectation](conformance.md#known-defects) with a witness that fails. To see one:

```sh
ggml-harness replay 'WITNESS' --variant VARIANT
```

Add `--emit-c bug.c` for a program to attach to a bug report. The CPU's version ranges were checked on
ggml 0.26.0, 1.0.0 and 1.1.1, and the other backends' on 0.26.0 alone. Cells that `supports_op` accepts and the
kernel then refuses with an assert are too many to list: `ggml-harness support` counts them.

The CUDA defects, and the Vulkan ones that only a real GPU shows, were read by a language model from the
[recordings](recordings.md) of one NVIDIA H100 on ggml 0.26.0, and from the source. So was the AMX defect, from one report
of a crash. Their version ranges come from reading ggml 1.1.1, so a range that ends there may end sooner.

`UPDATE_DOCS=1 cargo test --workspace --test defects_page` writes this page from `conformance/expectations/defects`.
";

fn row(defect: &Expectation) -> String {
    let Entry { versions, isa, device, compiler, precision, sanitizer, verdicts, also, witness, .. } =
        &defect.entry;
    let limits = isa.iter().chain(device).chain(compiler).chain(precision).map(String::as_str);
    let (versions, limits) = (versions.to_string(), limits.chain(sanitizer.then_some("sanitizer")));
    let place: Vec<&str> =
        [if versions == "*" { "all" } else { &versions }].into_iter().chain(limits).collect();
    let verdicts: Vec<&str> = verdicts.iter().map(|verdict| verdict.name()).collect();
    let reason = defect.reason().split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|");
    let also = Some(also.join(", ")).filter(|ops| !ops.is_empty());
    let also = also.map_or(String::new(), |ops| format!(" Also in {ops}."));
    format!("| `{}` | {} | {} | {reason}{also} |\n", witness.trim(), place.join(", "), verdicts.join(", "))
}

#[test]
fn the_manual_lists_every_known_defect() {
    let expectations = Expectations::built_in();
    let mut by_backend: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for defect in expectations.iter() {
        by_backend.entry(&defect.backend).or_default().push(row(defect));
    }
    let mut page = INTRODUCTION.to_owned();
    for (backend, mut rows) in by_backend {
        rows.sort();
        page += &format!(
            "\n## {backend}\n\n| Witness | Versions | Verdict | Cause |\n| --- | --- | --- | --- |\n"
        );
        page += &rows.concat();
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/defects.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let saved = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(saved == page, "docs/defects.md is out of date: run this test with UPDATE_DOCS=1");
}
