//! Splits a CMake script into commands and their arguments.

use regex::regex;

pub(in crate::source) struct Command {
    /// In lower case.
    pub name: String,
    /// Inner parentheses are arguments too, as CMake has them.
    pub arguments: Vec<Argument>,
}

#[derive(Clone)]
pub(in crate::source) struct Argument {
    pub text: String,
    pub is_quoted: bool,
}

/// What CMake would refuse is passed over.
pub(in crate::source) fn commands(script: &str) -> Vec<Command> {
    // A bracket comment, a line comment, a bracket argument, a quoted one, a parenthesis or a plain word.
    let tokens = regex!(
        r##"(?s)#\[=*\[.*?\]=*\]|#[^\n]*|\[=*\[(.*?)\]=*\]|"((?:\\.|[^"\\])*)"|[()]|(?:\\.|[^\s()#"\\])+"##
    );
    let (mut all, mut name, mut arguments, mut depth) = (Vec::new(), "", Vec::new(), 0);
    for token in tokens.captures_iter(script.trim_start_matches('\u{feff}')) {
        let word = token.get_match().as_str();
        let quoted = token.get(1).or(token.get(2)).map(|inner| inner.as_str());
        match (word, depth) {
            _ if word.starts_with('#') => {}
            ("(", 0) => depth = 1,
            (_, 0) => name = word,
            (")", 1) => {
                all.push(Command { name: name.to_lowercase(), arguments: std::mem::take(&mut arguments) });
                depth = 0;
            }
            _ => {
                depth += i32::from(word == "(") - i32::from(word == ")");
                arguments
                    .push(Argument { text: quoted.unwrap_or(word).to_owned(), is_quoted: quoted.is_some() });
            }
        }
    }
    all
}
