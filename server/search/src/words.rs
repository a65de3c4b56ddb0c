//! Text to words: the one way that documents and queries are cut up.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::language::is_function_word;

/// Anything longer is a hash or encoded data.
const MAX_WORD_BYTES: usize = 128;

pub(crate) struct Word<'a> {
    /// Lower case, without accents and underscores.
    pub text: &'a str,
    /// Its first byte in the source.
    pub start: usize,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// A word, or a whole identifier.
    Whole,
    /// A part of the identifier that came just before.
    Part,
    /// A character of a script that has no spaces.
    Character,
    /// Two such characters in a row.
    Pair,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Script {
    Latin,
    Cyrillic,
    /// Chinese, Japanese, Korean and Thai, where spaces do not mark every word.
    Unspaced,
    Other,
}

impl Script {
    /// The script that a text is written in. Latin has to dominate, since code and product names put
    /// Latin letters into texts of every language.
    pub fn of(text: impl Iterator<Item = char>) -> Self {
        let mut counts = [0_usize; 4];
        text.filter(|letter| letter.is_alphabetic())
            .for_each(|letter| counts[Self::of_letter(letter) as usize] += 1);
        let weight = |script: &Self| counts[*script as usize] * if *script == Self::Latin { 1 } else { 20 };
        [Self::Other, Self::Unspaced, Self::Cyrillic, Self::Latin]
            .into_iter()
            .max_by_key(weight)
            .unwrap_or(Self::Latin)
    }

    /// As [`Self::of`], but an English sentence may quote a foreign word.
    pub fn of_query(query: &str) -> Self {
        let (mut english, mut foreign) = (0, 0);
        for_each_word(query, |word| match word.text.is_ascii() {
            true => english += usize::from(is_function_word(word.text)),
            false => foreign += usize::from(word.form != Form::Character),
        });
        if english > foreign.max(1) { Self::Latin } else { Self::of(query.chars()) }
    }

    pub(crate) fn of_letter(letter: char) -> Self {
        match u32::from(letter) {
            0..=0x36F | 0x1E00..=0x1EFF | 0xFB00..=0xFB06 | 0xFF00..=0xFF5F => Self::Latin,
            0x400..=0x52F => Self::Cyrillic,
            0xE00..=0xEFF | 0x3040..=0x9FFF | 0xAC00..=0xD7AF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF => {
                Self::Unspaced
            }
            _ => Self::Other,
        }
    }
}

pub(crate) fn for_each_word(text: &str, mut take: impl FnMut(Word)) {
    let mut folded = String::new();
    let mut emit = |start: usize, end: usize, form: Form| {
        fold(&text[start..end], &mut folded);
        if !folded.is_empty() {
            take(Word { text: &folded, start, form });
        }
    };
    let mut letters = text.char_indices().peekable();
    while let Some((start, letter)) = letters.next() {
        let mut end = start + letter.len_utf8();
        if is_unspaced(letter) {
            emit(start, end, Form::Character);
            if let Some((_, next)) = letters.peek().filter(|(_, next)| is_unspaced(*next)) {
                emit(start, end + next.len_utf8(), Form::Pair);
            }
        } else if letter.is_alphanumeric() {
            while let Some((at, next)) = letters.next_if(|(_, next)| continues_word(*next)) {
                end = at + next.len_utf8();
            }
            if end - start <= MAX_WORD_BYTES {
                emit(start, end, Form::Whole);
                for_each_part(&text[start..end], |from, to| emit(start + from, start + to, Form::Part));
            }
        }
    }
}

fn is_unspaced(letter: char) -> bool {
    Script::of_letter(letter) == Script::Unspaced && letter.is_alphanumeric()
}

fn continues_word(letter: char) -> bool {
    match letter.is_ascii() {
        true => letter.is_ascii_alphanumeric() || letter == '_',
        false => (letter.is_alphanumeric() || is_combining_mark(letter)) && !is_unspaced(letter),
    }
}

/// Splits `snake_case`, `camelCase` and `HTTPServer`. A plain word has no parts.
fn for_each_part(word: &str, mut take: impl FnMut(usize, usize)) {
    let (mut from, mut previous) = (0, ' ');
    for (at, letter) in word.char_indices() {
        // Two small letters, so that `URLs` stays whole.
        let opens_word =
            || word[at..].chars().skip(1).take(2).filter(|next| next.is_lowercase()).count() == 2;
        if at > 0 && (letter == '_' || letter.is_uppercase() && (previous.is_lowercase() || opens_word())) {
            take(from, at);
            from = at;
        }
        previous = letter;
    }
    if from > 0 {
        take(from, word.len());
    }
}

/// Makes one spelling of `Ёлка` and `елка`, `Škoda` and `skoda`, `fs_root` and `fsRoot`.
fn fold(word: &str, folded: &mut String) {
    folded.clear();
    let letters = word.chars().filter(|letter| *letter != '_');
    if word.chars().all(|letter| letter.is_ascii() || ('А'..='я').contains(&letter)) {
        folded.extend(letters.flat_map(char::to_lowercase));
    } else {
        // The breve stays: `й` is a letter of its own.
        let is_accent = |mark: &char| ('\u{300}'..='\u{36F}').contains(mark) && *mark != '\u{306}';
        let bare = letters.nfkd().filter(|letter| !is_accent(letter) && !letter.is_whitespace());
        folded.extend(bare.flat_map(char::to_lowercase).nfc());
    }
}

/// Gives every run of four characters of ` word `, with `_` for the spaces. They match across the
/// inflections, compounds and slips that a stemmer misses.
pub(crate) fn for_each_gram(word: &str, mut take: impl FnMut(&str)) {
    let padded = format!("_{word}_");
    let starts = padded.char_indices().map(|(at, _)| at);
    for (start, end) in starts.clone().zip(starts.chain([padded.len()]).skip(4)) {
        take(&padded[start..end]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_into_folded_words() {
        for (text, expected) in [
            ("Ёлка, йод и Škoda!", "елка йод и skoda"),
            ("е\u{308}лка и\u{306}од за\u{301}мок", "елка йод замок"),
            ("AIHUMMER_FS_ROOT", "aihummerfsroot aihummer fs root"),
            ("__init__ HTTPServer getURLs", "init init httpserver http server geturls get urls"),
            ("用API查询", "用 api 查 查询 询"),
            ("ＡＰＩ \"a\" AND (b*", "api a and b"),
        ] {
            let mut words = Vec::new();
            for_each_word(text, |word| words.push(word.text.to_owned()));
            assert_eq!(words.join(" "), expected);
        }
    }

    #[test]
    fn a_query_is_in_the_script_of_its_sentence() {
        assert_eq!(Script::of_query("что AIHUMMER_APPROVAL_TOOLS"), Script::Cyrillic);
        assert_eq!(Script::of_query("fs root 42"), Script::Latin);
        assert_eq!(Script::of_query("how do I search for ёлка"), Script::Latin);
    }
}
