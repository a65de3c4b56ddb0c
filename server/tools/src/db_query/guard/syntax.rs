//! The parser's verdict: one query, with no other statement and no lock anywhere inside it.

use std::ops::ControlFlow;

use aihummer_runtime::ToolError;
use sqlparser::{
    ast::{Expr, ObjectName, Query, Statement, Visit, Visitor},
    dialect::{Dialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect},
    parser::{Parser, ParserError},
};

use super::{Engine, Kind, not_read_only, unknown_function};
use crate::web::excerpt;

pub(super) fn check(sql: &str, engine: Engine, may_call: &dyn Fn(&str) -> bool) -> Result<Kind, ToolError> {
    let dialect: &dyn Dialect = match engine {
        Engine::Postgres => &PostgreSqlDialect {},
        Engine::Mysql => &MySqlDialect {},
        Engine::Sqlite => &SQLiteDialect {},
    };
    let statement = parse(sql, dialect).map_err(|error| {
        let cause = match error {
            ParserError::RecursionLimitExceeded => "it is nested too deeply".into(),
            ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => excerpt(&cause, 300),
        };
        let hint = if engine == Engine::Postgres && sql.contains('?') {
            " Placeholders are $1, $2 and so on."
        } else {
            ""
        };
        ToolError::invalid(format!(
            "sql was not understood as {engine}, and so not run: {cause}. Mend it, or say it in plainer SQL.{hint}"
        ))
    })?;
    let mut reader = Reader { may_call: (engine == Engine::Mysql).then_some(may_call) };
    match (statement.visit(&mut reader), &statement) {
        (ControlFlow::Break(refusal), _) => Err(refusal),
        (_, Statement::Explain { .. }) => Ok(Kind::Explain),
        _ => Ok(Kind::Select),
    }
}

/// For a reserved word that the parser does not know, one that it does know and that plays the same part.
pub(super) fn stand_in(word: &str, engine: Engine) -> Option<&'static str> {
    const SPANS: [&str; 7] =
        ["year_month", "day_hour", "day_minute", "day_second", "hour_minute", "hour_second", "minute_second"];
    let is = |known: &str| word.eq_ignore_ascii_case(known);
    match engine {
        Engine::Mysql if is("mod") => Some("%"),
        Engine::Mysql if SPANS.into_iter().any(is) => Some("day"),
        Engine::Postgres if is("symmetric") => Some(""),
        _ => None,
    }
}

/// `parse_statements` would stop at an `END` and leave the rest unread.
fn parse(sql: &str, dialect: &dyn Dialect) -> Result<Statement, ParserError> {
    let mut parser = Parser::new(dialect).try_with_sql(sql)?;
    let statement = parser.parse_statement()?;
    parser.expect_token(&sqlparser::tokenizer::Token::EOF)?;
    Ok(statement)
}

struct Reader<'a> {
    /// Only for MySQL, whose catalog does not say what a function does.
    may_call: Option<&'a dyn Fn(&str) -> bool>,
}

impl Reader<'_> {
    fn judge_call(&self, name: &ObjectName) -> ControlFlow<ToolError> {
        let Some(may_call) = self.may_call else { return ControlFlow::Continue(()) };
        // `shop.sum` is a stored function, whatever `sum` is.
        let parts = name.0.iter().map(|part| part.as_ident().map_or("?", |ident| ident.value.as_str()));
        let name = parts.collect::<Vec<_>>().join(".");
        if may_call(&name) { ControlFlow::Continue(()) } else { ControlFlow::Break(unknown_function(&name)) }
    }
}

impl Visitor for Reader<'_> {
    type Break = ToolError;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<ToolError> {
        match statement {
            Statement::Query(_) | Statement::Explain { .. } => ControlFlow::Continue(()),
            _ => {
                ControlFlow::Break(not_read_only("WITH and EXPLAIN may hold nothing but SELECT and VALUES."))
            }
        }
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<ToolError> {
        match query.locks.is_empty() {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(not_read_only("FOR UPDATE and FOR SHARE lock rows. Leave them out.")),
        }
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<ToolError> {
        match expression {
            Expr::Function(function) => self.judge_call(&function.name),
            _ => ControlFlow::Continue(()),
        }
    }
}
