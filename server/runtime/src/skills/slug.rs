//! Slugs: ASCII, readable in any script, and valid as the `name` of a `SKILL.md`.

use crate::text::prefix;

const MAX_CHARS: usize = 64;
/// Names are longer than this only while they are being typed.
const READ_CHARS: usize = 200;

pub(super) fn unique(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    // Soft and hard signs come out as quotes, which must not split a word.
    let ascii =
        deunicode::deunicode_with_tofu(prefix(name, READ_CHARS), " ").replace(['\'', '"'], "").to_lowercase();
    let words: Vec<_> =
        ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem = if words.is_empty() { "skill".into() } else { words.join("-") };
    let with =
        |suffix: &str| format!("{}{suffix}", prefix(&stem, MAX_CHARS - suffix.len()).trim_end_matches('-'));
    let mut slug = with("");
    for number in 2.. {
        if !is_taken(&slug) {
            break;
        }
        slug = with(&format!("-{number}"));
    }
    slug
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn names_in_any_script_get_readable_slugs() {
        for (name, expected) in [
            ("Отчёт по продажам", "otchiot-po-prodazham"),
            ("Объявления: статьи", "obiavleniia-stati"),
            ("Rezumă ședința", "rezuma-sedinta"),
            ("周报", "zhou-bao"),
            ("  Don't_panic!! ", "dont-panic"),
            ("***", "skill"),
        ] {
            assert_eq!(unique(name, |_| false), expected);
        }
        assert_eq!(unique("Notes", |slug| ["notes", "notes-2"].contains(&slug)), "notes-3");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn slugs_are_valid_and_distinct(name in "\\PC{0,90}") {
            let first = unique(&name, |_| false);
            let second = unique(&name, |slug| slug == first);
            prop_assert_ne!(&first, &second);
            for slug in [first, second] {
                let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
                prop_assert!(slug.len() <= MAX_CHARS && slug.split('-').all(is_word), "{}", slug);
            }
        }
    }
}
