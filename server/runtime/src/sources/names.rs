//! Names for imported tools, in the form that every model provider takes: `[a-z][a-z0-9_]{0,62}`.

use std::collections::{HashMap, HashSet};

use heck::ToSnakeCase;

use crate::{digest, text::prefix};

const MAX_CHARS: usize = 63;
const HASH_CHARS: usize = 6;

/// A name for each operation, given by its id and what it calls itself. All that clash get a hash of their id,
/// so that no name depends on the order of the operations.
pub(super) fn assign(source: &str, operations: &[(&str, &str)], taken: &mut HashSet<String>) -> Vec<String> {
    let plain: Vec<String> = (operations.iter())
        .map(|(_, own)| format!("{source}_{}", deunicode::deunicode(prefix(own, 256)).to_snake_case()))
        .collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    plain.iter().for_each(|name| *uses.entry(name).or_default() += 1);

    let name = |(plain, (id, _)): (&String, &(&str, &str))| {
        let fits = plain.len() <= MAX_CHARS && !plain.ends_with('_') && uses[plain.as_str()] == 1;
        let stem = prefix(plain, MAX_CHARS - HASH_CHARS - 1).trim_end_matches('_');
        let (mut name, mut hash) = (fits.then(|| plain.clone()), id.to_string());
        loop {
            if let Some(name) = name.filter(|name| taken.insert(name.clone())) {
                return name;
            }
            hash = digest(&hash);
            name = Some(format!("{stem}_{}", &hash[..HASH_CHARS]));
        }
    };
    plain.iter().zip(operations).map(name).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn names_read_as_their_operations_do() {
        let operations =
            [("1", "repos/get-content"), ("2", "listHTTPPets"), ("3", "Счёт"), ("4", "get_file")];
        let names = assign("github", &operations, &mut HashSet::from(["github_get_file".into()]));
        assert_eq!(names[..3], ["github_repos_get_content", "github_list_http_pets", "github_schiot"]);
        assert_eq!(names[3], format!("github_get_file_{}", &digest("4")[..6]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn names_are_portable_unique_and_free_of_order(own in prop::collection::vec("[aB_/-]{0,3}|.{0,90}", 0..12)) {
            let ids: Vec<String> = (0..own.len()).map(|id| id.to_string()).collect();
            let mut operations: Vec<_> = ids.iter().zip(&own).map(|(id, own)| (&**id, &**own)).collect();
            let mut names = assign("api", &operations, &mut HashSet::new());
            let portable = regex::Regex::new("^[a-z][a-z0-9_]{0,62}$").unwrap();
            prop_assert!(names.iter().all(|name| portable.is_match(name)), "{names:?}");
            prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len());
            operations.reverse();
            names.reverse();
            prop_assert_eq!(assign("api", &operations, &mut HashSet::new()), names);
        }
    }
}
