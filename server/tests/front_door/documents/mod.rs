//! `doc_generate`. Workbooks are read back with calamine, which shares no code with their writer.

use std::io::{Cursor, Read};

use calamine::{Data, Reader, Xlsx};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    files::download,
    harness::{Agent, Gateway, Person, Reply, assert_contains},
};

async fn start() -> (Gateway, Agent) {
    let gateway = Gateway::start().await;
    let agent = gateway.agent("clerk").await;
    (gateway, agent)
}

/// The file, and the result's note.
async fn generate(agent: &Agent, arguments: Value) -> (Vec<u8>, String) {
    let result = agent.call("doc_generate", arguments).await.result().clone();
    (download(&result["file"]).await, result["note"].as_str().unwrap_or_default().into())
}

/// Each cell as its kind and value.
fn cells(workbook: &[u8], sheet: &str) -> Vec<Vec<String>> {
    let mut workbook = Xlsx::new(Cursor::new(workbook)).unwrap();
    assert!(workbook.worksheet_formula(sheet).unwrap().is_empty());
    let show = |cell: &Data| match cell {
        Data::String(text) => format!("text {text}"),
        Data::Float(number) => format!("number {number}"),
        Data::DateTime(moment) => format!("date {:?}", moment.to_ymd_hms_milli()),
        other => format!("{other:?}"),
    };
    workbook.worksheet_range(sheet).unwrap().rows().map(|row| row.iter().map(show).collect()).collect()
}

