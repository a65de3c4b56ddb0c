//! CSV and Excel tables. Each row is a passage in which every value follows its column's name, so that it
//! can be read alone.

use std::{collections::BTreeMap, io::Cursor};

use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx};

use super::Collector;

/// How many rows are looked at to find the separator and the header.
const SAMPLE_ROWS: usize = 50;

/// A row that is not blank.
struct Row {
    /// As a spreadsheet shows it.
    number: usize,
    /// Up to the last that is filled.
    cells: Vec<String>,
}

impl Row {
    fn new(number: usize, cells: impl Iterator<Item = String>) -> Option<Self> {
        let mut cells: Vec<_> =
            cells.map(|cell| cell.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        Some(Self { number, cells })
    }

    fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells.iter().map(String::as_str).enumerate().filter(|(_, cell)| !cell.is_empty())
    }

    fn has_digit(&self) -> bool {
        self.cells.iter().any(|cell| cell.contains(char::is_numeric))
    }

    /// A year can name a column, and no other number or date does.
    fn has_only_names(&self) -> bool {
        let is_year = |cell: &str| cell.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
        let is_name = |cell: &str| cell.contains(char::is_alphabetic) || !cell.contains(char::is_numeric);
        self.filled().all(|(_, cell)| is_name(cell) || is_year(cell))
    }
}

pub(super) fn read_csv(text: &str, out: &mut Collector) -> Result<(), String> {
    // Excel's hint. The separator is found without it.
    let text = match text.split_once('\n') {
        Some((first, rest))
            if first.trim().len() <= 7 && first.trim_start_matches('"').starts_with("sep=") =>
        {
            rest
        }
        _ => text,
    };
    let records = |separator: u8| {
        let mut format = csv::ReaderBuilder::new();
        format
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes())
            .into_records()
            .flatten()
    };
    // The one that splits most rows alike. Of equals the later wins, as values hold commas more often than tabs.
    let evenness = |separator: &u8| {
        commonest(records(*separator).take(SAMPLE_ROWS).map(|record| record.len()).filter(|width| *width > 1))
            .1
    };
    let separator = [b'|', b',', b';', b'\t'].into_iter().max_by_key(evenness).unwrap_or(b',');
    // The reader lets a quote that is never closed swallow the rest of the file.
    if let Some(last) = records(separator).last()
        && last.iter().next_back().is_some_and(|field| field.trim_end().contains(['\n', '\r']))
        && let Some(start) = last.position()
        && text[start.byte() as usize..].matches('"').count() % 2 == 1
    {
        let line =
            1 + text[..text.len() - text[start.byte() as usize..].trim_start().len()].matches('\n').count();
        return Err(format!("A quote on line {line} is never closed."));
    }
    let mut number = 0;
    let rows = records(separator).filter_map(|record| {
        // The reader passes over empty lines, which a spreadsheet counts.
        let from = &text.as_bytes()[record.position().map_or(0, |start| start.byte() as usize)..];
        number += 1 + from.iter().take_while(|byte| **byte == b'\n').count();
        Row::new(number, record.iter().map(String::from))
    });
    add_table("", rows, out)
}

pub(super) fn read_xlsx(file: &[u8], out: &mut Collector) -> Result<(), String> {
    let damaged = |_| "It is damaged, or is not an Excel workbook.";
    let mut workbook = Xlsx::new(Cursor::new(file)).map_err(damaged)?;
    let sheets = workbook.sheets_metadata().to_vec();
    for sheet in sheets
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
    {
        let range = workbook.worksheet_range(&sheet.name).map_err(damaged)?;
        let first = range.start().map_or(0, |(row, _)| row as usize) + 1;
        let rows =
            range.rows().zip(first..).filter_map(|(cells, number)| Row::new(number, cells.iter().map(shown)));
        add_table(&sheet.name, rows, out)?;
    }
    Ok(())
}

fn shown(cell: &Data) -> String {
    match cell {
        Data::DateTime(span) if span.is_duration() || span.as_f64() < 1.0 => {
            let seconds = (span.as_f64() * 86_400.0).round() as i64;
            format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        }
        Data::DateTime(moment) => match moment.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        // Excel shows 15 digits, so that 0.1 + 0.2 is 0.3.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        other => other.to_string(),
    }
}

fn add_table(sheet: &str, mut rows: impl Iterator<Item = Row>, out: &mut Collector) -> Result<(), String> {
    let sample: Vec<_> = rows.by_ref().take(SAMPLE_ROWS).collect();
    // Titles above the table are narrower than its usual row.
    let (width, _) = commonest(sample.iter().map(|row| row.cells.len()).filter(|width| *width > 1));
    let is_full = |row: &Row| row.cells.len() >= width && row.filled().count() > (width / 2).max(1);
    // A dated title can be as wide as a narrow table. Then a row with no digit stands between it and the figures.
    let is_dated_title = |at: usize| {
        matches!(&sample[at..], [title, header, data, ..]
            if title.has_digit() && is_full(header) && !header.has_digit() && !data.has_only_names())
    };
    let first_full = sample.iter().position(is_full).map(|at| at + usize::from(is_dated_title(at)));
    let header = first_full
        .filter(|at| at + 1 < sample.len())
        .map(|at| &sample[at])
        .filter(|row| row.has_only_names());
    let (header_number, names) = header.map(|row| (row.number, row.cells.clone())).unwrap_or_default();

    for row in sample.into_iter().chain(rows).filter(|row| row.number != header_number) {
        let named = |(column, cell): (usize, &str)| match names.get(column) {
            Some(name) if row.number > header_number && !name.is_empty() => format!("{name}: {cell}"),
            _ => cell.into(),
        };
        out.add(
            sheet,
            &format!("row {}", row.number),
            &row.filled().map(named).collect::<Vec<_>>().join("; "),
        )?;
    }
    Ok(())
}

/// The commonest value, or the largest of those, and its count.
fn commonest(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}
