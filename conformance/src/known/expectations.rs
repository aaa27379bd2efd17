//! Known defects, each narrow and with a witness.

use ggml_harness_backends::subject::Subject;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::defect::{Criteria, Defect, Imitation};
use ggml_harness_oracle::models::{Builders, ModelCase, Models, Pace};
use ggml_harness_vocabulary::{Failure, Verdict, yaml};
use semver::VersionReq;
use serde::Deserialize;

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

/// An expectation as it is written. docs/conformance.md explains each key.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub id: String,
    pub versions: VersionReq,
    #[serde(default)]
    pub isa: Vec<String>,
    pub device: Option<String>,
    pub compiler: Option<String>,
    #[serde(default)]
    pub sanitizer: bool,
    #[serde(default)]
    pub precision: Vec<String>,
    #[serde(default)]
    pub when: Vec<String>,
    pub verdicts: Vec<Verdict>,
    pub message: Option<String>,
    pub modelled: Option<Imitation>,
    #[serde(default)]
    pub every_op: bool,
    #[serde(default)]
    pub also: Vec<String>,
    pub deadly: Option<Vec<String>>,
    #[serde(default)]
    pub slow: bool,
    pub reason: String,
    #[serde(default)]
    pub code: Vec<String>,
    #[serde(default)]
    pub spares_models: bool,
    pub witness: String,
}

pub struct Expectation {
    pub entry: Entry,
    pub backend: String,
    pub defect: Defect,
}

impl Expectation {
    pub fn id(&self) -> &str {
        &self.entry.id
    }

    pub fn reason(&self) -> &str {
        &self.entry.reason
    }

    /// The built-in variant that shows it, unless it needs a certain level or device.
    pub fn usual_variant(&self) -> &str {
        if self.backend == ANY_BACKEND { "cpu" } else { &self.backend }
    }

    /// The versions and builds that have it, in words.
    pub fn conditions(&self) -> String {
        let versions = match &self.entry.versions {
            versions if *versions == VersionReq::STAR => "all versions".to_owned(),
            versions => format!("versions {versions}"),
        };
        [vec![versions], self.limits()].concat().join("; ")
    }

    /// What a build must have to show it.
    pub fn limits(&self) -> Vec<String> {
        let Entry { isa, device, compiler, precision, sanitizer, .. } = &self.entry;
        let lists = [
            ("level", &isa[..]),
            ("device", device.as_slice()),
            ("compiler", compiler.as_slice()),
            ("precision", &precision[..]),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let lists = lists.map(|(what, names)| format!("{what} {}", names.join(", ")));
        lists.chain(sanitizer.then(|| "with a sanitizer".to_owned())).collect()
    }

    /// The first model with a case that meets `when`. Without conditions, the first that has the witness's op,
    /// types and layouts. Whether it fails there may still depend on its values.
    pub fn model(&self, models: &Models) -> Option<String> {
        self.model_among(models, &models.cases(Pace::FULL, true), &models.builders())
    }

    /// As [`Self::model`], for a caller that asks of many defects.
    pub fn model_among(&self, models: &Models, cases: &[ModelCase], builders: &Builders) -> Option<String> {
        let name = match self.entry.when[..] {
            [] => builders.of(&self.defect.witness),
            _ => cases.iter().find(|it| self.defect.selects(&it.case)).map(|it| models.name(it.model)),
        };
        name.filter(|_| !self.entry.spares_models).map(str::to_owned)
    }

    pub(crate) fn is_about_backend_of(&self, subject: &Subject) -> bool {
        [subject.backend.name(), subject.computing_backend().name(), ANY_BACKEND].contains(&&*self.backend)
    }

    pub(crate) fn applies_to(&self, subject: &Subject) -> bool {
        let (entry, kernels) = (&self.entry, &subject.kernels);
        let listed = |names: &[String], name: &str| names.is_empty() || names.iter().any(|it| it == name);
        self.is_about_backend_of(subject)
            && entry.versions.matches(&subject.source.release())
            && (listed(&entry.isa, kernels.isa.name()) || listed(&entry.isa, kernels.level.name()))
            && listed(&entry.precision, &subject.precision)
            && entry.compiler.as_ref().is_none_or(|compiler| subject.compiler.contains(compiler))
            && (!entry.sanitizer || subject.checks_undefined_behaviour)
            && entry.device.as_ref().is_none_or(|device| subject.device.description.contains(device))
    }

    fn new(position: usize, backend: &str, entry: Entry) -> Result<Self, String> {
        let witness = entry.witness.parse::<Case>().map_err(|error| error.to_string())?;
        let criteria = || Criteria {
            when: entry.when.clone(),
            verdicts: entry.verdicts.clone(),
            message: entry.message.clone(),
            imitation: entry.modelled,
            every_op: entry.every_op,
            also: entry.also.clone(),
            deadly: entry.deadly.clone(),
            is_slow: entry.slow,
        };
        let defect = Defect::new(position, criteria(), witness)?;
        super::breadth::check(&defect.witness, criteria)?;
        Ok(Self { defect, backend: backend.to_owned(), entry })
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
    pub fn add(&mut self, origin: &str, text: &str) -> Result<(), Failure> {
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
                Expectation::new(self.0.len(), &file.backend, entry)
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

impl std::ops::Index<usize> for Expectations {
    type Output = Expectation;

    fn index(&self, position: usize) -> &Expectation {
        &self.0[position]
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
    fn a_model_that_the_reference_lacks_is_an_error() {
        assert!(read("modelled: cancels").is_ok());
        assert!(read("modelled: cancles").err().unwrap().contains("did you mean `cancels`"));
    }

    #[test]
    fn refuses_one_that_is_not_narrow_or_has_no_witness() {
        assert!(read("").err().unwrap().contains("it would excuse the whole op"));
        for broad in ["message: ''", "message: ' e '", "message: outside its bound", "when: ['ne[0] > 0']"] {
            assert!(read(broad).err().unwrap().contains("would excuse"), "{broad}");
        }
        assert!(read("message: ' ', when: ['type = f16']").is_err());
        assert!(read("message: outside its bound, when: ['type = f16']").is_ok());
        assert!(read("every_op: true, message: m").err().unwrap().contains("`every_op` needs `modelled`"));
        assert!(read("when: ['type = f32']").err().unwrap().contains("its witness does not meet `when`"));
    }
}
