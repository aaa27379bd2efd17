//! The part of GitHub's OpenAPI description that the server routes by and holds requests to.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::Request;

#[derive(Deserialize)]
pub struct Operation {
    pub id: String,
    method: String,
    path: String,
    query: Vec<String>,
    /// The JSON type of each field of the request, where it has only one.
    fields: BTreeMap<String, Option<String>>,
    required: Vec<String>,
    pub status: u16,
    /// The fields that a reply, or each item of one, always has.
    reply: Vec<String>,
}

static OPERATIONS: LazyLock<Vec<Operation>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../fixtures/github-api.json")).unwrap());

/// The operation, and the value of the last parameter in its path.
pub fn route(method: &str, path: &str) -> Option<(&'static Operation, String)> {
    OPERATIONS.iter().filter(|operation| operation.method == method).find_map(|operation| {
        let parts: Vec<_> = operation.path.split('/').collect();
        // A reference has slashes of its own.
        let most = if operation.path.ends_with("{ref}") { parts.len() } else { usize::MAX };
        let given: Vec<_> = path.splitn(most, '/').collect();
        let pairs = || parts.iter().zip(&given);
        let fits = parts.len() == given.len() && pairs().all(|(a, b)| a == b || a.starts_with('{'));
        let (_, last) = pairs().rfind(|(part, _)| part.starts_with('{'))?;
        fits.then(|| (operation, (*last).to_owned()))
    })
}

impl Operation {
    pub fn objection(&self, request: &Request) -> Option<String> {
        let fields = request.json.as_object().into_iter().flatten();
        let mut wrong = fields.filter(|(name, value)| match self.fields.get(*name).map(Option::as_deref) {
            None => true,
            Some(Some("string")) => !value.is_string(),
            Some(Some("boolean")) => !value.is_boolean(),
            Some(Some("array")) => !value.is_array(),
            Some(_) => false,
        });
        let unknown = request.query.keys().find(|name| !self.query.contains(name));
        let missing = self.required.iter().find(|name| request.json.get(name).is_none());
        let name = wrong.next().map(|(name, _)| name).or(unknown).or(missing)?;
        Some(format!("{} is wrong about `{name}`", self.id))
    }

    /// Adds the fields that the server has no use for.
    pub fn complete(&self, reply: &mut Value) {
        match reply {
            Value::Array(items) => items.iter_mut().for_each(|item| self.complete(item)),
            Value::Object(fields) => {
                self.reply.iter().for_each(|name| _ = fields.entry(name).or_insert(Value::Null))
            }
            _ => {}
        }
    }
}
