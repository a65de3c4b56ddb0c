//! From Markdown to matches, by the crate's public functions.

use std::sync::Arc;

use proptest::{prelude::*, test_runner::RngSeed};

use crate::{Index, markdown};

fn index(pages: &[&str]) -> Index {
    Index::build(pages.iter().map(|page| Arc::new(markdown::parse(page, "").document)).collect(), "en")
        .unwrap()
}

fn found(index: &Index, query: &str) -> Vec<usize> {
    index.search(query, 10).unwrap().iter().map(|found| found.document).collect()
}

/// Each passage as `anchor: text`.
fn passages(page: &str) -> Vec<String> {
    let passages = markdown::parse(page, "page").document.passages;
    passages.iter().map(|passage| format!("{}: {}", passage.anchor, passage.text)).collect()
}

#[test]
fn other_forms_of_a_word_find_its_page_and_no_other() {
    let index = index(&[
        "Rotating the keys of deployments",
        "Список настроек и зелёная ёлка",
        "Set STORE_CACHE_SIZE or maxRetryDelay",
        "备份数据库的方法",
        "A webhook over a WebSocket, for a Škoda pixel 2024",
    ]);
    for (page, queries) in [
        &["rotate key", "DEPLOYED", "deplyoments", "rotatng", "depl", "keys xylophone", "\"keys AND (-*"][..],
        &["списки", "настройка", "зеленые елки", "настрйоек"],
        &["STORE_CACHE_SIZE", "cache size", "CACHE_SIZE", "retry", "max_retry_delay"],
        &["如何备份", "数据"],
        &["web hook", "websockets", "вебхуки", "веб-сокет", "skoda", "пиксель"],
    ]
    .iter()
    .enumerate()
    {
        for query in *queries {
            assert_eq!(found(&index, query), [page], "{query}");
        }
    }
    for query in ["xylophone", "what is the xylophone for", "2025", "?!", ""] {
        assert_eq!(found(&index, query), [0_usize; 0], "{query}");
    }
}

#[test]
fn a_heading_and_words_side_by_side_rank_higher() {
    let filler = "one two three four five six seven eight nine ten ".repeat(4);
    let apart = format!("master {filler} key");
    assert_eq!(found(&index(&[&apart, &format!("{filler} master key")]), "master key"), [1, 0]);
    assert_eq!(found(&index(&["## Other\nbackup", "## Backup\nother"]), "backup"), [1, 0]);
}

#[test]
fn a_section_is_read_under_the_title_and_headings_above_it() {
    let mut index = index(&[
        "# Mail\nHow it is sent.\n## Attachments\nAn image is uploaded first, up to the limit.",
        "---\ntitle: Uploads\n---\nHow a file of any kind gets from a browser into the store.\n\
         ## Videos\nUploads, uploads, uploads.\n### Limit\nAn hour.\n\
         ## Images\nAny will do.\n### Limit\nTen megabytes.",
    ]);
    for (query, passage) in [("upload limit", 2), ("video limit", 2), ("image limit", 4), ("the uploads", 0)]
    {
        let best = &index.search(query, 1).unwrap()[0];
        assert_eq!((best.document, best.passage), (1, passage), "{query}");
    }

    index.remove(1);
    index.extend(self::index(&["Videoz"]).documents().to_vec()).unwrap();
    assert_eq!(found(&index, "videos"), [2], "a removed page's context still counts as in use");
}

#[test]
fn the_snippet_starts_at_the_sentence_that_matches() {
    let filler = "Nothing of note is said here. ".repeat(20);
    let index = index(&[&format!("# A\nA key.\n## B\n{filler}Keep the *master key* safe. {filler}")]);
    let best = &index.search("master key", 1).unwrap()[0];
    assert_eq!(best.passage, 1);
    assert!(
        best.snippet.starts_with("Keep the master key safe.") && best.snippet.ends_with('…'),
        "{}",
        best.snippet
    );
}

#[test]
fn one_endless_paragraph_is_split_between_words() {
    let passages = markdown::parse(&"word ".repeat(5000), "page").document.passages;
    assert_eq!(
        passages.iter().map(|passage| passage.text.matches("word").count()).collect::<Vec<_>>(),
        [1000; 5]
    );
}

#[test]
fn an_empty_index_finds_nothing() {
    assert!(found(&index(&[]), "key").is_empty());
    assert!(found(&Index::build(vec![Arc::default()], "").unwrap(), "key").is_empty());
}

