//! Reading YAML, with errors that show the place. No other module uses serde_yaml.

mod events;
mod limits;

use std::collections::{HashMap, HashSet};
use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess};

pub use self::limits::read;
use crate::{Failure, Result, suggest};

/// Parses `text`. `origin` is the file's name in messages. A repeated key is an error.
pub fn parse<T: DeserializeOwned>(origin: &str, text: &str) -> Result<T> {
    limits::check(origin, &normalise(text))?;
    parse_within_limits(origin, text)
}

fn parse_within_limits<T: DeserializeOwned>(origin: &str, text: &str) -> Result<T> {
    let text = normalise(text);
    walk(&text, None).and_then(|()| serde_yaml::from_str(&text)).map_err(|error| {
        render(origin, &text, error.location(), &(cause(&error) + &unseen_cause(&text, error.location())))
    })
}

/// Names white space that YAML does not take for a space, since the quoted line does not show it.
fn unseen_cause(text: &str, at: Option<serde_yaml::Location>) -> String {
    // A parser may notice one line late.
    let is_near = |number: usize| at.as_ref().is_some_and(|at| (number..=number + 1).contains(&at.line()));
    let named = |(line, number): (&str, usize)| match line.trim_start_matches(' ').starts_with('\t') {
        true => Some(format!("; line {number} is indented with a tab, and YAML takes only spaces")),
        false => line.contains('\u{a0}').then(|| format!("; line {number} has a no-break space")),
    };
    text.lines().zip(1..).filter(|(_, number)| is_near(*number)).find_map(named).unwrap_or_default()
}

/// An error about text that parsed but makes no sense, shown at `path`: the keys that lead to the
/// place, then optionally the offending value or list item.
pub fn error_at(origin: &str, text: &str, path: &[&str], message: &str) -> Failure {
    let text = normalise(text);
    let location =
        (1..=path.len()).rev().find_map(|depth| walk(&text, Some(&path[..depth])).err()?.location());
    render(origin, &text, location, message)
}

/// A file's name and text, kept so that an error found after parsing can show its place.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub origin: &'a str,
    pub text: &'a str,
}

impl Document<'_> {
    /// Parses a file whose `format` must be `known`. A message calls that number a `noun`.
    pub fn parse<T: DeserializeOwned>(self, noun: &str, known: u32) -> Result<T> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            format: Option<u32>,
        }
        limits::check(self.origin, &normalise(self.text))?;
        // A newer file has keys that are unknown here, and its version is the real cause.
        if parse_within_limits::<HashMap<String, IgnoredAny>>(self.origin, self.text).is_ok()
            && let Versioned { format: Some(found) } = parse_within_limits(self.origin, self.text)?
            && found != known
        {
            let message = format!("this ggml-harness reads {noun} {known}, not {found}");
            return Err(self.error(&["format"], message));
        }
        parse_within_limits(self.origin, self.text)
    }

    pub fn error(self, path: &[&str], message: String) -> Failure {
        error_at(self.origin, self.text, path, &message)
    }
}

fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

fn cause(error: &serde_yaml::Error) -> String {
    let mut message = error.to_string();
    if let Some(at) = error.location() {
        let place = format!(" at line {} column {}", at.line(), at.column());
        message = message.replacen(&place, "", 1);
    }
    // serde words it as: unknown field `word`, expected one of `a`, `b`
    let unknown = ["unknown field `", "unknown variant `"]
        .iter()
        .find_map(|start| message.split_once(start)?.1.split_once("`, expected "));
    let hint = unknown
        .map_or_else(String::new, |(word, names)| suggest::hint(word, names.split('`').skip(1).step_by(2)));
    message.replace("unknown field", "unknown key").replace("unknown variant", "unknown value") + &hint
}

fn render(origin: &str, text: &str, at: Option<serde_yaml::Location>, message: &str) -> Failure {
    let Some(at) = at.filter(|_| !text.trim().is_empty()) else {
        return Failure::Usage(format!("{origin}: {message}"));
    };
    let start = text.floor_char_boundary(at.index());
    let word = text[start..].split([' ', '\n', ':', ',', ']', '}']).next();
    let span = start..start + word.map_or(0, str::len);
    let snippet = Snippet::source(text).path(origin).annotation(AnnotationKind::Primary.span(span));
    // The caller prints `error:`, as it does for every other failure.
    let title = Level::ERROR.no_name().primary_title(message);
    Failure::Usage(Renderer::plain().render(&[Group::with_title(title).element(snippet)]))
}

