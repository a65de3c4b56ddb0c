//! Every change is a form. Without wasm it posts to its own page, which runs the server function and renders
//! the outcome; with wasm it posts to the server function, and the page stays.

use aihummer_model::AdminError;
use leptos::ev::SubmitEvent;
use leptos::form::form_data_from_event;
use leptos::prelude::*;
use leptos::serde_json;
use leptos::server_fn::request::browser::Request;
use leptos::task::spawn_local;
use leptos::web_sys::{HtmlFormElement, UrlSearchParams};
use wasm_bindgen::JsValue;

use super::{Address, Cues, browser, dynamic, icon};
use crate::{FORM_FIELD, Failure, Opening, Outcome, Reply, Shown};

#[derive(Clone, PartialEq)]
pub struct Toast {
    pub lines: Vec<String>,
    pub failed: bool,
}

/// The state of all forms. It lives outside them, so a form that is rendered again loses nothing.
#[derive(Clone, Copy)]
pub struct Forms {
    pub pending: RwSignal<Vec<String>>,
    pub failed: RwSignal<Option<(String, AdminError)>>,
    pub shown: RwSignal<Option<Shown>>,
    pub toast: RwSignal<Option<Toast>>,
    typed: StoredValue<Vec<(String, String)>>,
    address: Address,
    cues: Cues,
}

impl Forms {
    pub fn provide(opening: &Opening, address: Address, cues: Cues) -> Self {
        let forms = Self {
            pending: RwSignal::default(),
            failed: RwSignal::default(),
            shown: RwSignal::default(),
            toast: RwSignal::default(),
            // The context is there on the server only.
            typed: StoredValue::new(
                use_context::<Opening>().map(|opening| opening.typed).unwrap_or_default(),
            ),
            address,
            cues,
        };
        match opening.posted.clone() {
            Some((_, Ok(outcome))) => forms.show(outcome),
            Some((form, Err(Failure(error)))) => forms.failed.set(Some((form, error))),
            None => {}
        }
        provide_context(forms);
        forms
    }

    pub fn say(self, lines: Vec<String>, failed: bool) {
        self.toast.set((!lines.is_empty()).then_some(Toast { lines, failed }));
    }

    fn show(self, outcome: Outcome) {
        self.say(outcome.said, false);
        if outcome.shown.is_some() {
            self.shown.set(outcome.shown);
        }
    }

    /// Shows the form as busy until the reply is in, then acts on it. Says whether it succeeded.
    pub async fn settle(self, form: String, reply: impl Future<Output = Reply<Outcome>>) -> bool {
        self.pending.write().push(form.clone());
        self.failed.set(None);
        let reply = reply.await;
        browser::close_popover();
        match reply {
            Ok(Outcome { go: Some(url), reload: true, .. }) => {
                browser::load(&url);
                return false;
            }
            Ok(mut outcome) => {
                if let Some(url) = outcome.go.take() {
                    self.address.go(url);
                    // Only the frame stays, and this cue reaches it.
                    self.cues.approvals.notify();
                } else {
                    self.cues.notify_all();
                }
                self.show(outcome);
            }
            Err(Failure(AdminError::LoggedOut)) => browser::leave(),
            Err(Failure(error)) => {
                self.failed.set(Some((form.clone(), error)));
                self.cues.notify_all();
                request_animation_frame(|| browser::focus("[aria-invalid=true]"));
            }
        }
        self.pending.write().retain(|other| *other != form);
        self.failed.with_untracked(|failed| failed.as_ref().is_none_or(|(failed, _)| *failed != form))
    }

    fn submit(self, action: &'static str, form: String, with_file: bool, event: &SubmitEvent) {
        event.prevent_default();
        let Ok(fields) = form_data_from_event(event) else { return };
        let fields: JsValue = match UrlSearchParams::new_with_str_sequence_sequence(&fields) {
            _ if with_file => fields.into(),
            Ok(encoded) => encoded.into(),
            Err(_) => return,
        };
        if self.pending.read_untracked().contains(&form) {
            return;
        }
        let element: HtmlFormElement = event_target(event);
        spawn_local(async move {
            let reply = async { post(action, fields).await.unwrap_or_else(|| Err(Failure::no_answer())) };
            if self.settle(form, reply).await && !element.class_list().contains("keep") {
                element.reset();
            }
        });
    }
}

pub async fn post(action: &str, body: impl Into<JsValue>) -> Option<Reply<Outcome>> {
    let response = Request::post(action).body(body).ok()?.send().await.ok()?;
    let body = response.binary().await.ok()?;
    if response.ok() {
        serde_json::from_slice(&body).ok().map(Ok)
    } else {
        serde_json::from_slice(&body).ok().map(Err)
    }
}

pub fn forms() -> Forms {
    expect_context()
}

