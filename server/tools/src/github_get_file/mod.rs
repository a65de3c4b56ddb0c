//! `github_get_file`: a file or a folder's listing, from GitHub or an Enterprise Server.

mod api;
mod contents;
mod location;

use std::time::Duration;

use aihummer_egress::Who;
use aihummer_runtime::{
    Availability, CallContext, Explanation, Kind, Setting, Setup, ToolError, ToolSpec, TypedTool,
    network::AIRGAPPED,
};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::{
    api::{Api, RateLimit},
    contents::Contents,
    location::Location,
};
use crate::web;

static GITHUB_TOKEN: Setting = Setting {
    key: "AIHUMMER_GITHUB_TOKEN",
    title: "GitHub token",
    group: web::GROUP,
    help: "For private repositories and a higher rate limit. A fine-grained token needs \"Contents: read\".",
    help_ru: "Для закрытых репозиториев и повышенного лимита запросов. Токену с точными правами нужно \
              право «Contents: read».",
    kind: Kind::Text,
    default: "",
    stored_only: true,
    secret: true,
};

static GITHUB_URL: Setting = Setting {
    key: "AIHUMMER_GITHUB_URL",
    title: "GitHub address",
    group: web::GROUP,
    help: "For GitHub Enterprise, the address of the site or of its API.",
    help_ru: "Для GitHub Enterprise — адрес сайта или его API.",
    kind: Kind::Url(&["https", "http"]),
    default: "https://github.com",
    stored_only: true,
    secret: false,
};

#[derive(Default)]
pub struct GithubGetFile {
    limit: RateLimit,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A link to a repository, file or folder, as copied from a browser. Give this or repo.
    url: Option<String>,
    /// The repository, as owner/name.
    repo: Option<String>,
    /// A file or folder in the repository; its root by default.
    path: Option<String>,
    /// A branch, tag or commit; the default branch by default.
    #[serde(rename = "ref")]
    git_ref: Option<String>,
    /// Where to continue in a long file or listing, from an earlier result's next_offset.
    offset: Option<u64>,
}

#[async_trait]
impl TypedTool for GithubGetFile {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "github_get_file".into(),
            title: "GitHub file".into(),
            group: web::GROUP,
            description:
                "Read a file from a GitHub repository, or list a folder. Give a pasted link as url, or \
                          repo with a path."
                    .into(),
            description_ru: "Читает файл из репозитория GitHub или выводит содержимое папки. Принимает и ссылку, \
                             скопированную из браузера.",
            settings: vec![&GITHUB_TOKEN, &GITHUB_URL, &AIRGAPPED],
            can_write: false,
            open_world: true,
            time_limit: Duration::from_secs(90),
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        let is_public = |api: Api| api.is_hosted() || web::screen(&api.base, Who::Tool, setup).is_err();
        match setup.settings.switch(&AIRGAPPED) && Api::new(setup, &self.limit).is_ok_and(is_public) {
            true => Availability::air_gapped(
                "GitHub is on the public internet.",
                "Set AIHUMMER_GITHUB_URL to an Enterprise Server on the internal network.",
                &GITHUB_URL,
            ),
            false => Availability::On,
        }
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        Location::read(arguments).map(drop)
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        let (api, location) = self.locate(arguments, context)?;
        let at = location.git_ref.as_ref().map(|name| format!(" at {name}")).unwrap_or_default();
        let sentence =
            format!("Read /{} of {}{at} on {}", location.path.join("/"), location.full_name(), api.site());
        Ok(Explanation { sentence, context: Vec::new(), target: api.base.origin().ascii_serialization() })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let (api, location) = self.locate(&arguments, context)?;
        Contents::fetch(api, location).await?.into_result(arguments.offset, context).await
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let api = Api::new(setup, &self.limit).map_err(|error| error.to_string())?;
        if api.is_hosted() && !api.has_token() {
            return Ok(
                "No token is set, so there is nothing to try: it reads public repositories only.".into()
            );
        }
        // This route costs no quota, but an Enterprise Server without limits answers 404 there.
        let route = if api.is_hosted() { "rate_limit" } else { "meta" };
        let answer = api.get_json(api.url([route]), api::JSON).await.map_err(|error| error.to_string())?;
        let access = if api.has_token() { "accepts the token" } else { "answers without a token" };
        let left =
            answer["rate"]["remaining"].as_u64().map(|left| format!("; {left} requests are left this hour"));
        Ok(format!("{} {access}{}.", api.site(), left.unwrap_or_default()))
    }
}

impl GithubGetFile {
    fn locate<'a>(
        &'a self,
        arguments: &Arguments,
        context: &'a CallContext,
    ) -> Result<(Api<'a>, Location), ToolError> {
        let (api, location) = (Api::new(context.setup(), &self.limit)?, Location::read(arguments)?);
        match &location.host {
            Some(host) if host != api.site() => Err(ToolError::invalid(format!(
                "That link is on {host}, but this tool reads from {}. Use web_fetch for it.",
                api.site()
            ))),
            _ => Ok((api, location)),
        }
    }
}
