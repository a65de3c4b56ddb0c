#[cfg(feature = "ssr")]
use aihummer_library::Knowledge;
use leptos::task::spawn_local;
use leptos::web_sys::HtmlInputElement;
use wasm_bindgen::JsCast;

use crate::kit::prelude::*;

const ACCEPTED: &str = ".md,.markdown,.mdx,.txt,.html,.htm,.pdf,.docx,.csv,.tsv,.xlsx";
const MAX_LISTED: usize = 200;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Shelf {
    total: u32,
    /// The first of those whose names match the query.
    documents: Vec<DocumentView>,
    matching: u32,
    hits: Vec<KnowledgeHit>,
}

#[server(prefix = "/admin/api", endpoint = "knowledge", input = Json)]
async fn get_shelf(query: String) -> Reply<Shelf> {
    let (runtime, library) = (admin()?.runtime, server::visit()?.library);
    let snapshot = runtime.snapshot().await?;
    let mut documents = Knowledge::list(snapshot.setup()).await?;
    let total = documents.len() as u32;
    documents.retain(|document| matches(&query, &[&document.name, &document.title]));
    let matching = documents.len() as u32;
    documents.truncate(MAX_LISTED);
    let hits = match query.trim() {
        "" => Vec::new(),
        query => library.knowledge.search(snapshot.setup(), query, 10).await?.hits,
    };
    Ok(Shelf { total, documents, matching, hits })
}

#[server(prefix = "/admin/api", endpoint = "delete_document")]
async fn delete_document(name: String) -> Reply<Outcome> {
    let Caller { runtime, by, .. } = admin()?;
    let effects = Knowledge::remove(&runtime, &by, &name).await?;
    Ok(Outcome::said(format!("Deleted {name}.")).and(effects))
}

pub fn page() -> AnyView {
    let (query, activity) = (address().watch("q"), cues().activity);
    let fetch = move || {
        activity.track();
        get_shelf(query.get())
    };
    let list = live(fetch, move |shelf| {
        let documents = rows(move || shelf.get().documents, |document: &DocumentView| &document.name, row);
        let hits = Memo::new(move |_| shelf.read().hits.clone());
        let hits = dynamic(move || each(hits.get(), passage));
        let nothing = empty_list(
            move || shelf.read().total == 0,
            "knowledge",
            "No documents yet",
            "Add a file, and agents get search_knowledge.",
        );
        let more = dynamic(move || {
            let matching = shelf.read().matching;
            when(matching as usize > MAX_LISTED, || {
                quiet(format!("The first {MAX_LISTED} of {matching}. Search to find the others."))
            })
        });
        div("stack", [div("list", [documents, hits, nothing]), more])
    });
    view! {
        <Page title="Knowledge" purpose="Documents that every agent can search and cite.">
            {upload()}
            {div("toolbar", [search_box("Search documents and their text")])}
            {list}
        </Page>
    }
    .into_any()
}

fn row(document: DocumentView) -> AnyView {
    let DocumentView { name, file_bytes, passages, added_by, added_at, .. } = document;
    let details =
        format!("{}, {} KB, added by {added_by}", count(passages, "passage"), (file_bytes + 1023) / 1024);
    let about = div("grow", [div("name", [visible(&name)]), span("sub", details)]);
    let question = format!("Delete {name}?");
    let delete = view! {
        <Form action=DeleteDocument::PATH about=name.clone()>
            {hidden("name", name)}
            <Confirm label="Delete" class="danger" question consequence="It leaves search results at once." />
        </Form>
    };
    div("row document", [about, ago(added_at), delete.into_any()])
}

fn passage(hit: KnowledgeHit) -> AnyView {
    div("row passage", [div("grow", [span("sub", hit.source), div("verbatim", [visible(&hit.text)])])])
}

fn upload() -> AnyView {
    let (forms, cues) = (forms(), cues());
    // The file in hand, how many are done, and how many there are.
    let progress = RwSignal::new(None::<(String, usize, usize)>);
    let send = move |picker: HtmlInputElement| {
        let chosen = picker.unchecked_ref::<browser::FilePicker>().files();
        let files: Vec<_> = (0..).map_while(|at| chosen.item(at)).collect();
        // So that choosing the same file again, once it is mended, is a change too.
        picker.set_value("");
        forms.failed.set(None);
        spawn_local(async move {
            let (total, mut said, mut refused) = (files.len(), Vec::new(), Vec::new());
            for (done, file) in files.into_iter().enumerate() {
                let name = file.name();
                progress.try_set(Some((name.clone(), done, total)));
                match send_file(file).await {
                    Ok(outcome) => said.extend(outcome.said),
                    Err(Failure(cause)) => refused.push(format!("{name} was not added. {cause}")),
                }
            }
            progress.try_set(None);
            cues.notify_all();
            forms.say(
                if said.len() > 5 {
                    vec![format!("Added {} of {total} files.", total - refused.len())]
                } else {
                    said
                },
                false,
            );
            if !refused.is_empty() {
                forms.failed.set(Some((String::new(), AdminError::invalid("file", refused.join("\n")))));
            }
        });
    };
    let state = dynamic(move || {
        match (progress.get(), forms.failed.get()) {
        (Some((name, done, total)), _) => view! {
            <label role="status">{format!("Reading {name} ({} of {total})", done + 1)}<progress value=done.to_string() max=total.to_string()></progress></label>
        }
        .into_any(),
        (None, Some((form, error))) if form.is_empty() => problem(None, error.to_string()),
        _ => ().into_any(),
    }
    });
    let help = format!(
        "Markdown, text, HTML, PDF, DOCX, CSV or XLSX, up to {MAX_DOCUMENT_MB} MB each. A known name is replaced."
    );
    view! {
        <form method="post" enctype="multipart/form-data" class="card upload">
            <div class="field">
                <label for="files">"Add files"</label>
                <div class="actions">
                    <input id="files" name="files" type="file" multiple required accept=ACCEPTED aria-describedby="files-help" disabled=move || progress.read().is_some() on:change=move |event| send(event_target(&event)) />
                    {submit("primary", "Add")}
                </div>
                <p class="help" id="files-help">{help}</p>
            </div>
            {state}
        </form>
    }
    .into_any()
}

async fn send_file(file: browser::File) -> Reply<Outcome> {
    if file.size() > f64::from(MAX_DOCUMENT_MB << 20) {
        return Err(AdminError::invalid("file", document_too_large()).into());
    }
    let address = format!("/admin/api/add_document?name={}", escape(&file.name()));
    post(&address, file).await.unwrap_or_else(|| Err(Failure::no_answer()))
}
