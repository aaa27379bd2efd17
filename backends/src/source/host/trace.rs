//! Follows a project's CMake scripts down to ggml, and keeps what they set on the way.
//!
//! CMake itself is not used: configuring a project runs its programs, downloads its dependencies, and
//! may write into its tree.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::syntax::{Argument, commands};
use super::{Host, LISTS, condition};

/// Scripts may include each other in a circle.
const MOST_SCRIPTS: usize = 200;

pub(super) type Variables = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub(super) struct Scope {
    pub variables: Variables,
    /// As `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
}

struct Trace<'a> {
    host: &'a Host,
    cache: Variables,
    scripts_run: usize,
    at_ggml: Option<Scope>,
}

/// One `if`, or a block whose commands are never run here.
struct Block {
    is_running: bool,
    has_run: bool,
}

/// What ggml's CMakeLists.txt starts with when the project in `top` is configured with `cache`. Nothing if
/// that project does not add this ggml.
pub(super) fn trace(host: &Host, top: &Path, cache: Variables) -> Option<Scope> {
    let mut trace = Trace { host, cache, scripts_run: 0, at_ggml: None };
    trace.cache.insert("CMAKE_SOURCE_DIR".into(), top.display().to_string());
    trace.enter(top, Scope::default());
    trace.at_ggml
}

impl Trace<'_> {
    fn enter(&mut self, folder: &Path, mut scope: Scope) {
        if folder != self.host.ggml {
            scope.variables.insert("CMAKE_CURRENT_SOURCE_DIR".into(), folder.display().to_string());
            return self.run(folder, &folder.join(LISTS), &mut scope);
        }
        scope.variables = self.cache.clone().into_iter().chain(scope.variables).collect();
        for name in ["CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS"] {
            let flags = scope.variables.get(name).into_iter().flat_map(|flags| flags.split_whitespace());
            scope.definitions.extend(flags.filter_map(|flag| Some(flag.strip_prefix("-D")?.to_owned())));
        }
        self.at_ggml.get_or_insert(scope);
    }

    fn run(&mut self, folder: &Path, file: &Path, scope: &mut Scope) {
        self.scripts_run += 1;
        let Some(script) = self.host.scripts.get(file).filter(|_| self.scripts_run < MOST_SCRIPTS) else {
            return;
        };
        let mut blocks: Vec<Block> = Vec::new();
        for command in commands(script) {
            let here = file.parent().unwrap_or(folder).display().to_string();
            scope.variables.insert("CMAKE_CURRENT_LIST_DIR".into(), here);
            let arguments: Vec<_> = command.arguments.iter().flat_map(|it| self.expand(it, scope)).collect();
            let words: Vec<&str> = arguments.iter().map(|argument| argument.text.as_str()).collect();
            let holds = || condition::holds(&arguments, &|name| self.value(name, scope));
            match &*command.name {
                "if" => blocks.push(Block { is_running: holds(), has_run: false }),
                name @ ("elseif" | "else") => {
                    if let Some(block) = blocks.last_mut() {
                        block.has_run |= block.is_running;
                        block.is_running = !block.has_run && (name == "else" || holds());
                    }
                }
                "function" | "macro" | "foreach" | "while" => {
                    blocks.push(Block { is_running: false, has_run: true });
                }
                "endif" | "endfunction" | "endmacro" | "endforeach" | "endwhile" => drop(blocks.pop()),
                // This ggml is the one being built, whatever condition the project adds it under.
                "add_subdirectory" => {
                    let inner = plain(&folder.join(words.first().unwrap_or(&"")));
                    if inner != folder && self.host.ggml.starts_with(&inner) {
                        self.enter(&inner, scope.clone());
                    }
                }
                name if blocks.iter().all(|block| block.is_running) => {
                    self.apply(name, &words, folder, scope)
                }
                _ => {}
            }
        }
    }

    fn apply(&mut self, command: &str, words: &[&str], folder: &Path, scope: &mut Scope) {
        let definition = |word: &str| word.trim_start_matches("-D").to_owned();
        match (command, words) {
            ("project", _) => {
                scope.variables.insert("PROJECT_SOURCE_DIR".into(), folder.display().to_string());
            }
            ("option", [name, _, value @ ..]) => self.declare(name, value.first().unwrap_or(&"OFF")),
            ("set", [.., "PARENT_SCOPE"]) => {}
            ("set", [name, rest @ ..]) => match rest.iter().position(|word| *word == "CACHE") {
                Some(at) => {
                    if rest.ends_with(&["FORCE"]) || rest.get(at + 1) == Some(&"INTERNAL") {
                        self.cache.remove(*name);
                        scope.variables.remove(*name);
                    }
                    self.declare(name, &rest[..at].join(";"));
                }
                None => drop(scope.variables.insert((*name).to_owned(), rest.join(";"))),
            },
            ("unset", [name, ..]) => drop(scope.variables.remove(*name)),
            ("string", ["APPEND", name, rest @ ..]) => {
                let longer = self.value(name, scope).unwrap_or_default() + &rest.concat();
                scope.variables.insert((*name).to_owned(), longer);
            }
            ("include", [name, ..]) => {
                let files = [plain(&folder.join(name)), folder.join(format!("cmake/{name}.cmake"))];
                if let Some(file) = files.iter().find(|file| self.host.scripts.contains_key(*file)) {
                    self.run(folder, file, scope);
                }
            }
            ("add_definitions" | "add_compile_definitions" | "add_compile_options", _) => {
                scope.definitions.extend(words.iter().flat_map(|it| it.split_whitespace()).map(definition));
            }
            ("target_compile_definitions", ["ggml" | "ggml-base" | "ggml-cpu", rest @ ..]) => {
                let Some(at_ggml) = &mut self.at_ggml else { return };
                at_ggml.definitions.extend(rest.iter().copied().map(definition));
            }
            _ => {}
        }
    }

    fn declare(&mut self, name: &str, value: &str) {
        self.cache.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    }

    fn value(&self, name: &str, scope: &Scope) -> Option<String> {
        scope.variables.get(name).or(self.cache.get(name)).cloned()
    }

    /// Replaces each `${NAME}`, the innermost first. An unquoted list is then several arguments.
    fn expand(&self, argument: &Argument, scope: &Scope) -> Vec<Argument> {
        let (mut text, mut before) = (argument.text.clone(), argument.text.len());
        while let Some(start) = text[..before].rfind("${") {
            if let Some(length) = text[start..].find('}') {
                let value = self.value(&text[start + 2..start + length], scope).unwrap_or_default();
                // A value that is doubled again and again would fill the memory.
                text.replace_range(start..=start + length, &value[..value.floor_char_boundary(1 << 14)]);
            }
            before = start;
        }
        if argument.is_quoted {
            return vec![Argument { text, is_quoted: true }];
        }
        let items = text.split(';').filter(|item| !item.is_empty());
        items.map(|item| Argument { text: item.to_owned(), is_quoted: false }).collect()
    }
}

/// `path` without `.` and `..`.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}
