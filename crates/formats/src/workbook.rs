//! Spreadsheets. A cell comes back with its value, its type and its number format; a formula, as its result.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use calamine::{Data, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use rankfold_table::{Cell, Column, Native, Table, is_zero_padded};
use rust_xlsxwriter::{DocProperties, Format, Formula, Workbook, Worksheet, XlsxError};

use crate::error::InFile;
use crate::table::Grid;
use crate::text::CellReader;
use crate::{Error, ReadOptions, Result, require_memory};

const MAX_ROWS: usize = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
/// A spreadsheet keeps this many digits of a number, which would spoil a longer identifier.
const MAX_DIGITS: usize = 15;
/// The memory for each cell of the rectangle that holds a sheet's filled cells.
const BYTES_PER_CELL: f64 = 80.0;
/// How much later day zero is in workbooks that count from 1904.
const DAYS_TO_1904: f64 = 1462.0;

type Book = Xlsx<BufReader<File>>;

/// A filled cell.
struct Entry {
    row: usize,
    column: usize,
    value: Data,
    format: Option<Arc<str>>,
}

/// A sheet's first `most` filled cells.
fn entries(path: &Path, book: &mut Book, sheet: &str, most: usize) -> Result<Vec<Entry>> {
    let mut cells = book.worksheet_cells_reader(sheet).in_file(path)?;
    let code = |style: &calamine::Style| {
        let code = &style.number_format.as_ref()?.format_code;
        (!matches!(code.as_str(), "" | "General" | "@")).then(|| Arc::from(code.as_str()))
    };
    let formats: Vec<Option<Arc<str>>> = cells.styles().iter().map(code).collect();
    let mut entries = Vec::new();
    while let Some((cell, style)) =
        cells.next_cell_with_style_id().in_file(path)?.filter(|_| entries.len() < most)
    {
        let ((row, column), value) = (cell.get_position(), Data::from(cell.get_value().clone()));
        if value != Data::Empty {
            let format = formats.get(style).cloned().flatten();
            entries.push(Entry { row: row as usize, column: column as usize, value, format });
        }
    }
    Ok(entries)
}

/// The sheet that the options name, or else the only visible one with anything in it.
fn choose_sheet(path: &Path, book: &mut Book, options: &ReadOptions) -> Result<String> {
    let sheets: Vec<_> =
        book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect();
    let listed =
        |names: Vec<&String>| names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ");
    if let Some(wanted) = &options.sheet {
        let found = sheets.iter().find(|sheet| sheet.name.to_lowercase() == wanted.to_lowercase());
        return found.map(|sheet| sheet.name.clone()).ok_or_else(|| {
            let names = listed(sheets.iter().map(|sheet| &sheet.name).collect());
            Error::new(path, format!("`sheet` is {wanted:?}, but its sheets are {names}"))
        });
    }
    let mut filled = Vec::new();
    for sheet in sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        if !entries(path, book, &sheet.name, 1)?.is_empty() {
            filled.push(&sheet.name);
        }
    }
    match filled[..] {
        [] => Err(Error::new(path, "it is empty")),
        [only] => Ok(only.clone()),
        _ => Err(Error::new(
            path,
            format!("several sheets are filled: choose one of {} with `sheet`", listed(filled)),
        )),
    }
}

/// A date, a time or a duration in ISO 8601, and the format that shows it so.
fn describe_moment(moment: &ExcelDateTime) -> (String, &'static str) {
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
    let (date, rest) =
        (format!("{year:04}-{month:02}-{day:02}"), format!("{minute:02}:{second:02}{fraction}"));
    match moment.as_f64() {
        days if moment.is_duration() || days < 1.0 => {
            (format!("{:02}:{rest}", 24.0 * (days + 1e-9).floor() + f64::from(hour)), "[hh]:mm:ss")
        }
        days if days.fract() == 0.0 => (date, "yyyy-mm-dd"),
        _ => (format!("{date} {hour:02}:{rest}"), "yyyy-mm-dd hh:mm:ss"),
    }
}

