//! XLSX. Rows go through a nameless temporary file, so the library holds one row at a time.

use std::path::Path;

use aihummer_runtime::ToolError;
use jiff::civil::{DateTime, date};
use rust_xlsxwriter::{Format, FormatBorder, Workbook, Worksheet, XlsxError, utility::cell_autofit_width};

use super::{
    Written,
    cell::{Cell, EXCEL_DIGITS, Moment, is_decimal},
    delimited::starts_formula,
    not_written,
    sheet::{Sheet, quoted},
};

/// Excel counts a 29 February 1900, so its day numbers are right only from the day after.
const FIRST_DAY: DateTime = date(1900, 3, 1).at(0, 0, 0, 0);
const DAY_ZERO: DateTime = date(1899, 12, 30).at(0, 0, 0, 0);
/// From here on, 15 digits no longer reach the cents.
const LOSES_CENTS: f64 = 1e13;
/// From here on, Excel shows a number without a format as 1E+11.
const SHOWN_WITH_EXPONENT: f64 = 1e11;
/// Nearly as small as the default level, in about half of the time.
const COMPRESSION: u8 = 2;

const DIGIT_PIXELS: u32 = 7;
const FILTER_BUTTON_PIXELS: u32 = 24;
const NARROWEST: u32 = 64;
const WIDEST: u32 = 420;

pub(super) fn write(sheets: &[Sheet], scratch: &Path) -> Result<Written, ToolError> {
    let mut workbook = Workbook::new();
    workbook.set_tempdir(scratch).map_err(not_written)?.set_zip_compression_level(COMPRESSION);
    let mut pen = Pen::new();
    for sheet in sheets {
        pen.write_sheet(sheet, workbook.add_worksheet_with_constant_memory().map_err(not_written)?)?;
    }
    let counts = vec![
        ("Numbers kept as text, as Excel would round them to 15 digits", pen.long_numbers),
        ("Dates kept as text, as Excel has none before March 1900", pen.early_dates),
        ("Times converted to UTC, as Excel has no time zones", pen.zoned_times),
    ];
    Ok(Written { bytes: workbook.save_to_buffer().map_err(not_written)?, counts })
}

/// The formats, and counts of the cells that Excel cannot take as they were given.
struct Pen {
    header: Format,
    day: Format,
    day_and_time: Format,
    whole: Format,
    lines: Format,
    /// It stays text even when someone edits the cell.
    literal: Format,
    long_numbers: usize,
    early_dates: usize,
    zoned_times: usize,
}

impl Pen {
    fn new() -> Self {
        Self {
            header: Format::new().set_bold().set_border_bottom(FormatBorder::Thin).set_quote_prefix(),
            day: Format::new().set_num_format("yyyy-mm-dd"),
            day_and_time: Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"),
            whole: Format::new().set_num_format("0"),
            lines: Format::new().set_text_wrap().set_quote_prefix(),
            literal: Format::new().set_quote_prefix(),
            long_numbers: 0,
            early_dates: 0,
            zoned_times: 0,
        }
    }

    fn write_sheet(&mut self, sheet: &Sheet, page: &mut Worksheet) -> Result<(), ToolError> {
        let failed = |error, row: u32, column: u16| match error {
            XlsxError::MaxStringLengthExceeded => ToolError::invalid(format!(
                "{}, column {} of sheet {}: an xlsx cell can have at most 32767 characters. Shorten it, or use csv.",
                row.checked_sub(1).map_or("The header".into(), |index| format!("rows[{index}]")),
                quoted(&sheet.columns[usize::from(column)]),
                quoted(&sheet.name),
            )),
            error => not_written(error),
        };
        page.set_name(&sheet.name).and_then(|page| page.set_freeze_panes(1, 0)).map_err(not_written)?;
        let mut widths = Vec::new();
        for (name, column) in sheet.columns.iter().zip(0..) {
            page.write_string_with_format(0, column, name, &self.header)
                .map_err(|error| failed(error, 0, column))?;
            widths.push(width_of(name) * 11 / 10 + FILTER_BUTTON_PIXELS);
        }
        for (cells, row) in sheet.rows().zip(1..) {
            for ((cell, widest), column) in cells.zip(&mut widths).zip(0..) {
                let width =
                    self.write_cell(page, row, column, cell).map_err(|error| failed(error, row, column))?;
                *widest = width.max(*widest);
            }
        }
        page.autofilter(0, 0, sheet.rows().len() as u32, widths.len() as u16 - 1).map_err(not_written)?;
        for (width, column) in widths.into_iter().zip(0..) {
            page.set_column_width_pixels(column, width.clamp(NARROWEST, WIDEST)).map_err(not_written)?;
        }
        Ok(())
    }

