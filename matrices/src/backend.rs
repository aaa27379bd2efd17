//! ggml's backends: those that ggml-harness knows, and those that a matrix declares.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Cpu,
    Cuda,
    Hip,
    Sycl,
    Vulkan,
    Metal,
    Opencl,
    Rpc,
    /// It is never freed, so that a backend can be copied like the others.
    Declared(&'static DeclaredBackend),
}

/// Any other backend of ggml.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DeclaredBackend {
    /// As in its folder `src/ggml-NAME` and its library.
    pub name: String,
    /// The CMake option that builds it.
    pub switch: String,
    /// What `ggml_backend_reg_name` gives for it.
    pub registry: String,
    /// It needs no accelerator. The default is false.
    #[serde(default)]
    pub on_cpu: bool,
}

const NAMES: [&str; 8] = ["cpu", "cuda", "hip", "sycl", "vulkan", "metal", "opencl", "rpc"];

impl Backend {
    /// Those that need no declaration.
    pub const ALL: [Self; 8] =
        [Self::Cpu, Self::Cuda, Self::Hip, Self::Sycl, Self::Vulkan, Self::Metal, Self::Opencl, Self::Rpc];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|backend| backend.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Declared(declared) => &declared.name,
            _ => NAMES[Self::ALL.iter().position(|&known| known == self).expect("`ALL` has the others")],
        }
    }

    /// Whether its device is the processor itself.
    pub fn is_on_cpu(self) -> bool {
        matches!(self, Self::Cpu | Self::Rpc | Self::Declared(DeclaredBackend { on_cpu: true, .. }))
    }
}

impl DeclaredBackend {
    fn check(&self) -> Result<(), String> {
        let is_word = |text: &str| regex::regex!("^[A-Za-z0-9_-]{1,64}$").is_match(text);
        let Self { name, switch, registry, .. } = self;
        if Backend::named(name).is_some() {
            Err(format!("`{name}` is built in: write `backend: {name}`"))
        } else if !is_word(name) || !is_word(switch) || registry.is_empty() {
            Err("`name` and `switch` must be words of letters, digits, `_` and `-`, and `registry` a name"
                .into())
        } else {
            Ok(())
        }
    }
}

impl Serialize for Backend {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Declared(declared) => declared.serialize(serializer),
            known => serializer.serialize_str(known.name()),
        }
    }
}

impl<'de> Deserialize<'de> for Backend {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrDeclaration)
    }
}

struct NameOrDeclaration;

impl<'de> de::Visitor<'de> for NameOrDeclaration {
    type Value = Backend;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a backend's name, or its `name`, `switch` and `registry`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Backend, E> {
        let advice = "or any other with its name, switch and registry";
        Backend::named(name)
            .ok_or_else(|| E::custom(format!("{}, {advice}", E::unknown_variant(name, &NAMES))))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, keys: A) -> Result<Backend, A::Error> {
        let declared = DeclaredBackend::deserialize(MapAccessDeserializer::new(keys))?;
        declared.check().map_err(de::Error::custom)?;
        Ok(Backend::Declared(Box::leak(Box::new(declared))))
    }
}

impl JsonSchema for Backend {
    fn schema_name() -> Cow<'static, str> {
        "Backend".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"enum": NAMES}, generator.subschema_for::<DeclaredBackend>()]})
    }
}