#[tokio::test]
async fn every_value_keeps_its_kind_in_a_workbook() {
    let (_gateway, agent) = start().await;
    let cases = [
        ("auto", json!("=1+1"), "text =1+1"),
        ("auto", json!("{=SUM(A1)}"), "text {=SUM(A1)}"),
        ("auto", json!("007"), "text 007"),
        ("auto", json!("-5"), "text -5"),
        ("auto", json!(-5), "number -5"),
        ("auto", json!(0.1), "number 0.1"),
        ("auto", json!(999_999_999_999_999_i64), "number 999999999999999"),
        ("auto", json!(1_234_567_890_123_456_i64), "text 1234567890123456"),
        ("auto", json!(u64::MAX), "text 18446744073709551615"),
        ("auto", json!(true), "Bool(true)"),
        ("auto", json!(null), "Empty"),
        ("auto", json!({"a": [1]}), r#"text {"a":[1]}"#),
        ("auto", json!(" Ёж <&>\r\n\u{1}_x0041_ "), "text  Ёж <&>\r\n\u{1}_x0041_ "),
        ("auto", json!("2024-02-29"), "date (2024, 2, 29, 0, 0, 0, 0)"),
        ("auto", json!("2024-01-31 09:30"), "date (2024, 1, 31, 9, 30, 0, 0)"),
        ("auto", json!("2024-01-31T23:59:59.25"), "date (2024, 1, 31, 23, 59, 59, 250)"),
        ("auto", json!("1900-03-01"), "date (1900, 3, 1, 0, 0, 0, 0)"),
        ("auto", json!("1899-12-31"), "text 1899-12-31"),
        ("auto", json!("2023-02-29"), "text 2023-02-29"),
        ("auto", json!("2024-01-31-0042"), "text 2024-01-31-0042"),
        ("auto", json!("2024-01-31T01:30:00+03:00"), "text 2024-01-31T01:30:00+03:00"),
        ("date", json!("2024-01-31T01:30:00+03:00"), "date (2024, 1, 30, 22, 30, 0, 0)"),
        ("text", json!("2024-01-31"), "text 2024-01-31"),
        ("text", json!(42), "text 42"),
        ("number", json!(" -1234.50"), "number -1234.5"),
        ("number", json!("2.50000000000000000001"), "number 2.5"),
        ("number", json!("12345678901234567.89"), "text 12345678901234567.89"),
        ("number", json!(1e21), "number 1000000000000000000000"),
    ];
    let columns: Vec<String> = (0..cases.len()).map(|index| format!("={index}")).collect();
    let (types, row): (Vec<&str>, Vec<&Value>) = cases.iter().map(|(kind, value, _)| (*kind, value)).unzip();
    let (workbook, note) =
        generate(&agent, json!({"format": "xlsx", "columns": columns, "types": types, "rows": [row]})).await;
    let read = cells(&workbook, "Sheet1");
    assert_eq!(read[0][0], "text =0");
    assert_eq!(read[1], cases.map(|(.., expected)| expected));
    for part in ["15 digits: 3.", "March 1900: 1.", "time zones: 1."] {
        assert_contains(&note, part);
    }
}

#[tokio::test]
async fn a_workbook_has_several_sheets_with_a_frozen_header_and_fitted_columns() {
    let (gateway, agent) = start().await;
    let sheets = json!([
        {"name": "Продажи", "rows": [{"n": 1, "город": "Петропавловск-Камчатский"}, {"итог": "я".repeat(500), "n": 2}]},
        {"name": null, "columns": ["a", "a"], "rows": []},
    ]);
    let result = agent
        .mcp_call("doc_generate", json!({"format": "XLSX", "name": "итоги.xlsx", "sheets": sheets}))
        .await;
    let result = &result["structuredContent"];
    assert_eq!(
        (&result["file"]["name"], &result["rows"], &result["note"]),
        (&json!("итоги.xlsx"), &json!(2), &Value::Null)
    );
    let workbook = download(&result["file"]).await;
    let sales = cells(&workbook, "Продажи");
    assert_eq!(
        sales[..2],
        [["text n", "text город", "text итог"], ["number 1", "text Петропавловск-Камчатский", "Empty"]]
    );
    assert_eq!(sales[2][..2], ["number 2", "Empty"]);
    assert_eq!(cells(&workbook, "Sheet2"), [["text a", "text a"]]);

    let mut xml = String::new();
    let mut archive = zip::ZipArchive::new(Cursor::new(workbook)).unwrap();
    archive.by_name("xl/worksheets/sheet1.xml").unwrap().read_to_string(&mut xml).unwrap();
    assert_contains(&xml, r#"<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>"#);
    let widths: Vec<f64> =
        xml.split(" width=\"").skip(1).map(|rest| rest.split('"').next().unwrap().parse().unwrap()).collect();
    assert!(widths[0] < 10.0 && (24.0..35.0).contains(&widths[1]) && widths[2] == 60.0, "{widths:?}");

    let verdict = Person::admin(&gateway).await.check("doc_generate").await;
    assert_contains(verdict, r#""Ok":"It made a sample workbook"#);
}

#[tokio::test]
async fn csv_and_tsv_open_right_in_excel_and_hold_no_formula() {
    let (_gateway, agent) = start().await;
    let rows = json!([
        ["Ёж, \"уж\"", -5, 1.5, "2024-01-31T09:30:00"],
        ["=1+1", "-5", null, "a;@SUM(1)"],
        ["007", true, 1e-12, "\t+1\nb"],
    ]);
    for (format, delimiter, expected) in [
        (
            "csv",
            None,
            "Имя,'=b,c,d\r\n\"Ёж, \"\"уж\"\"\",-5,1.5,2024-01-31 09:30:00\r\n'=1+1,-5,,a;'@SUM(1)\r\n\
             007,TRUE,1E-12,\"\t'+1\nb\"\r\n",
        ),
        (
            "csv",
            Some(";"),
            "Имя;'=b;c;d\r\n\"Ёж, \"\"уж\"\"\";-5;1,5;2024-01-31 09:30:00\r\n'=1+1;-5;;\"a;'@SUM(1)\"\r\n\
             007;TRUE;1E-12;\"\t'+1\nb\"\r\n",
        ),
        (
            "tsv",
            None,
            "Имя\t'=b\tc\td\r\n\"Ёж, \"\"уж\"\"\"\t-5\t1.5\t2024-01-31 09:30:00\r\n'=1+1\t-5\t\ta;'@SUM(1)\r\n\
             007\tTRUE\t1E-12\t\"\t'+1\nb\"\r\n",
        ),
    ] {
        let table = json!({"format": format, "delimiter": delimiter, "columns": ["Имя", "=b", "c", "d"], "rows": rows});
        let (file, note) = generate(&agent, table).await;
        assert_eq!(String::from_utf8(file).unwrap(), format!("\u{feff}{expected}"));
        assert_contains(&note, "(xlsx needs none): 4.");
        assert_contains(&note, "(xlsx keeps them): 1.");
    }
}

#[tokio::test]
async fn a_file_with_semicolons_holds_no_formula_when_it_is_split_at_commas() {
    let (_gateway, agent) = start().await;
    let rows = json!([["a,=1+1,", "b,\"=1", "+5, -3", -1.5]]);
    let table = json!({"format": "csv", "delimiter": ";", "columns": ["a", "b", "c", "d"], "rows": rows});
    let (file, _) = generate(&agent, table).await;
    let expected = "\u{feff}a;b;c;d\r\na,'=1+1,;\"b,\"\"'=1\";'+5, -3;-1,5\r\n";
    assert_eq!(String::from_utf8(file).unwrap(), expected);
}

#[tokio::test]
async fn an_empty_list_counts_as_left_out() {
    let (_gateway, agent) = start().await;
    let table = json!({"format": "csv", "columns": [], "types": [], "sheets": [], "rows": [{"a": 1}]});
    assert_eq!(generate(&agent, table).await.0, "\u{feff}a\r\n1\r\n".as_bytes());
}

#[tokio::test]
async fn a_table_of_a_million_cells_fits_through_both_doors() {
    let (_gateway, agent) = start().await;
    let rows = vec!["[1,2,3,4,5,6,7,8,9,\"some words of text in the last column\"]"; 100_000].join(",");
    let columns = json!(["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]);
    let table = format!(r#"{{"format": "csv", "columns": {columns}, "rows": [{rows}]}}"#);
    let rest =
        Reply::of(agent.request(Method::POST, "/v1/tools/doc_generate?wait=300").body(table.clone())).await;
    let file = download(&rest.result()["file"]).await;
    assert_eq!(file.iter().filter(|byte| **byte == b'\n').count(), 100_001);

    let params = format!(r#"{{"name": "doc_generate", "arguments": {table}}}"#);
    let call = format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}"#);
    let mcp = Reply::of(agent.mcp_post().header("mcp-protocol-version", "2025-11-25").body(call)).await;
    assert_eq!(mcp.body["result"]["structuredContent"]["file"]["size"], file.len(), "{}", mcp.body);
}

#[tokio::test]
async fn a_large_request_keeps_its_sheets_apart_and_is_large_only_by_its_rows() {
    let (_gateway, agent) = start().await;
    let send = async |tool: &str, body: String| {
        Reply::of(agent.request(Method::POST, &format!("/v1/tools/{tool}")).body(body)).await
    };
    let padding = " ".repeat(5 << 20);
    let first = format!(r#"{{"rows": [{padding}{{"a": "\"я\\\n"}}, {{"b": 0.1}}], "name": "x"}}"#);
    let two = format!(
        r#"{{"sheets": [{first}, {{"columns": ["c"], "rows": [[-5]]}}], "rows": [], "format": "xlsx"}}"#
    );
    let workbook = download(&send("doc_generate", format!("\u{feff}{two}")).await.result()["file"]).await;
    assert_eq!(cells(&workbook, "x")[1..], [["text \"я\\\n", "Empty"], ["Empty", "number 0.1"]]);
    assert_eq!(cells(&workbook, "Sheet2"), [["text c"], ["number -5"]]);

    for (tool, body, why) in [
        ("memory_store", first, "at most 4 MB"),
        ("doc_generate", format!(r#"{{"rows": [], "name": "{padding}"}}"#), "at most 4 MB"),
        ("doc_generate", format!(r#"{{"rows": "[{padding}]"}}"#), "at most 4 MB"),
        (
            "doc_generate",
            format!(r#"{{"rows": [{}]}}"#, padding.repeat(7)),
            "or 32 MB with a spreadsheet's rows",
        ),
        (
            "doc_generate",
            format!(r#"{{"rows": [[{}0]]}}"#, "0,".repeat(2_200_000)),
            "at most 2200000 JSON values",
        ),
    ] {
        send(tool, body).await.assert_error(413, "refused", why);
    }
}

#[tokio::test]
async fn a_bad_table_is_refused_with_what_to_change() {
    let (gateway, agent) = start().await;
    let named = |names: &[&str]| json!({"sheets": names.iter().map(|name| json!({"name": name, "rows": [{"a": 1}]})).collect::<Vec<_>>()});
    let wide: Vec<String> = (0..2001).map(|index| index.to_string()).collect();
    for (mut arguments, why) in [
        (json!({"format": "pdf"}), "format must be xlsx, csv or tsv"),
        (json!({"columns": ["a"]}), "rows must be an array"),
        (json!({"rows": [[1]]}), "columns must name at least one"),
        (json!({"colums": ["a"], "rows": [[1]]}), "Did you mean columns?"),
        (json!({"columns": ["a", "b"], "rows": [[1, 2], [1]]}), "rows[1] has 1 values for 2 columns"),
        (json!({"columns": ["a"], "rows": [[1, 2]]}), "rows[0] has 2 values for 1 columns"),
        (json!({"columns": ["a"], "rows": [1]}), "rows[0] must be an array or an object"),
        (json!({"columns": ["price"], "rows": [{"Price": 1}]}), "Did you mean price?"),
        (json!({"columns": ["a", "a"], "rows": [{"a": 1}]}), "two columns have the same name"),
        (json!({"types": ["number"], "rows": [{"a": "1,5"}]}), r#"column "a": "1,5" is not a number"#),
        (json!({"types": ["number"], "rows": [{"a": "NaN"}]}), "is not a number"),
        (json!({"types": ["date"], "rows": [{"a": "31.01.2024"}]}), "is not a date such as 2024-01-31"),
        (json!({"types": ["money"], "rows": [{"a": 1}]}), "unknown variant `money`"),
        (json!({"types": ["text", "text"], "rows": [{"a": 1}]}), "2 entries for 1 columns"),
        (json!({"rows": [{"account": 4.07028109e19}]}), "Send it as a string"),
        (
            json!({"rows": [{"a": "я".repeat(32_768)}]}),
            r#"rows[0], column "a" of sheet "Sheet1": an xlsx cell"#,
        ),
        (json!({"columns": wide, "rows": vec![json!({}); 1000]}), "at most 2000000 cells"),
        (json!({"format": "csv", "delimiter": "|", "rows": [{"a": 1}]}), "a comma or a semicolon"),
        (json!({"format": "csv", "sheets": [{}, {}]}), "only xlsx has several sheets"),
        (json!({"sheets": [{}], "rows": [{"a": 1}]}), "either sheets, or columns and rows"),
        (named(&["2024/01"]), "in sheets[0], the name \"2024/01\" can have at most 31"),
        (named(&[&"я".repeat(32)]), "at most 31 characters"),
        (named(&["History"]), "reserved by Excel"),
        (named(&["Итог", "ИТОГ"]), "in sheets[1], the name \"ИТОГ\" is that of an earlier sheet"),
        (named(&["a"; 101]), "at most 100"),
    ] {
        arguments.as_object_mut().unwrap().entry("format").or_insert("xlsx".into());
        agent.call("doc_generate", arguments).await.assert_error(422, "refused", why);
    }
    assert_eq!(gateway.sql("SELECT id FROM files").await, [""; 0]);
}

#[tokio::test]
async fn objects_give_the_same_table_whether_they_come_parsed_or_as_text() {
    let (_gateway, agent) = start().await;
    let rows =
        r#"[ {"b": 1, "\u044f": {"c": [2]}}, {"я": "x", "b": 0, "a\"": true, "b": 3}, {}, [4, 5, 6] ]"#;
    for rows in [json!(rows), serde_json::from_str(rows).unwrap()] {
        let (table, _) = generate(&agent, json!({"format": "csv", "rows": rows})).await;
        let expected = "\u{feff}b,я,\"a\"\"\"\r\n1,\"{\"\"c\"\":[2]}\",\r\n3,x,TRUE\r\n,,\r\n4,5,6\r\n";
        assert_eq!(String::from_utf8(table).unwrap(), expected);
    }
    let too_large = json!({"format": "csv", "rows": r#"[{"a": 1}, {"a": 1e999}]"#});
    agent.call("doc_generate", too_large).await.assert_error(422, "refused", "rows[1] is not valid JSON");
}