impl Entry {
    fn push_to(self, column: &mut Column, readers: &[CellReader; 2], from_1904: bool) {
        let [of_numbers, of_text] = readers;
        let (text, reader, native) = match self.value {
            Data::Float(_) | Data::Int(_) => {
                // A format of zeros alone pads a code to its length.
                let padded = self.format.as_ref().filter(|format| format.bytes().all(|byte| byte == b'0'));
                let text = match self.value {
                    // Written out, its digits would pass for an identifier.
                    Data::Float(number) if number.abs() >= 1e15 => format!("{number:e}"),
                    other => other.to_string(),
                };
                let width = padded.map_or(0, |format| format.len());
                let width = if text.bytes().all(|byte| byte.is_ascii_digit()) { width } else { 0 };
                (format!("{text:0>width$}"), of_numbers, self.format.map(Native::Formatted))
            }
            Data::Bool(truth) => (truth.to_string().to_uppercase(), of_text, Some(Native::Boolean(truth))),
            Data::DateTime(moment) => {
                let (text, plain) = describe_moment(&moment);
                let is_dated = from_1904 && !moment.is_duration() && moment.as_f64() >= 1.0;
                let days = moment.as_f64() + if is_dated { DAYS_TO_1904 } else { 0.0 };
                (text, of_text, Some(Native::Days(days, self.format.unwrap_or_else(|| plain.into()))))
            }
            Data::Error(error) => (error.to_string(), of_text, Some(Native::Error)),
            other => {
                let text = other.to_string();
                let looks_numeric = text.contains(|letter: char| letter.is_ascii_digit());
                (text, of_text, looks_numeric.then_some(Native::Text))
            }
        };
        column.push_native(&text, reader.read(&text), native);
    }
}

pub(crate) fn read_grid(path: &Path, options: &ReadOptions) -> Result<Grid> {
    let mut book = Book::new(BufReader::new(File::open(path).in_file(path)?))
        .map_err(|cause| Error::new(path, format!("it is not a whole xlsx workbook: {cause}")))?;
    let sheet = choose_sheet(path, &mut book, options)?;
    let mut entries = entries(path, &mut book, &sheet, usize::MAX)?;
    entries.sort_by_key(|entry| (entry.column, entry.row));
    entries.dedup_by_key(|entry| (entry.column, entry.row));
    let (Some(left), Some(right)) = (entries.first(), entries.last()) else { return Ok(Grid::default()) };
    let columns = left.column..right.column + 1;
    let each_row = || entries.iter().map(|entry| entry.row);
    let rows = each_row().min().unwrap_or(0)..each_row().max().unwrap_or(0) + 1;
    let what = format!("sheet {sheet:?}, whose cells span {}×{},", rows.len(), columns.len());
    require_memory(path, BYTES_PER_CELL * rows.len() as f64 * columns.len() as f64, &what, "")?;

    let readers = ['.', options.decimal.unwrap_or('.')].map(|decimal| CellReader::new(options, decimal));
    let mut entries = entries.into_iter().peekable();
    let read_column = |index: usize| {
        let mut column = Column::default();
        for row in rows.clone() {
            match entries.next_if(|entry| (entry.column, entry.row) == (index, row)) {
                Some(entry) => entry.push_to(&mut column, &readers, book.has_1904_epoch()),
                None => column.push("", Cell::Missing),
            }
        }
        column
    };
    Ok(Grid {
        columns: columns.map(read_column).collect(),
        lines: rows.map(|row| row + 1).collect(),
        ..Grid::default()
    })
}

/// Text is always written as text, so that nothing a user typed can become a formula.
fn write_cell(
    sheet: &mut Worksheet,
    (row, index): (u32, u16),
    column: &Column,
    from: usize,
) -> Result<(), XlsxError> {
    let text = column.text(from);
    let is_code =
        is_zero_padded(text) || (text.len() > MAX_DIGITS && text.bytes().all(|byte| byte.is_ascii_digit()));
    // A code for missing, such as −99, is a number too.
    let number = match column.cell(from) {
        Cell::Missing => text.parse().ok(),
        cell => cell.number(),
    };
    let formatted = |code: &str| Format::new().set_num_format(code);
    match (column.native(from), number.filter(|number: &f64| number.is_finite())) {
        _ if text.is_empty() => return Ok(()),
        (Some(&Native::Boolean(truth)), _) => sheet.write_boolean(row, index, truth),
        (Some(Native::Error), _) => sheet.write_formula(row, index, Formula::new(text).set_result(text)),
        (Some(Native::Days(days, code)), _) => {
            sheet.write_number_with_format(row, index, *days, &formatted(code))
        }
        (Some(Native::Formatted(code)), Some(number)) => {
            sheet.write_number_with_format(row, index, number, &formatted(code))
        }
        (None, Some(number)) if !is_code => sheet.write_number(row, index, number),
        _ => sheet.write_string(row, index, text),
    }?;
    Ok(())
}

