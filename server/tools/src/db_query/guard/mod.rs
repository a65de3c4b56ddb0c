//! Lets through only SQL that reads. What it cannot understand, it refuses.

mod lexer;
mod names;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use aihummer_runtime::ToolError;
use serde_json::Value;

use self::lexer::{Class, Token};
pub(super) use self::names::is_forbidden;
use super::{dsn::Engine, mysql, postgres, sqlite};

/// Words and operators, each of which can deepen the syntax tree. Values and commas do not count.
const MAX_TERMS: usize = 5000;
/// The parser's own guard against a stack overflow leaves less room than some of its steps take, and does not
/// cover the freeing of the tree. Stack that is not touched costs nothing.
const STACK_FOR_A_TERM: usize = if cfg!(debug_assertions) { 192 << 10 } else { 48 << 10 };
const STACK_TO_SPARE: usize = 512 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Select,
    Explain,
    /// The columns of one table.
    Columns,
}

/// A query that has passed, as the server is to get it.
#[derive(Clone, Debug, Default)]
pub(super) struct Query {
    pub kind: Kind,
    pub text: String,
    /// On PostgreSQL by number; elsewhere one for each `?`.
    pub params: Vec<Value>,
    /// Names before a bracket, on which PostgreSQL's catalog has the last word.
    pub called: BTreeSet<String>,
    /// Likewise names after a dot, as PostgreSQL reads `x.f` as `f(x)`.
    pub dotted: BTreeSet<String>,
}

/// `allowed` holds the names of the functions that the admin vouches for.
pub(super) fn read(sql: &str, params: Vec<Value>, engine: Engine, allowed: &str) -> Result<Query, ToolError> {
    let mut tokens = lexer::split(sql.trim_start_matches('\u{feff}'), engine)?;
    while tokens.pop_if(|last| last.is_blank() || last.is(";")).is_some() {}
    let code: Vec<Token> = tokens.iter().copied().filter(|token| !token.is_blank()).collect();
    if let Some(listing) = listing(&code, engine) {
        return Ok(listing);
    }
    let allowed: Vec<String> = allowed.split([',', ' ']).map(str::to_lowercase).collect();
    let may_call = |name: &str| {
        names::is_harmless(&name.to_ascii_lowercase(), engine) || allowed.contains(&name.to_lowercase())
    };
    check_outline(&code, engine)?;
    let is_term = |token: &&Token| matches!(token.class, Class::Word | Class::Symbol) && !token.is(",");
    let terms = code.iter().filter(is_term).count();
    if terms > MAX_TERMS {
        return Err(ToolError::invalid(format!("sql can have at most {MAX_TERMS} words and operators.")));
    }
    let mut query = check_names(&code, engine, &may_call)?;
    let stack = STACK_TO_SPARE + terms * STACK_FOR_A_TERM;
    query.kind =
        stacker::maybe_grow(stack, stack, || syntax::check(&outline(&tokens, engine), engine, &may_call))?;
    (query.text, query.params) = for_server(&tokens, params, engine)?;
    Ok(query)
}

pub(super) fn not_read_only(why: impl std::fmt::Display) -> ToolError {
    ToolError::forbidden("not_read_only", format!("db_query only reads. {why}"))
}

pub(super) fn unknown_function(name: &str) -> ToolError {
    not_read_only(format!(
        "The function {name} is not known to be free of side effects. Do without it, or check its spelling. \
         If it only reads, an admin can list it in AIHUMMER_DB_QUERY_FUNCTIONS."
    ))
}

/// `SHOW TABLES` and `DESCRIBE` work alike on every engine.
fn listing(code: &[Token], engine: Engine) -> Option<Query> {
    let (tables, columns) = match engine {
        Engine::Postgres => (postgres::TABLES, postgres::COLUMNS),
        Engine::Mysql => (mysql::TABLES, mysql::COLUMNS),
        Engine::Sqlite => (sqlite::TABLES, sqlite::COLUMNS),
    };
    let name = match code {
        [show, what] if show.is("show") && what.is("tables") => {
            return Some(Query { text: tables.into(), ..Query::default() });
        }
        [show, what, from, name @ ..] if show.is("show") && what.is("columns") && from.is("from") => name,
        [describe, name @ ..] if describe.is("describe") || describe.is("desc") => name,
        _ => return None,
    };
    let params = match name {
        [table] => vec![Value::Null, table.name(engine)?.into()],
        [schema, dot, table] if dot.is(".") => vec![schema.name(engine)?.into(), table.name(engine)?.into()],
        _ => return None,
    };
    Some(Query { kind: Kind::Columns, text: columns.into(), params, ..Query::default() })
}

