//! A source's URL or command as it may be shown. Nobody marks the secrets in one, so all but its plain parts
//! are hidden.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use url::{Position, Url};

use super::config::is_plain_name;
use crate::records::{MASK, pattern};

/// A word, a short number, or a name such as `s3`, `k8s` or `v1beta2`.
const WORD: &str = "(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}){0,3}|[A-Z]{1,15}|[0-9]{1,5}\
                    |[A-Za-z][0-9]{1,2}[a-z]?|v[0-9](?:alpha|beta)[0-9]?)";
const TOKEN_RUN_BYTES: usize = 16;
/// A token in groups, such as a UUID.
const GROUPED_TOKEN_BYTES: usize = 32;

static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^[-./]*(?:{WORD}(?:[-_./:@,]+|$))*$")));
/// Stricter, as a URL's path holds a secret more often than a phrase.
static PLAIN_SEGMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"^(?:{WORD}(?:\.[a-z0-9]{{1,4}})?|[0-9]{{4}}(?:-[0-9]{{2}}){{2}})?$"))
});
static FILE_OR_PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\.\.?/|/[A-Za-z]{1,15}(?:/|$)|@[-a-z]+/)[^=?]*$"));
/// The group is its names, as in `--env=TOKEN=`.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern("^((?:--env=|--header=)?-*[A-Za-z][-_.A-Za-z0-9]*[=:])[^=]"));
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)(?:key|auth(?:orization)?|pass(?:w(?:or)?d)?|pwd|token|secret|cookie|credentials?)(?:\b|_)",
    )
});

#[derive(Default)]
pub(super) struct Address {
    /// A URL is one word.
    pub(super) shown: Vec<String>,
    /// What each mask in those stands for.
    covered: Vec<String>,
    /// What a message must not quote.
    pub(super) hidden: Vec<String>,
    /// What a result must not hold either. The rest may be an honest value, such as a database's name.
    pub(super) secrets: Vec<String>,
}

impl Address {
    pub(super) fn of_url(url: &Url) -> Self {
        let mut address = Self::default();
        address.shown = vec![address.url(url)];
        address
    }

    pub(super) fn of_command(command: &[String]) -> Self {
        let (mut address, mut before) = (Self::default(), "");
        for (at, argument) in command.iter().enumerate() {
            let mut shown = String::new();
            if at == 0 && !argument.contains([' ', '=', ':']) {
                shown.clone_from(argument);
            } else if announces(before) && is_value(argument) {
                shown = address.secret(argument);
            } else {
                // It may be a header, or a script for `sh -c`.
                for piece in argument.split_inclusive(char::is_whitespace) {
                    let word = piece.trim_end();
                    shown += &(address.word(word, before) + &piece[word.len()..]);
                    before = if word.is_empty() { before } else { word };
                }
            }
            before = argument.split_whitespace().next_back().unwrap_or_default();
            address.shown.push(shown);
        }
        address
    }

    pub(super) fn hides_something(&self) -> bool {
        !self.covered.is_empty()
    }

    /// An edited copy of what was shown, with its masks lifted. Nothing, if it has some of them but not all.
    pub(super) fn restore(&self, typed: &[String]) -> Option<Vec<String>> {
        let masks: usize = typed.iter().map(|word| word.matches(MASK).count()).sum();
        let mut covered = self.covered.iter();
        let mut lift = |piece: &str| match piece.strip_suffix(MASK) {
            Some(start) => [start, covered.next().map_or("", String::as_str)].concat(),
            None => piece.into(),
        };
        (masks == 0 || masks == self.covered.len())
            .then(|| typed.iter().map(|word| word.split_inclusive(MASK).map(&mut lift).collect()).collect())
    }

    fn word(&mut self, word: &str, before: &str) -> String {
        if announces(before) && is_value(word) {
            return self.secret(word);
        }
        let names = ASSIGNMENT.captures(word).map(|found| found.extract::<1>().1[0]);
        let names =
            names.filter(|names| names.split('=').all(is_plain) && !word[names.len()..].starts_with("//"));
        let (names, value) = word.split_at(names.map_or(0, str::len));
        let shown = match Url::parse(value).ok().filter(Url::has_host) {
            Some(url) if !names_a_secret(names) => self.url(&url),
            _ if names_a_secret(names) && is_value(value) => self.secret(value),
            _ if FILE_OR_PACKAGE.is_match(value) || is_plain(value) => value.into(),
            _ => self.unknown(value),
        };
        [names, &shown].concat()
    }

    fn url(&mut self, url: &Url) -> String {
        let mut shown = url[..Position::BeforeUsername].to_owned();
        if let Some(login) = url[Position::BeforeUsername..Position::BeforeHost].strip_suffix('@') {
            let secret = url.password().or(is_token(login).then_some(login));
            self.secrets.extend(secret.into_iter().flat_map(spellings));
            shown += &(self.cover(login) + "@");
        }
        shown += &url[Position::BeforeHost..Position::BeforePath];
        let mut end = 0;
        for piece in url.path().split_inclusive('/') {
            let segment = piece.trim_end_matches('/');
            let so_far = &url.path()[..end + segment.len()];
            end += piece.len();
            if PLAIN_SEGMENT.is_match(segment) {
                shown += piece;
                continue;
            }
            if !is_plain(segment) || ["key", "token", "secret"].iter().any(|end| segment.ends_with(end)) {
                // A short one is distinctive only in its place.
                self.secrets.extend(spellings(if is_token(segment) { segment } else { so_far }));
            }
            self.hidden.extend(spellings(segment));
            shown += &(self.cover(segment) + &piece[segment.len()..]);
        }
        for pair in url.query().unwrap_or_default().split('&') {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            if names_a_secret(name) {
                self.secrets.push(pair.into());
                self.hidden.extend(spellings(value));
            }
            if !is_plain_name(name) {
                self.secrets.extend(spellings(value));
            }
        }
        if let Some((mark, rest)) = url[Position::AfterPath..].split_at_checked(1) {
            shown += &[mark, &self.cover(rest)].concat();
        }
        shown
    }

