//! `code_exec`: runs code in a bubblewrap sandbox, and never outside one.

mod filter;
mod language;
mod launch;
mod probe;
mod produced;
mod report;
mod sandbox;
mod settings;
mod usage;
mod view;

use std::{sync::Arc, time::Duration};

use aihummer_model::{Fact, Layout};
use aihummer_runtime::{
    Availability, CallContext, Explanation, Setup, StoredFile, Tool, ToolError, ToolSpec, TypedTool, typed,
};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::{sync::Semaphore, task::spawn_blocking};
use tokio_util::sync::CancellationToken;

use self::{
    language::Language,
    probe::Probe,
    produced::{File, MAX_FILES},
    sandbox::{Job, START_LIMIT},
    settings::{CODE_EXEC, CONCURRENCY, FOLDERS, LONGEST_RUN, Limits},
    view::View,
};

const MAX_CODE_BYTES: usize = 1 << 20;
const LONGEST_QUEUE: Duration = Duration::from_secs(60);
/// A run takes its share of these, so that the number of runs at once can change while some are under way.
const SHARES: u32 = 1 << 20;

pub(crate) fn tool() -> Arc<dyn Tool> {
    typed(CodeExec { probe: Probe::default(), shares: Arc::new(Semaphore::new(SHARES as usize)) })
}

struct CodeExec {
    probe: Probe,
    shares: Arc<Semaphore>,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Python 3, bash or Node.js.
    language: Language,
    /// The whole program. Print what you want to see.
    code: String,
    /// Ids of files that tools returned to you. Each is put in the working folder under its name; a repeated name
    /// gets its position in front, as in 2-data.csv.
    files: Option<Vec<String>>,
}

#[async_trait]
impl TypedTool for CodeExec {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "code_exec".into(),
            title: "Run code".into(),
            group: "Files",
            description: "Runs Python, shell or JavaScript in a fresh sandbox, for calculations and for work on \
                          files. There is no network, so no package can be installed, and nothing is kept between \
                          calls. Files that the code writes to its working folder are returned."
                .into(),
            description_ru: "Запускает код на Python, shell или JavaScript в новой песочнице без сети. Принимает \
                             файлы других инструментов и возвращает файлы, записанные в рабочую папку.",
            settings: settings::ALL.into(),
            can_write: true,
            open_world: false,
            time_limit: LONGEST_QUEUE + START_LIMIT + LONGEST_RUN + Duration::from_secs(90),
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        if !setup.settings.switch(&CODE_EXEC) {
            let remedy = "Run `aihummer settings set AIHUMMER_CODE_EXEC 1`.";
            return Availability::missing("Running code has not been allowed.", remedy, Some(&CODE_EXEC));
        }
        self.probe.availability(setup)
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        let problem = if arguments.code.trim().is_empty() {
            "code is empty. Give the program to run.".into()
        } else if arguments.code.len() > MAX_CODE_BYTES {
            format!("code can have at most {} MB. Pass data in `files`.", MAX_CODE_BYTES >> 20)
        } else if arguments.files.as_ref().is_some_and(|ids| ids.len() > MAX_FILES) {
            format!("files can name at most {MAX_FILES} files.")
        } else {
            return Ok(());
        };
        Err(ToolError::invalid(problem))
    }

    fn writes(&self, _: &Arguments) -> bool {
        true
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        let inputs = arguments.inputs(context).await?;
        let count =
            |count: usize, thing: &str| format!("{count} {thing}{}", if count == 1 { "" } else { "s" });
        let lines = count(arguments.code.lines().count(), "line");
        let with =
            if inputs.is_empty() { String::new() } else { format!(" on {}", count(inputs.len(), "file")) };
        let mut facts: Vec<Fact> = inputs.iter().map(|file| file.fact("Input")).collect();
        facts.push(Fact::new("Sandbox", Limits::of(context.settings()).describe(), Layout::Line));
        let folders = context.settings().text(&FOLDERS);
        facts.extend((!folders.is_empty()).then(|| Fact::new("It can also read", folders, Layout::Line)));
        Ok(Explanation {
            sentence: format!("Run {lines} of {}{with}", arguments.language.interpreter().title),
            context: facts,
            target: folders.into(),
        })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let share =
            self.shares.clone().acquire_many_owned(SHARES / context.settings().number(&CONCURRENCY) as u32);
        let Ok(Ok(turn)) = tokio::time::timeout(LONGEST_QUEUE, share).await else {
            return Err(ToolError::failed(
                "busy",
                "Every sandbox is in use, so the code did not run. Try later.",
            ));
        };
        let inputs = arguments.inputs(context).await?;
        let limits = Limits::of(context.settings());
        let job = Job {
            language: arguments.language,
            code: arguments.code,
            inputs: inputs.into_iter().map(|file| File { name: file.name, bytes: file.bytes }).collect(),
            limits,
            view: View::of(context.setup()),
            max_file_bytes: context.max_file_bytes() as u64,
        };
        let abandoned = CancellationToken::new();
        let _when_dropped = abandoned.clone().drop_guard();
        let ran = spawn_blocking(move || job.run(&abandoned)).await;
        let finished = ran.unwrap_or_else(|error| Err(error.to_string())).map_err(|cause| {
            self.probe.doubt(context.setup());
            ToolError::failed("sandbox_failed", format!("The sandbox failed: {cause}."))
        })?;
        let result = report::report(finished, &limits, context).await;
        // Its files have been in memory until now.
        drop(turn);
        Ok(result)
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let setup = setup.clone();
        let try_each = move || {
            let mut found = Vec::new();
            for language in Language::ALL {
                let interpreter = language.interpreter();
                found.push(match View::of(&setup).has_program(interpreter.program) {
                    true => format!("{} {}", interpreter.title, probe::version(language, &setup)?),
                    false => format!("no {} ({} is not installed)", interpreter.title, interpreter.program),
                });
            }
            Ok(format!("The sandbox runs {}. {}.", found.join(", "), Limits::of(&setup.settings).describe()))
        };
        let verdict = spawn_blocking(try_each).await.unwrap_or_else(|error| Err(error.to_string()));
        verdict.map_err(|cause: String| format!("The sandbox failed: {cause}."))
    }
}

impl Arguments {
    /// The files under the names that the code will see, if the call can run at all.
    async fn inputs(&self, context: &CallContext) -> Result<Vec<StoredFile>, ToolError> {
        let interpreter = self.language.interpreter();
        if !View::of(context.setup()).has_program(interpreter.program) {
            let (title, program) = (interpreter.title, interpreter.program);
            return Err(ToolError::invalid(format!(
                "{title} cannot run here, as {program} is not installed. Use another language."
            )));
        }
        let space = Limits::of(context.settings()).disk_bytes;
        let in_pages = |bytes: usize| bytes.next_multiple_of(4096) as u64;
        let mut used = in_pages(self.code.len());
        let mut files: Vec<StoredFile> = Vec::new();
        for id in self.files.iter().flatten() {
            let mut file = context.file(id).await?;
            used += in_pages(file.bytes.len());
            if used > space {
                let most = space >> 20;
                return Err(ToolError::invalid(format!(
                    "The files take over {most} MB together. Pass fewer."
                )));
            }
            if files.iter().any(|earlier| earlier.name == file.name) {
                file.name = format!("{}-{}", files.len() + 1, file.name);
            }
            if files.iter().any(|earlier| earlier.name == file.name) {
                return Err(ToolError::invalid(format!(
                    "Two files are named {}. Change their order.",
                    file.name
                )));
            }
            files.push(file);
        }
        Ok(files)
    }
}
