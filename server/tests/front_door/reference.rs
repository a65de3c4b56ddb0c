//! The manual's settings and tools pages are made from the declarations. `make reference` rewrites them.

use std::{collections::BTreeSet, fmt::Write, path::PathBuf, sync::Arc};

use aihummer_runtime::{
    Kind, Setting, Tool, arguments_of, declared_settings, spell_duration, with_call_result,
};

pub fn all_tools() -> Vec<Arc<dyn Tool>> {
    with_call_result(aihummer_tools::tools(Arc::default()))
}

#[derive(Clone, Copy)]
struct Language(&'static str);

impl Language {
    fn pick<T>(self, english: T, russian: T) -> T {
        if self.0 == "en" { english } else { russian }
    }

    fn folder(self) -> PathBuf {
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../share/docs").join(self.0)
    }
}

const LANGUAGES: [Language; 2] = [Language("en"), Language("ru")];

fn settings_page(language: Language) -> String {
    let mut page = String::from(language.pick(
        "# Settings reference\n\nEvery setting applies at once. [Configuration](configuration.md) says where values come from.\n",
        "# Справочник настроек\n\nЛюбая настройка действует сразу. Откуда берутся значения, сказано в разделе \
         [Конфигурация](configuration.md).\n",
    ));
    for setting in declared_settings(&all_tools(), &aihummer_tools::notifiers()) {
        let help = language.pick(setting.help, setting.help_ru);
        write!(page, "\n## {}\n\n{help}\n\n{}.\n", setting.key, facts(setting, language).join(". ")).unwrap();
    }
    page
}

fn facts(setting: &Setting, language: Language) -> Vec<String> {
    let default = match setting.default {
        "" => language.pick("Empty by default", "По умолчанию пусто").into(),
        value => format!("{}: `{value}`", language.pick("Default", "По умолчанию")),
    };
    let range = |min: String, max: String| {
        language.pick(format!("From {min} to {max}"), format!("От {min} до {max}"))
    };
    let values = match setting.kind {
        Kind::Number { min, max } => Some(range(min.to_string(), max.to_string())),
        Kind::Duration { min, max } => Some(range(spell_duration(min), spell_duration(max))),
        Kind::Choice(choices) => {
            Some(format!("{}: `{}`", language.pick("One of", "Одно из"), choices.join("`, `")))
        }
        _ => None,
    };
    let stored = setting
        .stored_only
        .then(|| language.pick("The environment cannot set it", "Из окружения не задаётся").into());
    let secret = setting.secret.then(|| language.pick("Secret", "Секрет").into());
    [Some(default), values, stored, secret].into_iter().flatten().collect()
}

fn tools_page(language: Language) -> String {
    let mut page = String::from(language.pick(
        "# Tools reference\n\nEvery tool, with its arguments as the model reads them. Required ones are in bold.\n",
        "# Справочник инструментов\n\nВсе инструменты. Аргументы описаны по-английски — так, как их читает модель. \
         Обязательные выделены.\n",
    ));
    for tool in all_tools() {
        let spec = tool.spec();
        write!(
            page,
            "\n## {}\n\n{}\n\n",
            spec.name,
            language.pick(spec.description.as_str(), spec.description_ru)
        )
        .unwrap();
        page += language.pick("| Argument | Type | Meaning |\n", "| Аргумент | Тип | Описание |\n");
        page += "|---|---|---|\n";
        for argument in arguments_of(&tool.input_schema()) {
            let bold = if argument.required { "**" } else { "" };
            let kind = if argument.choices.is_empty() {
                argument.kind
            } else {
                format!("`{}`", argument.choices.join("`, `"))
            };
            writeln!(
                page,
                "| {bold}`{}`{bold} | {kind} | {} |",
                argument.name,
                argument.description.replace('|', r"\|")
            )
            .unwrap();
        }
        let effect = match spec.can_write {
            true => language.pick("It can write", "Может писать"),
            false => language.pick("It does not write", "Не пишет"),
        };
        let limit = language.pick("Time limit", "Предел времени");
        write!(page, "\n{effect}. {limit}: {}.", spell_duration(spec.time_limit)).unwrap();
        let links: Vec<_> = spec
            .settings
            .iter()
            .map(|s| format!("[{}](settings.md#{})", s.key, aihummer_library::anchor(s.key)))
            .collect();
        if !links.is_empty() {
            write!(page, " {}: {}.", language.pick("Settings", "Настройки"), links.join(", ")).unwrap();
        }
        page += "\n";
    }
    page
}

#[test]
fn the_reference_pages_are_current() {
    for language in LANGUAGES {
        for (name, page) in [("settings.md", settings_page(language)), ("tools.md", tools_page(language))] {
            let path = language.folder().join(name);
            if std::env::var_os("UPDATE_REFERENCE").is_some() {
                std::fs::write(&path, &page).unwrap();
            }
            assert!(
                std::fs::read_to_string(&path).unwrap() == page,
                "{} is stale: run `make reference`",
                path.display()
            );
        }
    }
}

#[test]
fn the_manual_has_the_same_pages_in_both_languages_and_no_dead_link() {
    let pages = |language: Language| -> BTreeSet<_> {
        language.folder().read_dir().unwrap().map(|e| e.unwrap().file_name()).collect()
    };
    assert_eq!(pages(LANGUAGES[0]), pages(LANGUAGES[1]));
    for language in LANGUAGES {
        for name in pages(language) {
            let text = std::fs::read_to_string(language.folder().join(&name)).unwrap();
            for link in text
                .split("](")
                .skip(1)
                .filter_map(|rest| rest.split(')').next())
                .filter(|link| !link.contains("://"))
            {
                let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
                let target =
                    language.folder().join(if file.is_empty() { name.to_str().unwrap() } else { file });
                let target = String::from_utf8_lossy(&std::fs::read(target).unwrap_or_default()).into_owned();
                let mut headings = target
                    .lines()
                    .filter(|line| line.starts_with('#'))
                    .map(|line| line.trim_start_matches(['#', ' ']));
                let is_alive = !target.is_empty()
                    && (anchor.is_empty()
                        || headings.any(|heading| aihummer_library::anchor(heading) == anchor));
                assert!(is_alive, "{}/{} links to {link}", language.0, name.display());
            }
        }
    }
}
