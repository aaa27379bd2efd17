//! Known defects, each narrow and with a witness.

use ggml_harness_vocabulary::verdict::Verdict;
use ggml_harness_vocabulary::yaml;
use semver::VersionReq;
use serde::Deserialize;

use super::condition::Condition;
use crate::Subject;
use crate::case::Case;
use crate::judge::Judgement;
use crate::op::Op;

const FORMAT: u32 = 1;
/// For a defect in ggml's core.
const ANY_BACKEND: &str = "any";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    backend: String,
    defects: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: String,
    versions: VersionReq,
    #[serde(default)]
    isa: Vec<String>,
    device: Option<String>,
    compiler: Option<String>,
    #[serde(default)]
    sanitizer: bool,
    #[serde(default)]
    precision: Vec<String>,
    #[serde(default)]
    when: Vec<String>,
    verdicts: Vec<Verdict>,
    message: Option<String>,
    modelled: Option<String>,
    #[serde(default)]
    every_op: bool,
    #[serde(default)]
    also: Vec<String>,
    reason: String,
    witness: String,
}

pub struct Expectation {
    entry: Entry,
    backend: String,
    /// The witness's op and those of `also`, each with `when` as its own keys read it.
    ops: Vec<(&'static Op, Vec<Condition>)>,
    pub witness: Case,
}

impl Expectation {
    pub fn id(&self) -> &str {
        &self.entry.id
    }

    pub fn reason(&self) -> &str {
        &self.entry.reason
    }

    pub fn backend(&self) -> &str {
        &self.backend
    }

    pub fn verdicts(&self) -> &[Verdict] {
        &self.entry.verdicts
    }

    /// The witness as its author wrote it, without the keys that do not matter.
    pub fn witness_text(&self) -> &str {
        &self.entry.witness
    }

    /// The other ops that run the same faulty code.
    pub fn also(&self) -> &[String] {
        &self.entry.also
    }

    /// What it is limited to, apart from versions.
    pub fn limits(&self) -> impl Iterator<Item = &str> {
        let Entry { isa, device, compiler, precision, sanitizer, .. } = &self.entry;
        let names = isa.iter().chain(device).chain(compiler).chain(precision).map(String::as_str);
        names.chain(sanitizer.then_some("sanitizer"))
    }

    pub fn versions(&self) -> &VersionReq {
        &self.entry.versions
    }

    /// The name by which the reference models this defect, if it does.
    pub fn concession(&self) -> Option<&str> {
        self.entry.modelled.as_deref()
    }

    pub(crate) fn applies_to(&self, subject: &Subject) -> bool {
        let entry = &self.entry;
        let listed = |names: &[String], name: &String| names.is_empty() || names.contains(name);
        (self.backend == subject.backend || self.backend == ANY_BACKEND)
            && entry.versions.matches(&subject.release())
            && (listed(&entry.isa, &subject.isa) || listed(&entry.isa, &subject.level))
            && listed(&entry.precision, &subject.precision)
            && entry.compiler.as_ref().is_none_or(|compiler| subject.compiler.contains(compiler))
            && (!entry.sanitizer || subject.checks_undefined_behaviour)
            && entry.device.as_ref().is_none_or(|device| subject.device.description.contains(device))
    }

    /// A modelled defect must also pass under its concession, which is the caller's to check.
    pub(crate) fn describes(&self, case: &Case, judgement: &Judgement) -> bool {
        self.selects(case)
            && self.entry.verdicts.contains(&judgement.verdict)
            && self.entry.message.as_ref().is_none_or(|part| judgement.message.contains(part))
    }

    fn selects(&self, case: &Case) -> bool {
        // A graph's nodes are each held against the defects on their own.
        (self.entry.every_op && case.op.name != crate::graphs::NAME)
            || self.ops.iter().any(|(op, conditions)| {
                std::ptr::eq(case.op, *op) && conditions.iter().all(|condition| condition.holds(case))
            })
    }

