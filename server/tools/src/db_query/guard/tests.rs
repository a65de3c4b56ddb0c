use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::*;

const ENGINES: [Engine; 3] = [Engine::Postgres, Engine::Mysql, Engine::Sqlite];

/// `@` stands for an expression.
const PLACES: [&str; 10] = [
    "SELECT @",
    "SELECT a FROM t WHERE b = @ LIMIT 1",
    "SELECT a FROM t ORDER BY @",
    "SELECT (SELECT max(@) FROM u) FROM t",
    "WITH w AS (SELECT @ AS a) SELECT a FROM w",
    "SELECT 1 UNION ALL SELECT @",
    "SELECT CASE WHEN a THEN @ END FROM t",
    "SELECT sum(a) OVER (PARTITION BY @) FROM t",
    "SELECT a FROM t JOIN u ON u.a = @",
    "EXPLAIN SELECT @",
];

fn config() -> Config {
    Config { cases: 600, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

fn pieces(of: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(of), 0..most).prop_map(|pieces| pieces.concat())
}

/// All that opens, closes or escapes something in some dialect, and words that are refused outside a string.
fn hostile_text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "'",
        "\"",
        "`",
        "\\",
        ";",
        "--",
        "/*",
        "*/",
        "/*!",
        "#",
        "$$",
        "$a$",
        "$1",
        "?",
        "\n",
        "\r",
        " ",
        "[",
        "]",
        "e",
        "я",
        "1",
        ",",
        " INTO ",
        "DELETE FROM t",
        "load_file(",
        "pg_read_file(",
        ")",
    ];
    pieces(PIECES, 12)
}

fn gap() -> impl Strategy<Value = String> {
    pieces(&[" ", "\n", "\t", "\r\n", "/**/", "/* ' */", "-- \" ;\n"], 4)
}

fn literal(text: &str, engine: Engine) -> String {
    let text = if engine == Engine::Mysql { text.replace('\\', "\\\\") } else { text.into() };
    format!("'{}'", text.replace('\'', "''"))
}

fn is_refused_as_a_write(sql: &str, engine: Engine) -> bool {
    matches!(read(sql, Vec::new(), engine, ""), Err(ToolError::Forbidden { code: "not_read_only", .. }))
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_text_in_a_string_passes_and_reaches_the_server_unchanged(
        engine in select(&ENGINES[..]), place in select(&PLACES[..]), text in hostile_text(), gap in gap(),
    ) {
        let literal = literal(&text, engine);
        let query = read(&place.replace('@', &format!("{gap}{literal}{gap}")), Vec::new(), engine, "").unwrap();
        prop_assert!(query.text.contains(&literal));
        prop_assert!(!query.text.replacen(&literal, "", 1).contains(['\'', '"', ';', '/']), "a comment is left");
    }

    #[test]
    fn a_forbidden_function_is_refused_wherever_and_however_it_is_written(
        engine in select(&ENGINES[..]), place in select(&PLACES[..]), text in hostile_text(), gap in gap(),
        capitals: u16, is_quoted: bool, is_qualified: bool,
    ) {
        let (name, quote) = match engine {
            Engine::Postgres => ("pg_read_file", "\""),
            Engine::Mysql => ("load_file", "`"),
            Engine::Sqlite => ("load_extension", "\""),
        };
        let name: String = (name.chars().enumerate())
            .map(|(at, letter)| if capitals >> at & 1 == 1 { letter.to_ascii_uppercase() } else { letter })
            .collect();
        let (quote, literal) = (if is_quoted { quote } else { "" }, literal(&text, engine));
        let schema = if is_qualified { format!("s{gap}.{gap}") } else { String::new() };
        let call = format!("coalesce({literal},{gap}{schema}{quote}{name}{quote}{gap}({literal}))");
        prop_assert!(is_refused_as_a_write(&place.replace('@', &call), engine));
    }

    #[test]
    fn a_second_statement_is_refused_whatever_comes_before_it(
        engine in select(&ENGINES[..]), place in select(&PLACES[..]), text in hostile_text(), gap in gap(),
    ) {
        let first = place.replace('@', &literal(&text, engine));
        let sql = format!("{first}{gap};{gap}DELETE FROM t");
        prop_assert!(is_refused_as_a_write(&sql, engine));
    }

    /// Taking the comments out must not make a new comment, string or statement of what is left.
    #[test]
    fn what_the_server_gets_is_the_very_code_that_was_checked(
        engine in select(&ENGINES[..]), text in hostile_text(),
    ) {
        let code = |tokens: &[Token]| -> Vec<String> {
            let kept = tokens.iter().filter(|token| !token.is_blank() && token.class != Class::Placeholder);
            kept.map(|token| token.text.into()).collect()
        };
        let sql = format!("SELECT {text}");
        let _ = read(&sql, Vec::new(), engine, "");
        if let Ok(tokens) = lexer::split(&sql, engine)
            && let Ok((sent, _)) = for_server(&tokens, Vec::new(), engine)
        {
            let again = lexer::split(&sent, engine).unwrap();
            prop_assert!(again.iter().all(|token| token.class != Class::Comment));
            prop_assert_eq!(code(&again), code(&tokens));
        }
    }
}