    /// Gives the width that it needs, in pixels.
    fn write_cell(
        &mut self,
        page: &mut Worksheet,
        row: u32,
        column: u16,
        cell: Cell,
    ) -> Result<u32, XlsxError> {
        let (number, format, characters) = match cell {
            Cell::Empty => return Ok(0),
            Cell::Bool(truth) => return page.write_boolean(row, column, truth).map(|_| 0),
            Cell::Text(text) => {
                let looks_typed = text.starts_with(starts_formula) || is_decimal(text);
                match (text.contains('\n'), looks_typed) {
                    (true, _) => page.write_string_with_format(row, column, text, &self.lines),
                    (_, true) => page.write_string_with_format(row, column, text, &self.literal),
                    _ => page.write_string(row, column, text),
                }?;
                return Ok(width_of(text));
            }
            Cell::Integer(number) if number.unsigned_abs() >= 10u64.pow(EXCEL_DIGITS as u32) => {
                return self.write_cell(page, row, column, Cell::Numeral(&number.to_string()));
            }
            Cell::Integer(number) => self.lay_out(number as f64),
            Cell::Float(number) => self.lay_out(number),
            Cell::Numeral(text) => match text.parse().ok().filter(|number| survives(*number, text)) {
                Some(number) => self.lay_out(number),
                None => {
                    self.long_numbers += 1;
                    return self.write_cell(page, row, column, Cell::Text(text));
                }
            },
            Cell::Moment(text) => match Moment::read(text).filter(|moment| moment.at >= FIRST_DAY) {
                Some(Moment { at, has_time, has_zone }) => {
                    self.zoned_times += usize::from(has_zone);
                    let days = at.duration_since(DAY_ZERO).as_secs_f64() / 86_400.0;
                    if has_time { (days, Some(&self.day_and_time), 19) } else { (days, Some(&self.day), 10) }
                }
                None => {
                    self.early_dates += 1;
                    return self.write_cell(page, row, column, Cell::Text(text));
                }
            },
        };
        match format {
            Some(format) => page.write_number_with_format(row, column, number, format),
            None => page.write_number(row, column, number),
        }?;
        Ok((characters + 1) * DIGIT_PIXELS)
    }

    /// A number with its format, and about how many characters Excel shows of it.
    fn lay_out(&self, number: f64) -> (f64, Option<&Format>, u32) {
        let size = number.abs();
        let sign_and_digits = (size as u64).checked_ilog10().unwrap_or(0) + 2;
        match number.fract() == 0.0 {
            true if (SHOWN_WITH_EXPONENT..1e19).contains(&size) => {
                (number, Some(&self.whole), sign_and_digits)
            }
            true => (number, None, sign_and_digits.min(12)),
            false => (number, None, (sign_and_digits + 4).min(12)),
        }
    }
}

/// Whether Excel's rounding would take no more of it than far decimals.
fn survives(number: f64, text: &str) -> bool {
    let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    let significant = mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    significant <= EXCEL_DIGITS || number.abs() < LOSES_CENTS
}

fn width_of(text: &str) -> u32 {
    text.lines().map(|line| cell_autofit_width(&line[..line.floor_char_boundary(400)])).max().unwrap_or(0)
}