    /// Such as a bare key, or JSON with one in it.
    fn unknown(&mut self, word: &str) -> String {
        let is_between = |letter: char| !letter.is_alphanumeric() && !"-_+/.~=".contains(letter);
        let mut before = "";
        for piece in word.split(is_between).filter(|piece| !piece.is_empty()) {
            if is_value(piece) && (is_token(piece) || names_a_secret(before)) {
                self.secrets.push(piece.into());
            }
            before = piece;
        }
        self.hidden.push(word.into());
        self.cover(word)
    }

    fn secret(&mut self, text: &str) -> String {
        // What follows a scheme such as `Bearer`.
        let values = [text].into_iter().chain(text.split_once(' ').map(|(_, token)| token)).map(String::from);
        self.secrets.extend(values.clone());
        self.hidden.extend(values);
        self.cover(text)
    }

    fn cover(&mut self, text: &str) -> String {
        self.covered.push(text.into());
        MASK.into()
    }
}

fn spellings(in_url: &str) -> [String; 2] {
    [in_url.into(), percent_decode_str(in_url).decode_utf8_lossy().into()]
}

fn is_plain(text: &str) -> bool {
    PLAIN.is_match(text)
}

fn is_token(text: &str) -> bool {
    let mut runs = text.split(|letter: char| !letter.is_alphanumeric());
    text.is_ascii()
        && !is_plain(text)
        && (text.len() >= GROUPED_TOKEN_BYTES || runs.any(|run| run.len() >= TOKEN_RUN_BYTES))
}

fn names_a_secret(name: &str) -> bool {
    CREDENTIAL.is_match(name) && !is_plain_name(name.trim_end_matches(['=', ':']))
}

/// Whether a secret comes next, as after `--token`, `X-Api-Key:` or `Bearer`.
fn announces(word: &str) -> bool {
    let is_name = word.starts_with('-') && !word.contains('=') || word.ends_with(':');
    let scheme = word.rsplit([':', '=']).next().unwrap_or_default();
    is_name && names_a_secret(word) || ["Bearer", "Basic"].contains(&scheme)
}

/// A switch such as `--no-auth` is followed by another, or by a folder.
fn is_value(word: &str) -> bool {
    let is_switch = word.starts_with("--") && word.split('=').next().is_some_and(is_plain);
    !(word.is_empty() || is_switch || announces(word) || FILE_OR_PACKAGE.is_match(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> (Vec<String>, Address) {
        let command = shlex::split(line).unwrap();
        (command.clone(), Address::of_command(&command))
    }

    #[test]
    fn an_honest_command_is_shown_whole_and_masks_no_result() {
        for line in [
            "npx -y @modelcontextprotocol/server-filesystem@2025.7.1 /srv/Reports2026 '/srv/a b'",
            "python3.12 ./main.py --port=8080 --host 127.0.0.1:80 --no-auth /srv --token-file /run/k9x2m",
            "docker run -i --rm -e GITHUB_PERSONAL_ACCESS_TOKEN ghcr.io/github/github-mcp-server:latest",
            "uvx mcp-server-s3 --zone Europe/Moscow --root=/srv/a1b2 https://host.test:81/api/v1/openapi.json",
        ] {
            let (command, address) = read(line);
            assert_eq!(address.shown, command);
            assert!(address.secrets.iter().all(String::is_empty), "{:?}", address.secrets);
        }
    }

    #[test]
    fn a_secret_is_hidden_wherever_it_stands_and_comes_back_into_an_edited_copy() {
        const KEY: &str = "k9X2mQ7vLp4Zr8Tw";
        for (line, shown) in [
            ("run KEY", "run *"),
            ("run --api-key KEY --all", "run --api-key * --all"),
            ("run --password 'two KEY'", "run --password *"),
            ("run --env=S3_SECRET=KEY -pKEY", "run --env=S3_SECRET=* *"),
            ("TOKEN=KEY run", "TOKEN=* run"),
            ("run --header 'Authorization: Bearer KEY'", "run --header Authorization: Bearer *"),
            ("run --header X-Api-Key:KEY", "run --header X-Api-Key:*"),
            (r#"run --config '{"apiKey":"KEY"}'"#, "run --config *"),
            ("sh -c 'exec run --token KEY'", "sh -c exec run --token *"),
            ("run --db=postgres://ann:KEY@db.test/shop", "run --db=postgres://*@db.test/shop"),
            ("run https://host.test/s/KEY/mcp", "run https://host.test/s/*/mcp"),
            ("run https://host.test/mcp?k=KEY", "run https://host.test/mcp?*"),
        ] {
            let (command, address) = read(&line.replace("KEY", KEY));
            assert_eq!(address.shown.join(" "), shown.replace('*', MASK));
            assert!(address.secrets.contains(&KEY.into()), "{line}: {:?}", address.secrets);
            assert_eq!(address.restore(&address.shown), Some(command));
        }
        let (_, address) = read("run --password swordfish --database sales2024 https://host.test/two-words");
        assert_eq!(address.shown.concat().matches(MASK).count(), 3);
        assert!(!address.secrets.concat().contains("sales") && !address.secrets.concat().contains("two"));
        assert_eq!(address.restore(&[MASK.into()]), None);
    }
}