fn walk(text: &str, wanted: Option<&[&str]>) -> Result<(), serde_yaml::Error> {
    Walk { wanted }.deserialize(serde_yaml::Deserializer::from_str(text))
}

/// Visits every node, and fails at a repeated key or at the end of `wanted`. Failing is the only
/// way to learn a position from serde.
#[derive(Clone, Copy)]
struct Walk<'a> {
    wanted: Option<&'a [&'a str]>,
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, node: D) -> Result<(), D::Error> {
        node.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> de::Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    accept! {
        visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128),
        visit_f64(f64), visit_unit(), visit_none()
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        match self.wanted {
            Some([last]) if *last == value => Err(E::custom("here")),
            _ => Ok(()),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut seen = HashSet::new();
        while let Some(walk) = entries.next_key_seed(Key(self, &mut seen))? {
            entries.next_value_seed(walk)?;
        }
        Ok(())
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        let (IgnoredAny, value) = tagged.variant()?;
        de::VariantAccess::newtype_variant_seed(value, self)
    }
}

/// One key of a mapping, with the keys before it. Gives the walk for the key's value.
struct Key<'a, 'seen>(Walk<'a>, &'seen mut HashSet<String>);

impl<'de, 'a> DeserializeSeed<'de> for Key<'a, '_> {
    type Value = Walk<'a>;

    fn deserialize<D: de::Deserializer<'de>>(self, node: D) -> Result<Walk<'a>, D::Error> {
        node.deserialize_str(self)
    }
}

impl<'a> de::Visitor<'_> for Key<'a, '_> {
    type Value = Walk<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<Walk<'a>, E> {
        if !self.1.insert(key.to_owned()) {
            return Err(E::custom(format!("the key `{key}` appears twice")));
        }
        match self.0.wanted {
            Some([last]) if *last == key => Err(E::custom("here")),
            Some([first, rest @ ..]) if *first == key => Ok(Walk { wanted: Some(rest) }),
            _ => Ok(Walk { wanted: None }),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Entry {
        flags: Vec<String>,
    }

    fn entries(text: &str) -> Result<BTreeMap<String, Entry>> {
        parse("m.yaml", text)
    }

    #[test]
    fn a_bom_and_crlf_change_nothing() {
        let saved = entries("\u{feff}a:\r\n  flags: [x]\r\n").unwrap();
        assert_eq!(saved, entries("a:\n  flags: [x]\n").unwrap());
    }

    #[test]
    fn white_space_that_cannot_be_seen_is_named() {
        let message = |text| entries(text).unwrap_err().to_string();
        assert!(message("a:\n\tflags: [x]\n").contains("line 2 is indented with a tab"));
        assert!(message("a:\u{a0}{}\nb:\n  flags: [x]\n").contains("line 1 has a no-break space"));
        assert!(!message("a:\n  flgas: [x]\n\n#\u{a0}\n").contains("space"));
    }

    #[test]
    fn a_misspelt_key_is_shown_with_the_nearest() {
        insta::assert_snapshot!(entries("# größe\na:\n  flgas: [x]\n").unwrap_err(), @r"
        a: unknown key `flgas`, expected `flags`; did you mean `flags`?
         --> m.yaml:3:3
          |
        3 |   flgas: [x]
          |   ^^^^^
        ");
    }

    #[test]
    fn a_repeated_key_is_shown_where_it_repeats() {
        let error = entries("a: {flags: []}\na: {flags: []}\n").unwrap_err().to_string();
        assert!(error.contains("`a` appears twice"), "{error}");
        assert!(error.contains("m.yaml:2:1"), "{error}");
    }

    #[test]
    fn a_path_finds_a_list_item() {
        let text = "a: {flags: [y]}\nb:\n  flags: [x, y]\n";
        let error = error_at("m.yaml", text, &["b", "flags", "y"], "no").to_string();
        assert!(error.contains("m.yaml:3:14"), "{error}");
    }
}
