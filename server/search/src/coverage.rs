//! Which of a question's words a document has.

use crate::{
    Index,
    language::is_function_word,
    words::{Form, for_each_word},
};

/// The words that say what a text is about, each once.
pub fn telling_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for_each_word(text, |word| {
        let is_telling = matches!(word.form, Form::Whole | Form::Pair) && !is_function_word(word.text);
        if is_telling && !words.iter().any(|known| known == word.text) {
            words.push(word.text.to_owned());
        }
    });
    words
}

impl Index {
    /// Whether a passage of the document has one of the [`telling_words`], in any of its forms.
    pub fn has_word(&self, document: usize, word: &str) -> bool {
        self.vocabulary.find(word).is_some_and(|stem| {
            (self.passages[self.spans[document].clone()].iter()).any(|passage| {
                passage.heading.contains(&stem) || passage.text.iter().any(|token| token.stem == stem)
            })
        })
    }
}
