//! `doc_generate`: makes a table into a CSV, TSV or XLSX file.

mod cell;
mod delimited;
mod document;
mod rows;
mod sheet;
mod workbook;

use std::{fmt::Display, path::PathBuf, sync::Arc, time::Duration};

use aihummer_runtime::{
    Availability, CallContext, Explanation, Invocation, Setup, Tool, ToolError, ToolSpec,
};
use async_trait::async_trait;
use serde_json::{Map, Value, json};

use self::document::{Document, Format};
pub use self::{delimited::defuse_formulas, rows::bulk_of};
use crate::web;

const NAME: &str = "doc_generate";

pub(crate) fn tool() -> Arc<dyn Tool> {
    let spec = ToolSpec {
        name: NAME.into(),
        title: "Make a spreadsheet".into(),
        group: "Files",
        description:
            "Makes a table into an Excel (xlsx), CSV or TSV file. Give a person the file's url, or pass its \
                      id to another tool. Cells hold values only: a text such as =1+1 is never a formula."
                .into(),
        description_ru: "Собирает из таблицы файл Excel (XLSX), CSV или TSV. Ссылку можно дать человеку, а \
                         идентификатор передать другому инструменту. Текст никогда не становится формулой.",
        settings: Vec::new(),
        can_write: false,
        open_world: false,
        time_limit: Duration::from_secs(300),
    };
    Arc::new(DocGenerate { spec, schema: Arc::new(document::schema()) })
}

struct DocGenerate {
    spec: ToolSpec,
    schema: Arc<Map<String, Value>>,
}

struct Written {
    bytes: Vec<u8>,
    /// Kinds of cell that are not in the file as they were given, and how many there are of each.
    counts: Vec<(&'static str, usize)>,
}

#[async_trait]
impl Tool for DocGenerate {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn input_schema(&self) -> Arc<Map<String, Value>> {
        self.schema.clone()
    }

    fn availability(&self, _: &Setup) -> Availability {
        Availability::On
    }

    fn prepare(self: Arc<Self>, arguments: &Value) -> Result<Box<dyn Invocation>, ToolError> {
        let bad = |why| ToolError::invalid(format!("Bad arguments for {NAME}: {why}."));
        // A million cells would hold up the other calls on this thread.
        Ok(Box::new(tokio::task::block_in_place(|| Document::read(arguments)).map_err(bad)?))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        let sample = Document::read(&json!({"format": "xlsx", "rows": [{"day": "2024-01-31", "sum": -5}]}))?;
        let written = sample.write(setup.data_dir.clone()).await.map_err(|error| error.to_string())?;
        Ok(format!("It made a sample workbook of {} bytes.", written.bytes.len()))
    }

    async fn shut_down(&self) {}
}

#[async_trait]
impl Invocation for Document {
    fn writes(&self) -> bool {
        false
    }

    async fn explain(&self, _: &CallContext) -> Result<Explanation, ToolError> {
        let sentence = format!("Make the file {} (rows: {})", self.file_name, self.row_count());
        Ok(Explanation { sentence, ..Explanation::default() })
    }

    async fn run(self: Box<Self>, context: &CallContext) -> Result<Value, ToolError> {
        let (name, rows) = (self.file_name.clone(), self.row_count());
        let (_, media_type) = self.format.extension_and_media_type();
        let Written { bytes, counts } = self.write(context.setup().data_dir.clone()).await?;
        let file = context.store_file(&name, media_type, bytes).await?;
        let notes = counts.into_iter().map(|(kind, count)| (count > 0).then(|| format!("{kind}: {count}.")));
        Ok(web::without_nulls(json!({ "file": file, "rows": rows, "note": web::join_notes(notes) })))
    }
}

impl Document {
    fn row_count(&self) -> usize {
        self.sheets.iter().map(|sheet| sheet.rows().len()).sum()
    }

    async fn write(self, scratch: PathBuf) -> Result<Written, ToolError> {
        let write = move || match self.format {
            Format::Delimited(delimiter) => delimited::write(&self.sheets[0], delimiter).map_err(not_written),
            Format::Xlsx => workbook::write(&self.sheets, &scratch),
        };
        tokio::task::spawn_blocking(write).await.map_err(not_written)?
    }
}

fn not_written(cause: impl Display) -> ToolError {
    ToolError::failed("not_written", format!("The file could not be written: {cause}"))
}
