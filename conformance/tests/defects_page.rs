//! Writes docs/defects.md, and holds the saved page to the expectations.

use std::path::Path;

use ggml_harness_conformance::known::{Expectation, Expectations};
use ggml_harness_oracle::models::{Models, Pace};
use semver::Version;

/// The newest release that the version ranges were checked against.
const NEWEST: Version = Version::new(1, 1, 1);

const INTRODUCTION: &str = "\
Each row is a known defect with a witness, which is a small case that fails. The first command runs a witness, and the
second prints [a bug report](reports.md#bug-reports) with a C program that shows the defect.

```sh
ggml-harness replay 'WITNESS' --variant VARIANT
ggml-harness report --issue ID
```

A defect is within a model's reach if a case of [a listed model](models.md) meets its conditions. A language model
read those matches and took out the ones that the models' sizes rule out. A model may still get right results, since many
defects also depend on the values. In each table, defects of every build come before those of certain processors or
compilers. Then stray writes and wrong values come before crashes and aborts.

The CPU's version ranges were checked by running ggml 0.26.0, 1.0.0 and 1.1.1. The other backends ran on 0.26.0 alone, so
their defects may have been fixed since. The CUDA defects, and the Vulkan ones that only a real GPU shows, were read by a
language model from the [recordings](recordings.md) of one NVIDIA H100 on ggml 0.26.0, and from the source. So was the AMX
defect, from one report of a crash. Their version ranges come from reading ggml 1.1.1, so a range that ends there may end
sooner. Cells that `supports_op` accepts and the kernel then refuses with an assert are too many to list, and
`ggml-harness support` counts them.

`UPDATE_DOCS=1 cargo test --workspace --test defects_page` writes this page from `conformance/expectations/defects`.
";

struct Row<'a> {
    defect: &'a Expectation,
    model: Option<String>,
}

impl Row<'_> {
    /// The position of its table.
    fn table(&self) -> usize {
        if self.defect.entry.versions.matches(&NEWEST) { usize::from(self.model.is_none()) } else { 2 }
    }

    /// The most serious comes first.
    fn order(&self) -> impl Ord + use<> {
        let Expectation { entry, backend, .. } = self.defect;
        let is_limited = !self.defect.limits().is_empty();
        let harm = entry.verdicts.iter().map(|verdict| verdict.mildness()).min();
        (self.model.is_none(), is_limited, harm, backend.clone(), entry.id.clone())
    }

    fn text(&self) -> String {
        let Expectation { entry, backend, defect } = self.defect;
        let verdicts: Vec<&str> = entry.verdicts.iter().map(|verdict| verdict.name()).collect();
        let mut cause = entry.reason.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|");
        if !entry.also.is_empty() {
            cause += &format!(" It is also in {}.", entry.also.join(", "));
        }
        cause.extend(self.model.as_ref().map(|model| format!(" It is within the reach of {model}.")));
        let (id, witness, conditions) = (&entry.id, defect.witness.short_name(), self.defect.conditions());
        format!("| `{id}`<br>`{witness}` | {backend} | {conditions} | {} | {cause} |\n", verdicts.join(", "))
    }
}

fn page() -> String {
    let (expectations, models) = (Expectations::built_in(), Models::built_in());
    let (cases, builders) = (models.cases(Pace::FULL, true), models.builders());
    let row = |defect| Row { defect, model: Expectation::model_among(defect, &models, &cases, &builders) };
    let mut rows: Vec<Row> = expectations.iter().map(row).collect();
    rows.sort_by_cached_key(Row::order);
    let tables =
        [0, 1, 2].map(|table| Vec::from_iter(rows.iter().filter(|it| it.table() == table).map(Row::text)));
    let [near, far, gone] = tables.each_ref().map(Vec::len);
    let mut page = format!(
        "# Known defects in ggml\n\nOf the {} defects here, {} are still in ggml {NEWEST} as far as is known, and \
         {near} of those are within a real model's reach.\nThe other {gone} have been fixed.\n\n{INTRODUCTION}",
        rows.len(),
        near + far
    );
    let headings =
        ["Still there, and within a model's reach", "Still there, and no listed model reaches them", "Fixed"];
    for (heading, rows) in headings.iter().zip(tables) {
        page += &format!(
            "\n## {heading}\n\n| Id and witness | Backend | Versions and builds | Verdict | Cause |\n"
        );
        page += &format!("| --- | --- | --- | --- | --- |\n{}", rows.concat());
    }
    page
}

#[test]
fn the_manual_lists_every_known_defect() {
    let (page, path) = (page(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/defects.md"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let saved = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(saved == page, "docs/defects.md is out of date: run this test with UPDATE_DOCS=1");
}
