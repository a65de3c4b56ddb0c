//! Each kind of file, as people save it.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;
use crate::web::documents::{line, pdf};

fn zipped(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// With the style ids of a Russian Word.
fn docx() -> Vec<u8> {
    let namespace = r#"xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main""#;
    let styles = format!(
        r#"<w:styles {namespace}><w:style w:styleId="1"><w:name w:val="heading 1"/></w:style></w:styles>"#
    );
    let body = format!(
        r#"<w:document {namespace}><w:body>
        <w:p><w:pPr><w:pStyle w:val="1"/></w:pPr><w:r><w:t>Командировки</w:t></w:r></w:p>
        <w:p><w:r><w:t>Суточ</w:t></w:r><w:r><w:t>ные: </w:t></w:r><w:del><w:r><w:delText>500</w:delText></w:r></w:del><w:ins><w:r><w:t>700</w:t></w:r></w:ins></w:p>
        <w:tbl><w:tr><w:tc><w:p><w:r><w:t>Такси</w:t></w:r></w:p></w:tc><w:tc><w:p><w:r><w:t>R&amp;D</w:t></w:r></w:p></w:tc></w:tr></w:tbl>
        </w:body></w:document>"#
    );
    zipped(&[("word/document.xml", &body), ("word/styles.xml", &styles)])
}

/// A title, a blank row, a header, and a row with a sum and a date.
fn xlsx() -> Vec<u8> {
    let text = |cell: &str, text: &str| format!(r#"<c r="{cell}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let sheet = format!(
        r#"<worksheet><sheetData><row r="2">{}</row><row r="4">{}{}{}</row>
        <row r="5">{}<c r="B5"><v>0.30000000000000004</v></c><c r="C5" s="1"><v>45352</v></c></row></sheetData></worksheet>"#,
        text("A2", "Stock report"),
        text("A4", "Item"),
        text("B4", "Weight"),
        text("C4", "Due"),
        text("A5", "Rivet"),
    );
    let relation = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationships><Relationship Id="rId1" Type="{kind}" Target="{target}"/></Relationships>"#)
    };
    zipped(&[
        ("_rels/.rels", &relation("officeDocument", "xl/workbook.xml")),
        (
            "xl/workbook.xml",
            r#"<workbook><sheets><sheet name="Stock" sheetId="1" r:id="rId1"/></sheets></workbook>"#,
        ),
        ("xl/_rels/workbook.xml.rels", &relation("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/styles.xml",
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#,
        ),
        ("xl/worksheets/sheet1.xml", &sheet),
    ])
}

#[tokio::test]
async fn every_kind_is_read_and_cited_by_heading_page_or_row() {
    let gateway = Gateway::start().await;
    let page = b"<meta charset=windows-1251><title>Help</title><h2>Parking</h2><p>\xc3\xe0\xf0\xe0\xe6 opens at six.<script>hidden()</script>";
    let files: [(&str, &[u8]); 5] = [
        (
            "guide.md",
            "\u{FEFF}---\r\ntitle: Guide\r\n---\r\n## Badges\r\nWear a **lanyard**.\r\n## No smoking"
                .as_bytes(),
        ),
        ("help.html", page),
        ("tides.PDF", &pdf(&[&line("High water"), &line("Ebb at noon")])),
        ("приказ.docx", &docx()),
        ("stock.xlsx", &xlsx()),
    ];
    let added = add(&gateway, &files).await;
    assert_eq!(added.code, Some(0), "{}", added.stderr);
    let agent = gateway.agent("a").await;
    for (query, source, text) in [
        ("lanyard", "guide.md, Badges", "Wear a lanyard."),
        ("smoking", "guide.md", "No smoking"),
        ("гараж", "help.html, Parking", "Гараж opens at six."),
        ("ebb", "tides.PDF, page 2", "Ebb at noon"),
        ("суточных", "приказ.docx, Командировки", "Суточные: 700\nТакси | R&D"),
        ("rivet", "stock.xlsx, Stock, row 5", "Item: Rivet; Weight: 0.3; Due: 2024-03-01"),
    ] {
        let reply = agent.call("search_knowledge", json!({"query": query})).await;
        let hit = &reply.result()["hits"][0];
        assert_eq!((&hit["source"], &hit["text"]), (&json!(source), &json!(text)));
    }
}

#[tokio::test]
async fn sections_of_one_name_are_told_apart_by_the_headings_above_them() {
    let gateway = Gateway::start().await;
    let guide = b"## Linux\n### Install\nRun apt.\n## Windows\n### Install\nRun the msi.\n## Help\nCall us.";
    add(&gateway, &[("f.md", guide)]).await;
    let agent = gateway.agent("a").await;
    for (query, source) in [("install on Windows", "f.md, Windows > Install"), ("call", "f.md, Help")] {
        assert_eq!(found(&agent, "search_knowledge", query, "source").await[0], source);
    }
}

#[tokio::test]
async fn a_table_reads_the_same_however_it_was_saved() {
    let gateway = Gateway::start().await;
    let clean = "Item,Price\nBolt,\"1,5\"\nRivet,\"2,5\"\n";
    let semicolons = "Item;Price\r\nBolt;1,5\r\nRivet;2,5\r\n";
    let utf16 = "\u{FEFF}Item\tPrice\nBolt\t1,5\nRivet\t2,5".encode_utf16().flat_map(u16::to_le_bytes);
    let files: [(&str, &[u8]); 7] = [
        ("1.csv", clean.as_bytes()),
        ("2.csv", &[b"\xEF\xBB\xBF", semicolons.as_bytes()].concat()),
        ("3.csv", &[b"sep=;\r\n", semicolons.as_bytes()].concat()),
        ("4.csv", &[b"Prices, spring;\n;\n", semicolons.as_bytes(), b";\n"].concat()),
        ("5.tsv", &utf16.collect::<Vec<_>>()),
        ("6.csv", &clean.replace('\n', "\r").into_bytes()),
        ("7.csv", &[b"Prices\n\n", clean.as_bytes()].concat()),
    ];
    add(&gateway, &files).await;
    let agent = gateway.agent("a").await;
    assert_eq!(found(&agent, "search_knowledge", "rivet", "text").await, ["Item: Rivet; Price: 2,5"; 7]);
    let mut sources = found(&agent, "search_knowledge", "rivet", "source").await;
    sources.sort();
    let rows = [
        "1.csv, row 3",
        "2.csv, row 3",
        "3.csv, row 3",
        "4.csv, row 5",
        "5.tsv, row 3",
        "6.csv, row 3",
        "7.csv, row 5",
    ];
    assert_eq!(sources, rows);

    for (title, header, row, expected) in [
        ("Staff;;;HR", "Name;Phone;Room;Team", "Ann;12;5;A", "Name: Ann; Phone: 12; Room: 5; Team: A"),
        ("Price list;January 2024", "Item;Price", "Ann;2,5", "Item: Ann; Price: 2,5"),
        ("Report date;01.02.2024", "Item;Price", "Ann;2,5", "Item: Ann; Price: 2,5"),
    ] {
        add(&gateway, &[("titled.csv", [title, header, row].join("\n").as_bytes())]).await;
        assert_eq!(found(&agent, "search_knowledge", "ann", "text").await, [expected]);
    }

    add(&gateway, &[("bare.csv", b"Washer,4\nNail,5\n")]).await;
    assert_eq!(found(&agent, "search_knowledge", "washer", "text").await, ["Washer; 4"]);
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_named_with_its_cause_and_the_others_go_in() {
    let install = Install::new().await;
    let locked = String::from_utf8(pdf(&[&line("Secret")])).unwrap().replace(
        "/Root",
        &format!(
            "/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{0}> /U <{0}> >> /ID [<00> <00>] /Root",
            "ab".repeat(32)
        ),
    );
    let unreadable: [(&str, &[u8], &str); _] = [
        ("open.csv", b"Item,Size\r\nPipe,\"5 inch\r\nBolt,3\r\n", "A quote on line 2 is never closed"),
        ("scan.pdf", &pdf(&["0 0 9 9 re f"]), "The PDF has no text: its pages may be scanned"),
        ("locked.pdf", locked.as_bytes(), "The PDF needs a password"),
        ("locked.docx", b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "It needs a password"),
        ("cut.docx", &docx()[..200], "It is damaged"),
        ("cut.xlsx", &xlsx()[..200], "It is damaged"),
        ("old.csv", b"\xc8\xec\xff;1", "It is not UTF-8"),
        ("blank.txt", b" \r\n", "It has no text"),
        ("huge.txt", &vec![b'a'; (32 << 20) + 1], "It is larger than 32 MB"),
        ("slides.pptx", b"x", "Only .md, .txt"),
    ];
    let mut files = unreadable.map(|(name, content, _)| (name, content)).to_vec();
    files.push(("good.txt", b"Readable"));
    let added = add(&install, &files).await;
    for (name, _, cause) in unreadable {
        assert_contains(&added.stderr, &format!("{name} was not added. {cause}"));
    }
    assert_eq!(
        (added.code, install.sql("SELECT name FROM documents").await),
        (Some(1), vec!["good.txt".into()])
    );
}
