//! `deep_research`: rounds of searching and reading, and a report whose citations point at what was read.

mod evidence;
mod planning;
mod report;
mod steps;

use std::{collections::HashSet, time::Duration};

use aihummer_library::models::{LLM_KEY, LLM_MODEL, LLM_URL, Model};
use aihummer_runtime::{CallContext, Explanation, Kind, Setting, Setup, ToolError, ToolSpec, TypedTool};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use self::{evidence::Evidence, planning::Author, steps::Steps};
use crate::{query, web};

const GROUP: &str = "Knowledge";
const MAX_ROUNDS: usize = 3;
const MAX_TIME: Duration = Duration::from_secs(15 * 60);

static MAX_STEPS: Setting = Setting {
    key: "AIHUMMER_RESEARCH_MAX_STEPS",
    title: "Steps of one research",
    group: GROUP,
    help: "How many searches and reads one call of deep_research may make.",
    help_ru: "Сколько раз один вызов deep_research может искать и читать.",
    kind: Kind::Number { min: 1, max: 200 },
    default: "30",
    stored_only: false,
    secret: false,
};

static TIME: Setting = Setting {
    key: "AIHUMMER_RESEARCH_TIME",
    title: "Time for one research",
    group: GROUP,
    help: "When it is up, deep_research answers with what it has found.",
    help_ru: "Когда время выходит, deep_research отвечает тем, что успел найти.",
    kind: Kind::Duration { min: Duration::from_secs(1), max: MAX_TIME },
    default: "3m",
    stored_only: false,
    secret: false,
};

pub struct DeepResearch;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// What to find out. It may be several questions, each complete by itself.
    question: String,
    /// False keeps the question off the web. By default the web is searched if you may use web_search.
    web: Option<bool>,
    /// The most searches and reads to make. The admin's limit is the default, and cannot be raised.
    max_steps: Option<usize>,
}

#[async_trait]
impl TypedTool for DeepResearch {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "deep_research".into(),
            title: "Research a question".into(),
            group: GROUP,
            description: "Researches a broad question in several rounds, in the knowledge base, the documentation \
                          and the web, and returns a report or a brief of quotations, with numbered citations. It \
                          can take minutes: if it answers running, collect it with call_result. For one fact, a \
                          search is quicker."
                .into(),
            description_ru: "Исследует широкий вопрос в несколько проходов по базе знаний, документации и вебу. \
                             Возвращает отчёт или подборку цитат с пронумерованными источниками.",
            settings: vec![&MAX_STEPS, &TIME, &LLM_URL, &LLM_MODEL, &LLM_KEY],
            can_write: false,
            open_world: true,
            time_limit: MAX_TIME + Duration::from_secs(60),
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        if arguments.max_steps == Some(0) {
            return Err(ToolError::invalid("max_steps must be at least 1."));
        }
        query::validate(&arguments.question, None)
            .map_err(|error| ToolError::invalid(error.to_string().replace("query", "question")))
    }

    async fn explain(&self, arguments: &Arguments, _: &CallContext) -> Result<Explanation, ToolError> {
        Ok(Explanation {
            sentence: format!("Research “{}”", arguments.question), ..Explanation::default()
        })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let (began, time) = (Instant::now(), context.settings().duration(&TIME));
        let mut author = Author::new(Model::writer(context.setup()), &arguments.question);
        // A model is left a third of the time to write in.
        let search_end = began + if author.has_model() { time * 2 / 3 } else { time };
        // A model that hangs must not use up the time to search in.
        let planning_end = || Instant::now() + time / 6;
        let budget =
            (context.settings().number(&MAX_STEPS) as usize).min(arguments.max_steps.unwrap_or(usize::MAX));
        let mut steps = Steps::new(context, budget, search_end, arguments.web != Some(false))?;
        let mut evidence = Evidence::new(context.max_chars() * 3 / 4, author.has_model());

        context.progress(0.0, "Planning");
        let mut parts = author.split(planning_end()).await;
        let (mut queries, mut asked) = (parts.clone(), HashSet::new());
        for round in 1..=MAX_ROUNDS {
            queries.retain(|query| asked.insert(query.to_lowercase()));
            if queries.is_empty() {
                break;
            }
            steps.gather(&queries, &mut evidence, round == MAX_ROUNDS).await?;
            if round == MAX_ROUNDS || steps.is_spent() {
                break;
            }
            queries = author.follow_up(&mut parts, &evidence, planning_end()).await?;
        }

        context.progress(steps.taken() as f64 + 1.0, "Writing");
        let findings = evidence.choose(&parts)?;
        let report = author.write(&findings, began + time).await;
        Ok(web::without_nulls(json!({
            "kind": report.kind,
            "report": report.text,
            "citations": report.citations,
            "steps": steps.taken(),
            "note": web::join_notes(author.notes.into_iter().chain(steps.notes).map(Some)),
        })))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let Some(model) = Model::writer(setup) else {
            return Ok(format!("It gives briefs of quotations. For written reports, set {}.", LLM_MODEL.key));
        };
        match model.write("Answer with one word.", "Are you ready?", Duration::from_secs(60)).await {
            Ok(_) => Ok(format!("The model {} answers.", model.name())),
            Err(cause) => Err(format!("It gives only briefs, as the model failed: {cause}.")),
        }
    }
}
