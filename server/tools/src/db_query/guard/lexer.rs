//! Splits SQL where the server will, and refuses text that two servers could split differently.
//!
//! sqlparser's tokenizer and the servers disagree in corners (escapes, comments, `1e0into`), and each corner
//! could hide code from the parser. So neither gets the text as typed: the server gets it with no comments,
//! and the parser also with the strings' contents blanked.

use std::sync::LazyLock;

use aihummer_runtime::ToolError;
use regex::Regex;

use super::{Engine, not_read_only};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Space,
    Comment,
    Word,
    QuotedName,
    Text,
    Number,
    Placeholder,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
}

impl Token<'_> {
    /// A keyword or a symbol.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_blank(&self) -> bool {
        matches!(self.class, Class::Space | Class::Comment)
    }

    /// What it names, if anything. PostgreSQL folds a name that is not quoted.
    pub fn name(&self, engine: Engine) -> Option<String> {
        match self.class {
            Class::Word if engine == Engine::Postgres => Some(self.text.to_ascii_lowercase()),
            Class::Word => Some(self.text.into()),
            Class::QuotedName => {
                let (inner, quote) = self.text[1..].split_at(self.text.len() - 2);
                Some(inner.replace(&quote.repeat(2), quote))
            }
            _ => None,
        }
    }
}

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)^(?:0x[0-9a-f]+|0b[01]+|[0-9]+(?:\.[0-9]*)?(?:e[0-9]*)?)$")
        .expect("the pattern is fixed")
});

pub(super) fn split(sql: &str, engine: Engine) -> Result<Vec<Token<'_>>, ToolError> {
    if sql.contains('\0') {
        return Err(ToolError::invalid("sql holds a NUL character."));
    }
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = sql;
    // PostgreSQL carries the escapes of E'…' over to a string that continues it on the next line.
    let mut follows_escapes = false;
    while !rest.is_empty() {
        let has_prefix = engine == Engine::Postgres && tokens.last().is_some_and(|before| before.is("e"));
        let escapes = engine == Engine::Mysql || has_prefix;
        let (class, length) = next(rest, engine, escapes)?;
        let token = Token { class, text: &rest[..length] };
        rest = &rest[length..];
        if class == Class::Text && follows_escapes {
            return Err(ToolError::invalid("A string follows an E'…' string. Join them with ||."));
        }
        if !token.is_blank() {
            follows_escapes = class == Class::Text && has_prefix;
        }
        if engine == Engine::Postgres && token.is("u") && rest.starts_with("&\"") {
            return Err(not_read_only("A name written as U&\"…\" cannot be checked. Write it plainly."));
        }
        tokens.push(token);
    }
    Ok(tokens)
}

/// The class and length of the first token.
fn next(rest: &str, engine: Engine, escapes: bool) -> Result<(Class, usize), ToolError> {
    use Engine::{Mysql, Postgres, Sqlite};
    let bytes = rest.as_bytes();
    let run =
        |from: usize, fits: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|b| fits(b)).count();
    let unclosed = |what: &str| ToolError::invalid(format!("sql has {what} that is never closed."));
    Ok(match (bytes, engine) {
        ([first, ..], _) if first.is_ascii_whitespace() => (Class::Space, run(0, u8::is_ascii_whitespace)),
        ([b'-', b'-', next, ..], Mysql) if !next.is_ascii_whitespace() => {
            return Err(ToolError::invalid("In MySQL, -- starts a comment only before a space. Add one."));
        }
        ([b'-', b'-', ..], Postgres) => (Class::Comment, run(0, |byte| !b"\r\n".contains(byte))),
        ([b'-', b'-', ..], _) | ([b'#', ..], Mysql) => (Class::Comment, run(0, |byte| *byte != b'\n')),
        ([b'/', b'*', b'!', ..] | [b'/', b'*', b'M' | b'm', b'!', ..], Mysql) => {
            return Err(not_read_only("MySQL runs the text of a /*! comment. Write the query without it."));
        }
        ([b'/', b'*', ..], _) => {
            (Class::Comment, block_comment(bytes, engine == Postgres).ok_or_else(|| unclosed("a comment"))?)
        }
        ([b'\'', ..], _) | ([b'"', ..], Mysql) => {
            (Class::Text, quoted(bytes, escapes).ok_or_else(|| unclosed("a string"))?)
        }
        ([b'"', ..], _) | ([b'`', ..], Mysql | Sqlite) => {
            (Class::QuotedName, quoted(bytes, false).ok_or_else(|| unclosed("a quoted name"))?)
        }
        ([b'[', ..], Sqlite) => (Class::QuotedName, rest.find(']').ok_or_else(|| unclosed("a [name"))? + 1),
        ([b'?', ..], Mysql | Sqlite) | ([b'$', b'0'..=b'9', ..], _) => {
            (Class::Placeholder, set_apart(rest, run(1, u8::is_ascii_digit))?)
        }
        ([b'$', ..], Postgres) => {
            let tag_end = run(1, |byte| is_in_word(byte) && *byte != b'$');
            let tag = rest.get(..=tag_end).filter(|tag| tag_end > 0 && tag.ends_with('$'));
            let end = tag.and_then(|tag| Some(rest[tag.len()..].find(tag)? + 2 * tag.len()));
            (Class::Text, end.ok_or_else(|| unclosed("a $-quoted string"))?)
        }
        // SQLite reads on through brackets and quotes after these, as Tcl does.
        ([b'$' | b':' | b'@' | b'#', ..], Sqlite) | ([b'$', ..] | [b':', b'a'..=b'z' | b'_', ..], Mysql) => {
            return Err(ToolError::invalid("Write placeholders as $1, $2 and so on, not by name."));
        }
        ([b'0'..=b'9', ..], _) => {
            let length = run(0, |byte| is_in_word(byte) || *byte == b'.');
            let is_number = NUMBER.is_match(&rest[..length]);
            (Class::Number, if is_number { set_apart(rest, length)? } else { return Err(run_together(rest)) })
        }
        ([first, ..], _) if is_in_word(first) => (Class::Word, run(0, is_in_word)),
        ([first, ..], _) if first.is_ascii_punctuation() && *first != b'\\' => (Class::Symbol, 1),
        _ => {
            let stray = char::from(bytes[0]);
            return Err(ToolError::invalid(format!("sql has the character {stray:?} outside a string.")));
        }
    })
}

/// All three servers take any character beyond ASCII for a letter.
fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Servers, and versions of one, differ on where a number ends if something is stuck to it.
fn set_apart(rest: &str, length: usize) -> Result<usize, ToolError> {
    match rest.as_bytes().get(length) {
        Some(next) if is_in_word(next) || *next == b'\'' => Err(run_together(rest)),
        _ => Ok(length),
    }
}

fn run_together(rest: &str) -> ToolError {
    let place = crate::web::excerpt(rest, 20);
    ToolError::invalid(format!("A number runs into a word at {place:?}. Add a space, or quote the name."))
}

fn quoted(bytes: &[u8], escapes: bool) -> Option<usize> {
    let mut at = 1;
    loop {
        at += match *bytes.get(at)? {
            b'\\' if escapes => 2,
            byte if byte != bytes[0] => 1,
            _ if bytes.get(at + 1) == Some(&bytes[0]) => 2,
            _ => return Some(at + 1),
        };
    }
}

fn block_comment(bytes: &[u8], nests: bool) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match bytes.get(at..at + 2)? {
            b"*/" => (at + 2, depth - 1),
            b"/*" if nests => (at + 2, depth + 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}