#[test]
fn headings_get_the_anchors_that_links_use() {
    let page = "# What's `fs_root`?\n## Шаги { #steps }\n## GET /items/{id}\n## Ещё раз\nЕщё раз\n---\n```\n# code\n```";
    assert_eq!(
        passages(page),
        ["whats-fs_root: ", "steps: ", "get-itemsid: ", "ещё-раз: ", "ещё-раз-1: # code"]
    );
}

#[test]
fn markup_of_site_generators_is_not_text() {
    for page in [
        "import {\n  Tabs } from '@theme/Tabs';\n\n<Tabs>\n<Tab label=\"Careful\">\n## Use\nHot **tea**\n</Tab>\n</Tabs>",
        ":::warning[Careful]\n## Use\nHot tea\n:::\n{/* unseen */}",
        "!!! note \"Careful\"\n\n## Use\n\n!!! tip\n    Hot tea",
        "/// tip | Careful\n///\n## Use\n{* ../code.py *}\nHot [tea](https://example.org)",
        "> [!NOTE]\n> Careful\n\n## Use\n<div class=\"a\">Hot <!-- x > y --><b>tea</b><script>go()</script></div>",
        "\u{FEFF}---\r\ndescription: >-\r\n  Careful\r\n---\r\n## Use\r\nHot\r\ntea\r\n",
    ] {
        assert_eq!(passages(page), [": Careful", "use: Hot tea"], "{page}");
    }
    assert_eq!(
        passages("```js\nimport a from 'a'\n/// doc\n<App>\n```"),
        [": import a from 'a' /// doc <App>"]
    );
}

#[test]
fn the_title_comes_from_front_matter_then_the_heading_then_the_name() {
    for (page, title, keywords) in [
        ("---\ntitle: 'A: b'\ntags: [x, y z]\nweight: 3\n---\n# H", "A: b", "x y z"),
        ("+++\ntitle = \"A\"\nkeywords = [\"x\"]\n[extra]\ntitle = \"B\"\n+++\n", "A", "x"),
        ("---\ntitle: 404\ntags: [a, 2024]\n---\n", "404", "a 2024"),
        ("---\n---\n# H", "H", ""),
        ("---\ntitle: [broken\n---\n# H", "H", ""),
        ("## Only a section", "page", ""),
    ] {
        let document = markdown::parse(page, "folder/page").document;
        assert_eq!(
            (document.title.as_str(), document.keywords),
            (title, format!("folder/page {keywords}")),
            "{page}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_page_has_sections_that_can_be_cut_out_and_a_word_that_can_be_found(
        page in "(# |\n|\n\n|```|:::|!!! |<Tab>|<|---|\\{#|\\}|[a-cA_я語🙂é\u{301}ﷺ .\r]|\\PC){0,60}",
        query in "\\PC{0,20}",
    ) {
        let page = format!("needle\n\n{page}");
        let parsed = markdown::parse(&page, "page");
        prop_assert!(parsed.sections.iter().all(|section| parsed.body.get(section.bytes.clone()).is_some()));
        prop_assert_eq!(found(&index(&[&page]), &format!("{query} needle {page}")), [0]);
    }
}

#[test]
fn an_index_that_grew_and_shrank_finds_what_one_built_at_once_does() {
    let pages: Vec<_> =
        (0..40).map(|n| format!("crate {n} holds {}", ["apples", "pears", "plums"][n % 3])).collect();
    let whole = index(&pages.iter().map(String::as_str).collect::<Vec<_>>());
    let mut grown = Index::default();
    for document in whole.documents() {
        grown.extend(vec![document.clone()]).unwrap();
    }
    for query in ["apple", "crate 17", "pearz 4"] {
        assert_eq!(grown.search(query, 50).unwrap(), whole.search(query, 50).unwrap());
    }

    (0..40).step_by(3).for_each(|apples| grown.remove(apples));
    assert_eq!((found(&grown, "apples"), found(&grown, "39")), (vec![], vec![]));
    // A word that is gone no longer stands in the way of a guess.
    grown.extend(index(&["dapples"; 30]).documents().to_vec()).unwrap();
    assert_eq!((found(&grown, "apples")[0], found(&grown, "38")), (40, vec![38]));
}

#[test]
fn plain_text_is_split_at_sentences_and_loses_nothing() {
    let text = "Одно предложение о ёлках. ".repeat(200);
    let passages: Vec<_> = crate::split(&text).collect();
    assert!(passages.len() > 1 && passages.iter().all(|passage| passage.ends_with("ёлках.")));
    assert_eq!(passages.join(" "), text.trim());
    assert_eq!(
        crate::split(&"字".repeat(3000)).map(|part| part.chars().count()).collect::<Vec<_>>(),
        [1200, 1200, 600]
    );
}
