//! The forms that set a source up. A document is too large for a server function's arguments.

use aihummer_app::server::Visit;
use aihummer_app::{FORM_FIELD, Outcome};
use aihummer_model::{AdminError, AuthKind, MAX_SOURCE_DOCUMENT_MB, SourceDraft};
use aihummer_runtime::{Actor, MAX_DOCUMENT_BYTES, NewSource, may_hold_a_secret, read_command};
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use axum::{Extension, Json};
use multer::{Constraints, Multipart, SizeLimit};

use super::{MAX_BODY_BYTES, Refusal, pages, uploads};

/// They are not put back into a form that was refused.
const SECRET_FIELDS: [&str; 3] = ["secret", "headers", "environment"];
/// Nor are these, if they may hold a secret.
const ADDRESS_FIELDS: [&str; 5] = ["url", "base_url", "command", "variables", "token_url"];

#[derive(Default)]
struct Form {
    fields: Vec<(String, String)>,
    document: Option<Vec<u8>>,
}

/// From the wasm.
pub async fn save(Extension(visit): Extension<Visit>, request: Request) -> Result<Json<Outcome>, Refusal> {
    let (request, body) = request.into_parts();
    let form = Form::read(uploads::boundary(&request).unwrap_or_default(), body).await?;
    Ok(Json(form.run(visit).await?))
}

/// Any form of the Sources pages, posted without wasm.
pub async fn submit(Extension(visit): Extension<Visit>, request: Request) -> Result<Response, Refusal> {
    let (request, body) = request.into_parts();
    let Some(boundary) = uploads::boundary(&request) else {
        return uploads::without_files(visit, request, body).await;
    };
    let form = Form::read(boundary, body).await?;
    let (id, mut typed) = (form.text(FORM_FIELD), form.fields.clone());
    typed.retain(|(name, _)| !SECRET_FIELDS.contains(&name.as_str()));
    typed.retain(|(name, text)| !(ADDRESS_FIELDS.contains(&name.as_str()) && may_hold_a_secret(text)));
    let reply = form.run(visit.clone()).await.map_err(Into::into);
    pages::answer(visit, request, id, typed, reply).await
}

impl Form {
    async fn read(boundary: String, body: Body) -> Result<Self, AdminError> {
        let limit = SizeLimit::new().whole_stream((MAX_DOCUMENT_BYTES + MAX_BODY_BYTES) as u64);
        let mut parts = Multipart::with_constraints(
            body.into_data_stream(),
            boundary,
            Constraints::new().size_limit(limit),
        );
        let broken = |_| {
            AdminError::invalid(
                "document",
                format!("The upload broke off, or is larger than {MAX_SOURCE_DOCUMENT_MB} MB."),
            )
        };
        let mut form = Self::default();
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            match part.file_name() {
                // That of a file field in which none was chosen.
                Some("") => {}
                Some(_) => form.document = Some(part.bytes().await.map_err(broken)?.into()),
                None => form
                    .fields
                    .push((part.name().unwrap_or_default().into(), part.text().await.map_err(broken)?)),
            }
        }
        Ok(form)
    }

    fn text(&self, name: &str) -> String {
        self.fields.iter().find(|(field, _)| field == name).map(|(_, text)| text.clone()).unwrap_or_default()
    }

    fn draft(&self) -> Result<SourceDraft, AdminError> {
        let lines = |name| self.text(name).lines().map(String::from).collect();
        let auth: Option<AuthKind> = self.text("auth").parse().ok();
        if self.document.is_some() && !self.text("url").trim().is_empty() {
            return Err(AdminError::invalid("url", "Give a file or a URL, not both."));
        }
        Ok(SourceDraft {
            url: self.text("url"),
            command: read_command(&self.text("command"))?,
            base_url: self.text("base_url"),
            variables: lines("variables"),
            clear_credentials: false,
            auth,
            user: self.text("user"),
            // While its field is hidden, a browser may have filled it with the admin's own password.
            secret: auth.map(|_| self.text("secret")).unwrap_or_default(),
            key_place: self.text("key_place"),
            token_url: self.text("token_url"),
            scope: self.text("scope"),
            headers: lines("headers"),
            environment: lines("environment"),
        })
    }

    async fn run(self, Visit { runtime, user, .. }: Visit) -> Result<Outcome, AdminError> {
        let by = Actor::User(user.ok_or(AdminError::LoggedOut)?);
        let (name, draft) = (self.text("name"), self.draft()?);
        match (self.text("do").as_str(), self.text("kind").parse()) {
            ("add", Ok(kind)) => {
                let new = NewSource { name, kind, draft, document: self.document, only: "none".into() };
                let (name, _) = runtime.add_source(&by, new).await?;
                Ok(Outcome::said(format!("Added {name}. Now pick its operations."))
                    .then_go(format!("/admin/sources/{name}")))
            }
            ("update", _) => {
                let effects = runtime.update_source(&by, &name, &draft).await?;
                Ok(Outcome::said(format!("Saved {name}. It applies from the next call.")).and(effects))
            }
            ("refresh", _) => {
                let effects = runtime.refresh_source(&by, &name, self.document).await?;
                Ok(Outcome::effects(effects, format!("Read {name} again. None of its tools has changed.")))
            }
            _ => Err(AdminError::invalid("", "This is not a form.")),
        }
    }
}
