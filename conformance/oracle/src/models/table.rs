//! The file that lists models, and the layers that they are made of.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::yaml::Document;
use ggml_harness_vocabulary::{Result, suggest};
use indexmap::IndexMap;
use serde::Deserialize;

use super::template::Template;

const FORMAT: u32 = 1;

/// The texts that a name may stand for.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a value is a number, a word, or a list of those")]
pub(super) enum Choices {
    Whole(u64),
    Real(f64),
    Word(String),
    Several(Vec<Choices>),
}

impl Choices {
    pub fn texts(&self) -> Vec<String> {
        match self {
            Self::Whole(number) => vec![number.to_string()],
            Self::Real(number) => vec![number.to_string()],
            Self::Word(word) => vec![word.clone()],
            Self::Several(all) => all.iter().flat_map(Self::texts).collect(),
        }
    }
}

pub(super) type Values = BTreeMap<String, Choices>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of models, which starts with `format: 1`")]
struct File {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(default)]
    values: Values,
    #[serde(default)]
    thresholds: Values,
    #[serde(default)]
    layers: BTreeMap<String, Vec<Template>>,
    #[serde(default)]
    models: IndexMap<String, Model>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Model {
    layers: Vec<String>,
    pub values: Values,
    /// Once the file is read, those of its layers too.
    pub cases: Vec<Template>,
    pub whole: Vec<Template>,
    pub large: Vec<Template>,
    /// The file's values, and those of the files before it.
    #[serde(skip)]
    pub shared: Values,
}

#[derive(Clone, Default)]
pub struct Models {
    values: Values,
    pub(super) thresholds: Values,
    layers: BTreeMap<String, Vec<Template>>,
    pub(super) models: IndexMap<String, Model>,
}

impl Models {
    pub fn built_in() -> Self {
        let mut models = Self::default();
        let document = Document { origin: "models.yaml", text: include_str!("../../models.yaml") };
        models.read(document).unwrap_or_else(|error| panic!("{error}"));
        models
    }

    /// Adds a user's file. What it names takes the place of what had that name.
    pub fn add(&mut self, origin: &str, text: &str) -> Result<()> {
        let document = Document { origin, text };
        let (models, thresholds) = self.read(document)?;
        for name in models {
            self.check(&name).map_err(|cause| document.error(&["models", &name], cause))?;
        }
        for name in thresholds {
            self.check_threshold(&name).map_err(|cause| document.error(&["thresholds", &name], cause))?;
        }
        Ok(())
    }

    /// Gives the names of the file's models, and those of its thresholds.
    fn read(&mut self, document: Document) -> Result<(Vec<String>, Vec<String>)> {
        let file: File = document.parse("format", FORMAT)?;
        self.values.extend(file.values);
        let names = (file.models.keys().cloned().collect(), file.thresholds.keys().cloned().collect());
        self.thresholds.extend(file.thresholds);
        self.layers.extend(file.layers);
        for (name, mut model) in file.models {
            let mut cases = Vec::new();
            for layer in &model.layers {
                let hint = || suggest::hint(layer, self.layers.keys().map(String::as_str));
                let unknown = || {
                    document.error(
                        &["models", &name, "layers", layer],
                        format!("there is no layer `{layer}`{}", hint()),
                    )
                };
                cases.extend_from_slice(self.layers.get(layer).ok_or_else(unknown)?);
            }
            model.cases.splice(..0, cases);
            self.models.insert(name, Model { shared: self.values.clone(), ..model });
        }
        Ok(names)
    }
}
