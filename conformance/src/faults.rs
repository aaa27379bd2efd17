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

/// A shader's fault is a specialisation constant, whose id is this plus the fault's number.
const FIRST_CONSTANT: usize = 1000;
const VULKAN_HOST: &str = "src/ggml-vulkan/ggml-vulkan.cpp";
const SPECIALISATION: &str = "vk::SpecializationInfo specialization_info(";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    /// `cpu` if there is none.
    variant: Option<String>,
    faults: Vec<Fault>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Fault {
    pub id: String,
    pub kind: String,
    pub what: String,
    /// The commit of ggml that fixed such a bug.
    pub undoes: Option<String>,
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

pub fn of_variant(variant: &str) -> Vec<Fault> {
    let read = |file: &include_dir::File<'_>| {
        let text = file.contents_utf8().expect("the built-in faults are UTF-8");
        let parsed: File =
            yaml::parse(&file.path().display().to_string(), text).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(parsed.format, 1, "the format of {}", file.path().display());
        if parsed.variant.as_deref().unwrap_or("cpu") == variant { parsed.faults } else { Vec::new() }
    };
    FILES.files().flat_map(read).collect()
}

/// The files under `root` that change, by their path in the tree.
pub fn plant(faults: &[Fault], root: &Path) -> Result<BTreeMap<String, Planted>> {
    let mut files = BTreeMap::new();
    let host = faults.iter().any(Fault::is_in_shader).then_some(VULKAN_HOST);
    for name in faults.iter().map(|fault| fault.file.as_str()).chain([COMMON_HEADER]).chain(host) {
        let original = std::fs::read_to_string(root.join(name)).during(|| format!("cannot read {name}"))?;
        let mut places = Vec::new();
        for (fault, number) in faults.iter().zip(1..).filter(|(fault, _)| fault.file == name) {
            places.push((fault.place_in(&original)?, fault, number));
        }
        // From the end, so that the places before it stay where they are.
        places.sort_by_key(|(start, ..)| std::cmp::Reverse(*start));
        let (mut faulty, mut constants) = (original.clone(), String::new());
        for (start, fault, number) in places {
            let mut is_on = format!("(planted_fault() == {number})");
            if fault.is_in_shader() {
                is_on = format!("planted_fault_{number}");
                constants += &format!(
                    "layout(constant_id = {}) const bool {is_on} = false;\n",
                    FIRST_CONSTANT + number
                );
            }
            let text = fault.plant.replace("FAULT", &is_on);
            faulty.replace_range(start..start + fault.find.len(), &text.replace("$0", &fault.find));
        }
        // Nothing may come before a shader's version.
        let version = faulty.split_inclusive('\n').next().filter(|line| line.starts_with("#version"));
        faulty.insert_str(version.map_or(0, str::len), &constants);
        if name == COMMON_HEADER {
            faulty += &switch();
        } else if Some(name) == host {
            faulty = faulty.replacen(SPECIALISATION, &(shader_switch() + SPECIALISATION), 1);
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

/// Sets the constant only in shaders that have it, so that the driver's cache still serves the others.
/// The three words are SPIR-V's `OpDecorate` of four words, its `SpecId`, and the id.
fn shader_switch() -> String {
    format!(
        "for (size_t i = 0; i + 3 < spv_size / 4; i++) {{
        const uint32_t * word = (const uint32_t *) spv_data + i;
        if (word[0] == 0x40047 && word[2] == 1 && word[3] == {FIRST_CONSTANT}u + planted_fault()) {{
            specialization_entries.emplace_back(word[3], 4 * specialization_constants.size(), 4);
            specialization_constants.push_back(1);
        }}
    }}\n"
    )
}

impl Fault {
    fn is_in_shader(&self) -> bool {
        self.file.contains("/vulkan-shaders/")
    }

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
        let faults = Vec::from_iter(["cpu", "vulkan-lavapipe"].into_iter().flat_map(of_variant));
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