/// The form that is being built. Its parts must be built with it, not later in a closure.
#[derive(Clone, Copy)]
pub(super) struct ThisForm {
    pub forms: Forms,
    pub id: StoredValue<String>,
    /// The fields that show their own errors.
    pub fields: StoredValue<Vec<String>>,
}

impl ThisForm {
    pub fn error(self) -> Option<AdminError> {
        let (form, error) = self.forms.failed.get()?;
        (Some(form) == self.id.try_get_value()).then_some(error)
    }

    /// What was typed into a field before a post without wasm.
    pub fn typed(self, name: &str) -> Option<String> {
        let typed = self.forms.typed.read_value();
        let value =
            |name: &str| typed.iter().find(|(field, _)| field == name).map(|(_, value)| value.clone());
        (value(FORM_FIELD)? == *self.id.read_value()).then(|| value(name))?
    }

    /// An element id that no other form has.
    pub fn element_id(self, name: &str) -> String {
        let id = self.id.read_value();
        format!("{}-{}", super::escape(id.trim_start_matches("/admin/api/")), super::escape(name))
    }
}

#[component]
pub fn Form(
    /// The path of the server function.
    action: &'static str,
    /// Tells it from other forms with the same action.
    #[prop(optional, into)]
    about: String,
    /// With `keep`, the fields keep their text after a success.
    #[prop(optional)]
    class: &'static str,
    /// It is sent as multipart, which no server function reads.
    #[prop(optional)]
    with_file: bool,
    children: Children,
) -> impl IntoView {
    let forms = forms();
    let id = format!("{action} {about}");
    let this = ThisForm { forms, id: StoredValue::new(id.clone()), fields: StoredValue::default() };
    provide_context(this);
    let children = children();
    let fields = this.fields.get_value();
    let problem = dynamic(move || {
        let beside_a_field =
            |error: &AdminError| matches!(error, AdminError::Invalid { field, .. } if fields.contains(field));
        this.error()
            .filter(|error| !beside_a_field(error))
            .map(|error| problem(None, error.to_string()))
            .into_any()
    });
    let (busy, submitted) = (id.clone(), id.clone());
    view! {
        <form
            method="post"
            enctype=with_file.then_some("multipart/form-data")
            class=class
            aria-busy=move || forms.pending.read().contains(&busy).then_some("true")
            on:submit=move |event| forms.submit(action, submitted.clone(), with_file, &event)
        >
            {hidden(FORM_FIELD, id)}
            {children}
            {problem}
        </form>
    }
    .into_any()
}

pub fn problem(id: Option<String>, message: String) -> AnyView {
    view! { <p class="problem" role="alert" id=id>{icon("alert")}{message}</p> }.into_any()
}

pub fn hidden(name: &'static str, value: impl Into<String>) -> AnyView {
    view! { <input type="hidden" name=name value={value.into()} /> }.into_any()
}

/// A hidden field that outlives a failed post without wasm.
pub fn carried(name: &'static str, value: String) -> AnyView {
    hidden(name, expect_context::<ThisForm>().typed(name).unwrap_or(value))
}

pub fn submit(class: &'static str, label: impl Into<String>) -> AnyView {
    view! { <button class=class>{label.into()}</button> }.into_any()
}

/// One of a form's several buttons.
pub fn choice(
    class: &'static str,
    label: &'static str,
    name: &'static str,
    value: impl Into<String>,
) -> AnyView {
    view! { <button class=class name=name value={value.into()}>{label}</button> }.into_any()
}

/// Submits `on`, set to the opposite of the present state.
pub fn switch(label: String, on: bool, locked: bool) -> AnyView {
    view! {
        <button
            class="switch"
            role="switch"
            name="on"
            value={(!on).to_string()}
            aria-checked=on.to_string()
            aria-label=label
            disabled=locked
        ></button>
    }
    .into_any()
}

/// A button that asks before its form is sent. The question is a popover, which needs no script.
#[component]
pub fn Confirm(
    label: &'static str,
    #[prop(into)] question: String,
    #[prop(into)] consequence: String,
    #[prop(optional)] class: &'static str,
    /// The fields and buttons of the answer. Without any, a red button repeats the label.
    #[prop(optional)]
    children: Option<Children>,
) -> impl IntoView {
    let id = expect_context::<ThisForm>().element_id(label);
    let (opener, closer, name) = (id.clone(), id.clone(), question.clone());
    view! {
        <button type="button" class=class popovertarget=opener>{label}</button>
        <div class="dialog" popover="auto" role="dialog" id=id aria-label=name>
            <strong>{question}</strong>
            <p>{consequence}</p>
            <div class="answers">
                <button type="button" class="cancel" popovertarget=closer autofocus>"Cancel"</button>
                {children.map_or_else(|| submit("danger solid", label), |children| children())}
            </div>
        </div>
    }
    .into_any()
}