    fn new(backend: &str, entry: Entry) -> Result<Self, String> {
        let witness = entry.witness.parse::<Case>().map_err(|error| error.to_string())?;
        let mut ops = Vec::new();
        for op in [Ok(witness.op)].into_iter().chain(entry.also.iter().map(|name| crate::ops::named(name))) {
            let op = op?;
            ops.push((
                op,
                entry.when.iter().map(|text| Condition::parse(op, text)).collect::<Result<_, _>>()?,
            ));
        }
        if entry.when.is_empty() && entry.modelled.is_none() && entry.message.is_none() {
            return Err("it would excuse the whole op: give `when`, `message` or `modelled`".to_owned());
        }
        if entry.every_op && (entry.modelled.is_none() || !entry.when.is_empty()) {
            return Err("`every_op` needs `modelled`, and takes no `when`".to_owned());
        }
        let expectation = Self { entry, backend: backend.to_owned(), ops, witness };
        if expectation.selects(&expectation.witness) {
            Ok(expectation)
        } else {
            Err("its witness does not meet `when`".to_owned())
        }
    }
}

#[derive(Default)]
pub struct Expectations(Vec<Expectation>);

impl Expectations {
    pub fn built_in() -> Self {
        let mut all = Self::default();
        for file in crate::EXPECTATIONS.get_dir("defects").into_iter().flat_map(|folder| folder.files()) {
            let text = file.contents_utf8().expect("the built-in expectations are UTF-8");
            all.add(&file.path().display().to_string(), text).unwrap_or_else(|error| panic!("{error}"));
        }
        all
    }

    /// Reads one more file. `origin` is its name in messages.
    pub fn add(&mut self, origin: &str, text: &str) -> Result<(), yaml::Error> {
        let file: File = yaml::parse(origin, text)?;
        if file.format != FORMAT {
            return Err(yaml::error_at(
                origin,
                text,
                &["format"],
                &format!("this program reads format {FORMAT}"),
            ));
        }
        for entry in file.defects {
            let id = entry.id.clone();
            let is_repeat = self.0.iter().any(|other| other.id() == id);
            let expectation = if is_repeat {
                Err("the id is taken".to_owned())
            } else {
                Expectation::new(&file.backend, entry)
            };
            self.0.push(expectation.map_err(|cause| {
                yaml::error_at(origin, text, &["defects"], &format!("in `{id}`: {cause}"))
            })?);
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Expectation> {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rest: &str) -> Result<Expectations, String> {
        let text = format!(
            "format: 1\nbackend: cpu\ndefects:\n- {{id: x, versions: '<1', verdicts: [wrong], reason: r, witness: 'CLAMP(type=f16)', {rest}}}"
        );
        let mut all = Expectations::default();
        all.add("x.yaml", &text).map(|()| all).map_err(|error| error.to_string())
    }

    #[test]
    fn covers_only_its_op_keys_and_verdict() {
        let all = read("when: ['type = f16']").unwrap();
        let covers =
            |case: &str, verdict| all.0[0].describes(&case.parse().unwrap(), &Judgement::new(verdict, ""));
        assert!(covers("CLAMP(type=f16,threads=3)", Verdict::Wrong));
        assert!(!covers("CLAMP(type=f32)", Verdict::Wrong));
        assert!(!covers("CLAMP(type=f16)", Verdict::Crash));
        assert!(!covers("SCALE(type=f16)", Verdict::Wrong));
    }

    #[test]
    fn covers_a_further_op_only_under_the_same_conditions() {
        let all = read("when: ['type = f16'], also: [SCALE]").unwrap();
        let wrong = Judgement::new(Verdict::Wrong, "");
        let covered = ["SCALE(type=f16)", "SCALE(type=f32)", "SQR(type=f16)"]
            .map(|case| all.0[0].describes(&case.parse().unwrap(), &wrong));
        assert_eq!(covered, [true, false, false]);
        assert!(read("when: ['max > 0'], also: [SCALE]").err().unwrap().contains("`max`"));
        assert!(read("when: ['max > 0'], also: [SCALF]").err().unwrap().contains("did you mean `SCALE`"));
    }

    #[test]
    fn refuses_one_that_is_not_narrow_or_has_no_witness() {
        assert!(read("").err().unwrap().contains("it would excuse the whole op"));
        assert!(read("every_op: true, message: m").err().unwrap().contains("`every_op` needs `modelled`"));
        assert!(read("when: ['type = f32']").err().unwrap().contains("its witness does not meet `when`"));
    }
}
