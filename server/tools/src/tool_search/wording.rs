//! People say "make", "change" and "my" where APIs say "create", "update" and "authenticated user".

/// A term that APIs commonly use, and what people say for it. A phrase counts even if its words stand
/// apart, as in "turn it off".
const TERMS: [(&str, &str); 26] = [
    (
        "create",
        "make, add, new, open, start, set up, spin up, post, publish, submit, write, leave, file, store, save, register, enable",
    ),
    ("add", "put, attach, give, grant, invite, include"),
    ("get", "show, read, fetch, see, view, look up, display, retrieve, what, who, how, download"),
    ("list", "show, see, view, all, which, what, who, how many, history, browse, read"),
    (
        "update",
        "change, edit, modify, rename, fix, correct, set, close, reopen, mark, dismiss, alter, adjust",
    ),
    ("delete", "remove, erase, drop, destroy, clear, purge, wipe, get rid"),
    ("remove", "delete, kick, take off, take away, take out, revoke, drop, detach"),
    ("search", "find, look for"),
    ("cancel", "stop, abort, halt, kill"),
    ("stop", "shut down, halt, pause"),
    ("disable", "turn off, switch off, deactivate"),
    ("enable", "turn on, switch on, activate"),
    ("upload", "attach"),
    ("compare", "diff, difference"),
    ("transfer", "hand over, move"),
    ("request", "ask"),
    ("latest", "newest, most recent, last"),
    ("redeliver", "resend"),
    ("dispatch", "trigger"),
    ("authenticated user", "i, my, me, mine, myself"),
    ("user", "someone, somebody, person, people, account, profile, employee"),
    ("repository", "repo, repos"),
    ("organization", "org, orgs, organisation, company"),
    ("pull request", "pr, prs"),
    ("issue", "bug, ticket"),
    ("configuration", "config, settings"),
];

/// The request, followed by the terms that it may mean.
pub(super) fn with_usual_terms(request: &str) -> String {
    let lowered = request.to_lowercase();
    let words: Vec<&str> = lowered.split(|letter: char| !letter.is_alphanumeric()).collect();
    let is_said = |phrase: &str| phrase.split(' ').all(|word| words.contains(&word));
    let meant = TERMS.iter().filter(|(_, phrases)| phrases.split(", ").any(is_said)).map(|(term, _)| *term);
    std::iter::once(request).chain(meant).collect::<Vec<_>>().join(" ")
}
