//! What the public headers declare, and how two versions of them differ. Layout, comments, the names
//! of parameters and the use of a typedef are no difference.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ggml_harness_reports::compare::{ApiChange, ApiKind, Change, Difference};
use ggml_harness_vocabulary::{During, Failure, Result};
use regex::regex;

/// Words that end a parameter and are not its name.
const TYPE_WORDS: [&str; 8] = ["void", "char", "short", "int", "long", "float", "double", "const"];

#[derive(Default)]
pub struct Api {
    /// A signature's or a constant's one text, a struct's fields, or an enum's `name = value`.
    items: BTreeMap<(ApiKind, String), Vec<String>>,
    deprecated: BTreeSet<String>,
    aliases: BTreeMap<String, Vec<String>>,
}

impl Api {
    pub fn read(root: &Path) -> Result<Self> {
        let mut text = String::new();
        for found in walkdir::WalkDir::new(root.join("include")).follow_links(true).sort_by_file_name() {
            let path = found.map_err(Failure::machine)?.into_path();
            if path.extension().is_some_and(|extension| extension == "h") {
                let bytes = std::fs::read(&path).during(|| format!("cannot read {}", path.display()))?;
                text += &format!("{}\n", String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'));
            }
        }
        Self::parse(&text)
    }

    fn parse(source: &str) -> Result<Self> {
        let mut api = Self::default();
        let text = regex!(r#"(?s)//[^\n]*|/\*.*?\*/|\\\r?\n|"[^"\n]*""#).replace_all(source, " ");
        for found in regex!(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+([(0-9-].*)").captures_iter(&text) {
            let value = found[2].split_whitespace().collect();
            api.items.insert((ApiKind::Constant, found[1].to_owned()), vec![value]);
        }
        let text = regex!(r"(?m)^[ \t]*#.*").replace_all(&text, "");
        let words: Vec<&str> = regex!(r"\w+|\S").find_iter(&text).map(|word| word.as_str()).collect();

        for at in 0..words.len() {
            if let ["typedef", "struct", name, pointer @ "*", alias, ";", ..] = words[at..] {
                api.aliases.insert(alias.to_owned(), vec![name.to_owned(), pointer.to_owned()]);
            }
        }
        for at in 0..words.len() {
            match words[at..] {
                ["GGML_API" | "GGML_BACKEND_API", ..] => api.add_function(&words[..at], &words[at + 1..]),
                ["typedef", ..] => api.add_callback(&words[at + 1..]),
                ["struct", name, "{", ..] => {
                    let fields =
                        split(enclosed(&words[at + 2..]), ";").map(|field| api.spell(field)).collect();
                    api.items.insert((ApiKind::Struct, name.to_owned()), fields);
                }
                ["enum", name, "{", ..] => api.add_enum(name, enclosed(&words[at + 2..])),
                _ => {}
            }
        }
        Ok(api)
    }

    fn add_function(&mut self, before: &[&str], words: &[&str]) {
        // Skips macros such as GGML_ATTRIBUTE_FORMAT(3, 4).
        let statement = split(words, ";").next().unwrap_or_default();
        let is_call = |at: &usize| statement[*at] == "(" && !statement[at - 1].starts_with("GGML_");
        let Some(open) = (1..statement.len()).find(is_call) else { return };
        let name = statement[open - 1].to_owned();
        if before.ends_with(&["GGML_DEPRECATED", "("]) {
            self.deprecated.insert(name.clone());
        }
        let signature = self.signature(&statement[..open - 1], &statement[open..]);
        self.items.insert((ApiKind::Function, name), vec![signature]);
    }

    fn add_callback(&mut self, words: &[&str]) {
        let open = words.iter().position(|word| ["(", ";", "{"].contains(word)).unwrap_or(0);
        if let ["(", "*", name, ")", "(", ..] = words[open..] {
            let signature = self.signature(&words[..open], &words[open + 4..]);
            self.items.insert((ApiKind::Callback, name.to_owned()), vec![signature]);
        }
    }

    fn add_enum(&mut self, name: &str, body: &[&str]) {
        let (mut from, mut steps, mut values) = (String::new(), 0, Vec::new());
        for item in split(body, ",") {
            if let [_, "=", value @ ..] = item {
                let value = value.concat();
                (from, steps) = value.parse().map_or((format!("{value}+"), 0), |n: i64| (String::new(), n));
            }
            values.push(format!("{} = {from}{steps}", item[0]));
            steps += 1;
        }
        self.items.insert((ApiKind::Enum, name.to_owned()), values);
    }

    fn signature(&self, returns: &[&str], from_parenthesis: &[&str]) -> String {
        let without_name = |parameter: &[&str]| {
            let (declared, bounds) =
                parameter.split_at(parameter.iter().position(|word| *word == "[").unwrap_or(parameter.len()));
            let type_words =
                declared.iter().filter(|word| !["const", "struct", "enum"].contains(word)).count();
            let is_name =
                |word: &str| type_words > 1 && word.starts_with(is_wordy) && !TYPE_WORDS.contains(&word);
            match declared.split_last() {
                Some((last, rest)) if is_name(last) => self.spell(&[rest, bounds].concat()),
                _ => self.spell(parameter),
            }
        };
        let parameters: Vec<_> = split(enclosed(from_parenthesis), ",").map(without_name).collect();
        format!("{} ({})", self.spell(returns), parameters.join(", "))
    }

    /// A declaration in one form, however it was written.
    fn spell(&self, words: &[&str]) -> String {
        let mut text = String::new();
        let is_noise =
            |word: &str| ["struct", "enum", "GGML_RESTRICT", "GGML_CALL", "GGML_NORETURN"].contains(&word);
        for word in words.iter().filter(|word| !is_noise(word)) {
            let alias = self.aliases.get(*word);
            for word in alias.map_or(vec![*word], |words| words.iter().map(String::as_str).collect()) {
                let is_apart = word.starts_with(is_wordy) && text.ends_with(|c| is_wordy(c) || c == '*');
                text += if is_apart { " " } else { "" };
                text += word;
            }
        }
        text
    }

    /// The steps from this API to `update`.
    pub fn changes(&self, update: &Self) -> Vec<ApiChange> {
        let mut changes = Vec::new();
        let mut add = |kind, name: &str, change, detail| {
            changes.push(ApiChange { name: name.to_owned(), kind, change, detail })
        };
        for key @ (kind, name) in self.items.keys().chain(update.items.keys()).collect::<BTreeSet<_>>() {
            match (self.items.get(key), update.items.get(key)) {
                (Some(old), Some(new)) if old != new && *kind == ApiKind::Enum => {
                    let [old, new] = [old, new].map(|values| {
                        values.iter().filter_map(|it| it.split_once(" = ")).collect::<BTreeMap<_, _>>()
                    });
                    for (ours, theirs, change) in [(&old, &new, Change::Removed), (&new, &old, Change::Added)]
                    {
                        for name in ours.keys().filter(|name| !theirs.contains_key(*name)) {
                            add(ApiKind::Constant, name, change, String::new());
                        }
                    }
                    let is_moved = |(name, value): &(&&str, &&str)| {
                        !name.ends_with("_COUNT") && new.get(*name).is_some_and(|now| now != *value)
                    };
                    let moved: Vec<_> = old.iter().filter(is_moved).collect();
                    if let Some((first, value)) = moved.first() {
                        let detail =
                            format!("{} renumbered, as {first}: {value} -> {}", moved.len(), new[*first]);
                        add(*kind, name, Change::Changed, detail);
                    }
                }
                (Some(old), Some(new)) if old != new => add(*kind, name, Change::Changed, describe(old, new)),
                (Some(_), Some(_)) if update.deprecated.contains(name) && !self.deprecated.contains(name) => {
                    add(*kind, name, Change::Deprecated, String::new());
                }
                (Some(_), None) => add(*kind, name, Change::Removed, String::new()),
                (None, _) => add(*kind, name, Change::Added, String::new()),
                _ => {}
            }
        }
        changes
    }
}

fn describe(old: &[String], new: &[String]) -> String {
    let Difference { gained, lost } = super::support::names(old, new);
    match (lost.join("; "), gained.join("; ")) {
        (gone, come) if gone == come => "its fields are in another order".to_owned(),
        (gone, come) if gone.is_empty() => format!("gains {come}"),
        (gone, come) if come.is_empty() => format!("loses {gone}"),
        (gone, come) => format!("{gone} -> {come}"),
    }
}

fn is_wordy(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn nesting(word: &str) -> i32 {
    i32::from(["(", "{"].contains(&word)) - i32::from([")", "}"].contains(&word))
}

/// What is inside the bracket that `words` starts with.
fn enclosed<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let mut depth = 0;
    let close = words.iter().position(|word| {
        depth += nesting(word);
        depth == 0
    });
    &words[1..close.unwrap_or(words.len())]
}

/// The parts between those `separator`s that are outside brackets.
fn split<'a>(words: &'a [&'a str], separator: &str) -> impl Iterator<Item = &'a [&'a str]> {
    let mut depth = 0;
    let parts = words.split(move |word| {
        depth += nesting(word);
        depth <= 0 && *word == separator
    });
    parts.filter(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = r#"
        #define GGML_API extern
        #define GGML_MAX_SRC 10 // of one node
        enum ggml_op { GGML_OP_NONE = 0, GGML_OP_ADD1, GGML_OP_SUB, GGML_OP_COUNT, };
        struct ggml_params { size_t size; struct { int a; } inner; };
        typedef void (*ggml_hook)(int level, void * data);
        GGML_API struct ggml_tensor * ggml_same(struct ggml_tensor * a, const int parts[4], unsigned int);
        GGML_DEPRECATED(GGML_API double ggml_gone(enum ggml_type type), // why
            "use ggml_other(); instead");
        GGML_API void ggml_old(void);
        GGML_BACKEND_API void ggml_wider(int n, float * GGML_RESTRICT y);
    "#;

    fn changes(update: &str) -> Vec<String> {
        let changes = Api::parse(BASE).unwrap().changes(&Api::parse(update).unwrap());
        changes
            .iter()
            .map(|it| format!("{:?} {} {}", it.change, it.name, it.detail).trim_end().to_owned())
            .collect()
    }

    #[test]
    fn layout_comments_names_and_typedefs_are_no_change() {
        let respelt = BASE
            .replace("struct ggml_tensor * a,", "ggml_tensor_t\r\n b /* first */ ,")
            .replace("int level", "int severity")
            .replace("GGML_OP_SUB,", "GGML_OP_SUB = 2,");
        assert_eq!(changes(&format!("{respelt} typedef struct ggml_tensor * ggml_tensor_t;")), [""; 0]);
    }

    #[test]
    fn each_kind_of_change_is_found() {
        let update = BASE
            .replace("ggml_gone", "ggml_new")
            .replace("GGML_API void ggml_old(void)", "GGML_DEPRECATED(GGML_API void ggml_old(void), \"no\")")
            .replace("int n,", "int64_t n,")
            .replace("void * data", "const char * text")
            .replace("inner;", "inner; bool * more;")
            .replace("GGML_OP_ADD1,", "")
            .replace("10", "16");
        let expected = [
            "Removed ggml_gone",
            "Added ggml_new",
            "Deprecated ggml_old",
            "Changed ggml_wider void (int, float*) -> void (int64_t, float*)",
            "Changed ggml_hook void (int, void*) -> void (int, const char*)",
            "Changed ggml_params gains bool* more",
            "Removed GGML_OP_ADD1",
            "Changed ggml_op 1 renumbered, as GGML_OP_SUB: 2 -> 1",
            "Changed GGML_MAX_SRC 10 -> 16",
        ];
        assert_eq!(changes(&update), expected);
    }
}
