//! CSV and TSV that Excel opens right.

use std::{borrow::Cow, fmt::Write};

use super::{
    Written,
    cell::{Cell, EXCEL_DIGITS, is_decimal},
    sheet::Sheet,
};

/// Without it Excel reads the file in the system's code page, and garbles Cyrillic.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) fn write(sheet: &Sheet, delimiter: u8) -> Result<Written, csv::Error> {
    let mut csv = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::from(BYTE_ORDER_MARK));
    let (mut defused, mut fragile) = (0, 0);
    let mut digits = String::new();
    let mut write_row = |row: &mut dyn Iterator<Item = Cell>| {
        for cell in row {
            digits.clear();
            // Writing to a string cannot fail.
            let _ = match cell {
                Cell::Integer(number) => write!(digits, "{number}"),
                Cell::Float(number) if number != 0.0 && !(1e-9..1e15).contains(&number.abs()) => {
                    write!(digits, "{number:E}")
                }
                Cell::Float(number) => write!(digits, "{number}"),
                Cell::Numeral(number) => digits.write_str(number),
                _ => Ok(()),
            };
            let field: Cow<str> = match cell {
                Cell::Bool(truth) => if truth { "TRUE" } else { "FALSE" }.into(),
                // Excel takes no date with a T in it.
                Cell::Moment(moment) => moment.replacen('T', " ", 1).into(),
                Cell::Text(text) if is_decimal(text) => text.into(),
                Cell::Text(text) => {
                    let safe = defuse(text, delimiter == b';');
                    defused += usize::from(safe.len() > text.len());
                    safe
                }
                // Where the semicolon parts cells, the comma parts decimals, and 1.5 would be the first of May.
                _ if delimiter == b';' => digits.replace('.', ",").into(),
                _ => digits.as_str().into(),
            };
            let is_code = field.len() > EXCEL_DIGITS || field.len() > 1 && field.starts_with('0');
            fragile += usize::from(is_code && field.bytes().all(|byte| byte.is_ascii_digit()));
            csv.write_field(field.as_bytes())?;
        }
        csv.write_record(None::<&[u8]>)
    };
    write_row(&mut sheet.columns.iter().map(|name| Cell::Text(name)))?;
    for mut row in sheet.rows() {
        write_row(&mut row)?;
    }
    let counts = vec![
        (
            "Cells that got an apostrophe, so that no spreadsheet takes them for formulas (xlsx needs none)",
            defused,
        ),
        ("Cells whose leading zeros or last digits Excel will drop on opening (xlsx keeps them)", fragile),
    ];
    Ok(Written { bytes: csv.into_inner().map_err(|error| error.into_error())?, counts })
}

pub(super) fn starts_formula(character: char) -> bool {
    matches!(character, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠')
}

/// An apostrophe goes wherever a spreadsheet could see the start of a formula. One that splits at semicolons or
/// tabs, as in much of Europe, finds such starts inside a cell too.
pub fn defuse_formulas(cell: &str) -> Cow<'_, str> {
    defuse(cell, false)
}

/// `after_commas` is for a file with semicolons, which a spreadsheet of another country splits at commas. A comma
/// with a space after it is prose, and is left alone.
fn defuse(cell: &str, after_commas: bool) -> Cow<'_, str> {
    let follows_comma = |index: usize| after_commas && cell[..index].trim_end_matches('"').ends_with(',');
    let (mut safe, mut copied) = (String::new(), 0);
    let mut at_start = true;
    for (index, character) in cell.char_indices() {
        if starts_formula(character) && (at_start || follows_comma(index)) {
            safe.extend([&cell[copied..index], "'"]);
            copied = index;
        }
        at_start = matches!(character, ';' | '\t' | '\n' | '\r')
            || (at_start && (character.is_whitespace() || character == '"'));
    }
    if safe.is_empty() { cell.into() } else { (safe + &cell[copied..]).into() }
}