/// What needs no parser, and so holds even where the parser reads a statement in another way.
fn check_outline(code: &[Token], engine: Engine) -> Result<(), ToolError> {
    const STARTS: [&str; 5] = ["select", "with", "values", "explain", "("];
    let first = code.first().ok_or_else(|| ToolError::invalid("sql is empty."))?;
    if code.iter().any(|token| token.is(";")) {
        return Err(not_read_only("It runs one statement a call."));
    }
    if !STARTS.iter().any(|start| first.is(start)) {
        return Err(not_read_only(format!(
            "It runs SELECT, WITH, VALUES, EXPLAIN, SHOW TABLES and DESCRIBE table, but not {:?}.",
            crate::web::excerpt(first.text, 30)
        )));
    }
    if code.iter().any(|token| token.is("into")) {
        return Err(not_read_only(
            "INTO writes to a table, a file or a variable. To get a file, set save_csv.",
        ));
    }
    if engine == Engine::Mysql && code.iter().any(|token| token.is(":")) {
        return Err(not_read_only("A variable cannot be set with :=. Use a window function or WITH."));
    }
    Ok(())
}

fn check_names(code: &[Token], engine: Engine, may_call: &dyn Fn(&str) -> bool) -> Result<Query, ToolError> {
    let mut query = Query::default();
    for (at, token) in code.iter().enumerate() {
        let Some(name) = token.name(engine) else { continue };
        let lower = name.to_ascii_lowercase();
        let is_before = |symbol| code.get(at + 1).is_some_and(|next| next.is(symbol));
        if names::is_private(&lower, is_before("."), engine) {
            let why = format!("{name} holds the server's credentials or configuration, and is never read.");
            return Err(ToolError::forbidden("protected_table", why));
        }
        let suspects = if is_before("(") {
            &mut query.called
        } else if engine == Engine::Postgres && at > 0 && code[at - 1].is(".") {
            &mut query.dotted
        } else {
            continue;
        };
        if is_forbidden(&lower, engine) {
            return Err(not_read_only(format!(
                "The function {name} is never run: it can change something or reach beyond the tables."
            )));
        }
        if engine == Engine::Postgres && !may_call(&name) {
            // In a one-byte encoding, the server folds other letters too.
            suspects.extend([name.to_lowercase(), name]);
        }
    }
    Ok(query)
}

/// The text for the parser. Every token keeps its line and column, for the sake of error messages.
fn outline(tokens: &[Token], engine: Engine) -> String {
    let mut text = String::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_name = || text.ends_with('.') || tokens.get(at + 1).is_some_and(|next| next.is("("));
        if let Some(known) = syntax::stand_in(token.text, engine).filter(|_| !is_name()) {
            text.push_str(&format!("{known:0$}", token.text.len()));
            continue;
        }
        match token.class {
            Class::Comment => text.extend(blanked(token.text, ' ')),
            Class::Text => {
                text.push('\'');
                text.extend(blanked(&token.text[1..token.text.len() - 1], '_'));
                text.push('\'');
            }
            // A number may stand wherever a placeholder may, in every dialect.
            Class::Placeholder => text.extend(blanked(token.text, '1')),
            _ => text.push_str(token.text),
        }
    }
    text
}

fn blanked(text: &str, filler: char) -> impl Iterator<Item = char> {
    text.chars().map(move |letter| if letter == '\n' { letter } else { filler })
}

/// MySQL knows only `?`, and SQLite would number `$2, $1` in the order of their appearance.
fn for_server(
    tokens: &[Token],
    given: Vec<Value>,
    engine: Engine,
) -> Result<(String, Vec<Value>), ToolError> {
    let placeholders = || tokens.iter().filter(|token| token.class == Class::Placeholder);
    if placeholders().any(|token| token.is("?")) && !placeholders().all(|token| token.is("?")) {
        return Err(ToolError::invalid("sql mixes ? with numbered placeholders. Use $1, $2 and so on."));
    }
    let numbers: Vec<usize> = (placeholders().zip(1..))
        .map(|(token, place)| if token.is("?") { place } else { token.text[1..].parse().unwrap_or(0) })
        .collect();
    let used: BTreeSet<usize> = numbers.iter().copied().collect();
    if !used.iter().copied().eq(1..=given.len()) {
        return Err(ToolError::invalid(format!(
            "sql has {} placeholders and params has {} values. Write $1, $2 and so on with no gap, outside \
             quotes, and give one value for each.",
            used.len(),
            given.len()
        )));
    }
    let mut text = String::new();
    for token in tokens {
        match token.class {
            Class::Comment => text.extend(blanked(token.text, ' ')),
            Class::Placeholder if engine != Engine::Postgres => text.push('?'),
            _ => text.push_str(token.text),
        }
    }
    if engine == Engine::Postgres {
        return Ok((text, given));
    }
    let sizes: Vec<usize> = given.iter().map(|value| value.to_string().len()).collect();
    if numbers.iter().map(|number| sizes[number - 1]).sum::<usize>() > super::session::MAX_ROW_BYTES {
        return Err(ToolError::invalid("params are too large, counted once for each placeholder."));
    }
    Ok((text, numbers.iter().map(|number| given[number - 1].clone()).collect()))
}
