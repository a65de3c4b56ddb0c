//! Stems, function words and the sound of loanwords.

use std::{borrow::Cow, collections::HashSet, sync::LazyLock};

use frostem::{Algorithm, Stemmer};

use crate::Script;

/// Articles, pronouns, auxiliaries, question words, prepositions and conjunctions. Questions are full of
/// them and reference texts are not, so their rarity would pass for meaning.
const FUNCTION_WORDS: &str = "\
    a an the this that these those some any such i me my we us our you your he him his she her it its they \
    them their am is are was were be been being do does did have has had can could may might must shall \
    should will would what which who whom whose when where why how and or but if so than then as because \
    of to in into on at by for from with about there here s t \
    я меня мне мой моя мое мои моего моей моему моем моих мою мы нас нам наш ты вы вас вам ваш он она оно они \
    его ее их ему ей им свой своя свое свои своего своей своих свою себя это этот эта эти этого этой этом \
    тот та то те того быть был была было были есть будет можно могу может ли бы же что чего чем кто кого кем \
    кому как какой какая какое какие какого каком каких какую каким каков какова каково каковы который \
    которая которое которые где куда откуда когда почему зачем сколько и а но или если чтобы так \
    в во на с со к ко у о об от до из за по для при";

pub(crate) fn is_function_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| FUNCTION_WORDS.split(' ').collect());
    WORDS.contains(word)
}

/// Picks a stemmer by each word's script, so that a text may mix languages.
#[derive(Clone, Copy)]
pub(crate) struct Stemmers {
    latin: Algorithm,
}

impl Stemmers {
    pub fn for_language(code: &str) -> Self {
        let latin = match code.split(['-', '_']).next().unwrap_or_default() {
            "da" => Algorithm::Danish,
            "de" => Algorithm::German,
            "es" => Algorithm::Spanish,
            "fi" => Algorithm::Finnish,
            "fr" => Algorithm::French,
            "hu" => Algorithm::Hungarian,
            "it" => Algorithm::Italian,
            "nb" | "no" => Algorithm::Norwegian,
            "nl" => Algorithm::Dutch,
            "pt" => Algorithm::Portuguese,
            "ro" => Algorithm::Romanian,
            "sv" => Algorithm::Swedish,
            "tr" => Algorithm::Turkish,
            _ => Algorithm::English,
        };
        Self { latin }
    }

    pub fn stem(self, word: &str) -> Cow<'_, str> {
        let stem = self.plain_stem(word);
        without_fleeting_vowel(&stem).map_or(stem, Cow::Owned)
    }

    /// The word without its ending, and otherwise as it is spelt.
    pub fn plain_stem(self, word: &str) -> Cow<'_, str> {
        let algorithm = match word.chars().next_back().map(Script::of_letter) {
            Some(Script::Latin) => self.latin,
            Some(Script::Cyrillic) => Algorithm::Russian,
            _ => return word.into(),
        };
        Some(Stemmer::new(algorithm).stem(word)).filter(|stem| !stem.is_empty()).unwrap_or(word.into())
    }
}

/// The Russian stemmer leaves `список` and `списка`, or `настроек` and `настройка`, apart.
fn without_fleeting_vowel(stem: &str) -> Option<String> {
    let (root, last) = [("ок", "к"), ("ек", "к"), ("йк", "к"), ("ьк", "к"), ("ец", "ц"), ("ьц", "ц")]
        .into_iter()
        .find_map(|(ending, last)| Some((stem.strip_suffix(ending)?, last)))?;
    (root.chars().count() >= 3).then(|| [root, last].concat())
}

/// A rough spelling of how a word sounds, the same for `вебхук` and `webhook` or `докер` and `Docker`.
/// Russian speakers often write in Cyrillic what their documents keep in English.
pub(crate) fn sound(word: &str) -> String {
    const CYRILLIC: &str = "абвгдезийклмнопрстуфхцыэ";
    const LATIN: &str = "abvgdeziiklmnoprstufhsie";
    const SPELLINGS: [(&str, &str); 19] = [
        ("ш", "sh"),
        ("ч", "ch"),
        ("dж", "j"),
        ("ю", "u"),
        ("я", "ia"),
        ("ь", ""),
        ("ph", "f"),
        ("oo", "u"),
        ("ee", "i"),
        ("ie", "i"),
        ("ea", "i"),
        ("ce", "se"),
        ("ci", "si"),
        ("c", "k"),
        ("q", "k"),
        ("x", "ks"),
        ("w", "v"),
        ("y", "i"),
        ("z", "s"),
    ];
    let latin = |letter| {
        CYRILLIC.chars().zip(LATIN.chars()).find(|pair| pair.0 == letter).map_or(letter, |pair| pair.1)
    };
    let mut spelled: String = word.chars().map(latin).collect();
    for (from, to) in SPELLINGS {
        if spelled.contains(from) {
            spelled = spelled.replace(from, to);
        }
    }
    let mut letters: Vec<char> = spelled.trim_end_matches('e').chars().collect();
    letters.dedup();
    letters.into_iter().collect()
}