pub(crate) fn write(out: impl Write + Seek + Send, table: &Table, with_header: bool) -> io::Result<()> {
    let (top, rows, columns) = (usize::from(with_header), table.rows(), table.columns.len());
    if top + rows > MAX_ROWS || columns > MAX_COLUMNS {
        return Err(io::Error::other(format!(
            "a sheet holds at most {MAX_ROWS}×{MAX_COLUMNS} cells, and this is {}×{columns}: write a CSV file",
            top + rows
        )));
    }
    let mut book = Workbook::new();
    // The time of writing would make the same table give other bytes.
    let created = rust_xlsxwriter::ExcelDateTime::from_ymd(2000, 1, 1).map_err(io::Error::other)?;
    book.set_properties(&DocProperties::new().set_creation_datetime(&created));
    let sheet = book.add_worksheet();
    for (index, column) in (0..).zip(&table.columns) {
        let at = |row: usize| {
            move |cause| io::Error::other(format!("row {}, column {}: {cause}", row + 1, index + 1))
        };
        if with_header && !column.name.is_empty() {
            sheet.write_string(0, index, &column.name).map_err(at(0))?;
        }
        (0..rows).try_for_each(|row| {
            write_cell(sheet, ((top + row) as u32, index), column, row).map_err(at(top + row))
        })?;
    }
    book.save_to_writer(out).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Outputs, read_table};

    /// A workbook with a cell of each type in its first sheet, and an empty second one.
    fn sample() -> Result<Workbook, XlsxError> {
        let mut book = Workbook::new();
        let sheet = book.add_worksheet().set_name("Visits")?;
        sheet.write_row(
            0,
            0,
            ["code", "padded", "share", "seen", "at", "well", "remark", "ratio", "large"],
        )?;
        sheet.write_string(1, 0, "12")?;
        for (index, (number, code)) in
            (1..).zip([(7.0, "000"), (0.125, "0.0%"), (45352.0, "dd/mm/yyyy"), (0.5, "hh:mm")])
        {
            sheet.write_number_with_format(1, index, number, &Format::new().set_num_format(code))?;
        }
        sheet.write_boolean(1, 5, true)?.write_string(1, 6, "=1+1")?;
        sheet.write_formula(1, 7, Formula::new("1/0").set_result("#DIV/0!"))?.write_number(1, 8, 2e17)?;
        book.add_worksheet().set_name("Other")?;
        Ok(book)
    }

    #[test]
    fn every_type_of_cell_comes_back_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let (first, second) = (folder.path().join("first.xlsx"), folder.path().join("second.xlsx"));
        sample().unwrap().save(&first).unwrap();
        let file = read_table(&first, &ReadOptions::default()).unwrap();
        let texts: Vec<&str> = file.table.columns.iter().map(|column| column.text(0)).collect();
        assert_eq!(texts[..8], ["12", "007", "0.125", "2024-03-01", "12:00:00", "TRUE", "=1+1", "#DIV/0!"]);

        let mut outputs = Outputs::default();
        outputs.table(&second, &file.table, true, &file.dialect).unwrap();
        outputs.commit().unwrap();
        let values = |path: &Path| {
            let range =
                calamine::open_workbook::<Book, _>(path).unwrap().worksheet_range_at(0).unwrap().unwrap();
            range.cells().map(|cell| cell.2.clone()).collect::<Vec<_>>()
        };
        assert_eq!(values(&second), values(&first));
        assert_eq!(read_table(&second, &ReadOptions::default()).unwrap().table, file.table);
    }

    #[test]
    fn a_second_filled_sheet_must_be_chosen() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("two.xlsx");
        let mut book = sample().unwrap();
        book.worksheet_from_index(1)
            .unwrap()
            .write_string(3, 2, "dose")
            .unwrap()
            .write_number(4, 2, 5)
            .unwrap();
        book.save(&path).unwrap();
        assert!(read_table(&path, &ReadOptions::default()).unwrap_err().cause.contains("`sheet`"));
        let other = read_table(&path, &ReadOptions { sheet: Some("other".into()), ..ReadOptions::default() })
            .unwrap();
        assert_eq!((other.table.columns[0].name.as_str(), other.lines), ("dose", vec![5]));
    }
}
