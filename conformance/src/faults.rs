//! Faults to plant in the pinned ggml, which show what the suite can catch.

use std::collections::BTreeMap;
use std::path::Path;

use ggml_harness_vocabulary::{During, Failure, Result, yaml};
use serde::Deserialize;

static FILES: include_dir::Dir<'_> = include_dir::include_dir!("$CARGO_MANIFEST_DIR/faults");

/// The environment variable that holds the number, from 1, of the fault that is switched on.
pub const SWITCH: &str = "HARNESS_FAULT";

/// Every source file of ggml includes this one.
const COMMON_HEADER: &str = "src/ggml-impl.h";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    faults: Vec<Fault>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Fault {
    pub id: String,
    pub kind: String,
    pub what: String,
    /// The op whose cases must catch it.
    pub op: String,
    /// Text that the finding must hold, such as the node that it is traced to.
    pub says: Option<String>,
    /// The `-p` and `-o` that keep `test-backend-ops` to the cases that reach the fault.
    pub peer: Option<String>,
    pub peer_ops: Option<String>,
    file: String,
    /// Passed in order, on the way to `find`.
    after: Vec<String>,
    find: String,
    /// Replaces `find`, for which `$0` stands. `FAULT` is true when this fault is switched on.
    plant: String,
}

/// A file of the source, before and after planting.
pub struct Planted {
    pub original: String,
    pub faulty: String,
}

pub fn all() -> Vec<Fault> {
    let read = |file: &include_dir::File<'_>| {
        let text = file.contents_utf8().expect("the built-in faults are UTF-8");
        let parsed: File =
            yaml::parse(&file.path().display().to_string(), text).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(parsed.format, 1, "the format of {}", file.path().display());
        parsed.faults
    };
    FILES.files().flat_map(read).collect()
}

/// The files under `root` that change, by their path in the tree.
pub fn plant(faults: &[Fault], root: &Path) -> Result<BTreeMap<String, Planted>> {
    let mut files = BTreeMap::new();
    for name in faults.iter().map(|fault| fault.file.as_str()).chain([COMMON_HEADER]) {
        let original = std::fs::read_to_string(root.join(name)).during(|| format!("cannot read {name}"))?;
        let mut places = Vec::new();
        for (fault, number) in faults.iter().zip(1..).filter(|(fault, _)| fault.file == name) {
            places.push((fault.place_in(&original)?, fault, number));
        }
        // From the end, so that the places before it stay where they are.
        places.sort_by_key(|(start, ..)| std::cmp::Reverse(*start));
        let mut faulty = original.clone();
        for (start, fault, number) in places {
            let text = fault.plant.replace("FAULT", &format!("(planted_fault() == {number})"));
            faulty.replace_range(start..start + fault.find.len(), &text.replace("$0", &fault.find));
        }
        if name == COMMON_HEADER {
            faulty += &switch();
        }
        files.insert(name.to_owned(), Planted { original, faulty });
    }
    Ok(files)
}

fn switch() -> String {
    format!(
        "\nstatic inline int planted_fault(void) {{
    static int number = -1;
    if (number < 0) number = getenv(\"{SWITCH}\") ? atoi(getenv(\"{SWITCH}\")) : 0;
    return number;
}}\n"
    )
}

impl Fault {
    fn place_in(&self, text: &str) -> Result<usize> {
        let end = self.after.iter().chain([&self.find]).try_fold(0, |from, part| {
            let found = text[from..].find(part.as_str()).map(|start| from + start + part.len());
            found.ok_or_else(|| {
                Failure::Internal(format!("the fault `{}` finds no `{part}` in {}", self.id, self.file))
            })
        })?;
        Ok(end - self.find.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_has_its_own_id_and_a_switch() {
        let faults = all();
        for fault in &faults {
            assert_eq!(faults.iter().filter(|other| other.id == fault.id).count(), 1, "{}", fault.id);
            assert!(fault.plant.contains("FAULT"), "{}", fault.id);
        }
    }

    #[test]
    fn plants_after_the_anchors_and_names_one_that_is_missing() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("src")).unwrap();
        std::fs::write(root.path().join(COMMON_HEADER), "").unwrap();
        std::fs::write(root.path().join("a.c"), "f: x; g: x; x;").unwrap();
        let planted = |after: &str| {
            let text = format!(
                "{{id: i, kind: k, what: w, op: o, file: a.c, after: [{after}], find: x, plant: $0 + FAULT}}"
            );
            plant(&[yaml::parse("", &text).unwrap()], root.path())
        };
        assert_eq!(planted("f, g").unwrap()["a.c"].faulty, "f: x; g: x + (planted_fault() == 1); x;");
        assert!(
            planted("g, f").err().unwrap().to_string().starts_with("the fault `i` finds no `f` in a.c\n")
        );
    }
}
