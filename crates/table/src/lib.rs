#![doc = include_str!("../README.md")]

use std::collections::HashMap;
use std::sync::Arc;

/// What a cell's text means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell {
    /// Nothing was recorded.
    Missing,
    /// A number.
    Number(f64),
    /// Anything else.
    Text,
}

impl Cell {
    /// The number, if it is one.
    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

/// How a workbook stored a cell, where its text and meaning do not say.
#[derive(Debug, Clone, PartialEq)]
pub enum Native {
    /// As text, though it reads as a number.
    Text,
    /// As true or false.
    Boolean(bool),
    /// As an error value, such as `#DIV/0!`.
    Error,
    /// As a number with this format, such as `0.0%`.
    Formatted(Arc<str>),
    /// As a date, a time or a duration: a count of days, and its format.
    Days(f64, Arc<str>),
}

/// A named column.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Column {
    /// The header.
    pub name: String,
    cells: Vec<Cell>,
    /// Every cell's text, end to end, since a string for each would triple the memory.
    text: String,
    /// Where each cell's text ends. It stops at the last cell that has any.
    ends: Vec<usize>,
    /// It stops at the last cell that has one, so a text file's columns pay nothing.
    natives: Vec<Option<Native>>,
}

impl Column {
    /// An empty column.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Appends a cell that was typed as `text`.
    #[inline]
    pub fn push(&mut self, text: &str, cell: Cell) {
        if !text.is_empty() {
            self.push_text(|all| all.push_str(text));
        }
        self.cells.push(cell);
    }

    /// Gives the next cell the text that `append` writes.
    #[inline]
    fn push_text(&mut self, append: impl FnOnce(&mut String)) {
        self.ends.resize(self.cells.len(), self.text.len());
        append(&mut self.text);
        self.ends.push(self.text.len());
    }

    /// Makes room for this many more cells.
    pub fn reserve(&mut self, cells: usize) {
        self.cells.reserve_exact(cells);
    }

    /// A column of numbers, in which NaN is missing.
    pub fn of_numbers(name: impl Into<String>, numbers: impl IntoIterator<Item = f64>) -> Self {
        let mut column = Self::new(name);
        numbers.into_iter().for_each(|number| column.push_number(number));
        column
    }

    /// Appends a number, or an empty cell for NaN.
    pub fn push_number(&mut self, number: f64) {
        if number.is_nan() {
            self.push("", Cell::Missing);
        } else {
            self.push_text(|text| format_number(text, number, '.'));
            self.cells.push(Cell::Number(number));
        }
    }

    /// Appends a cell of a workbook.
    pub fn push_native(&mut self, text: &str, cell: Cell, native: Option<Native>) {
        if native.is_some() {
            self.natives.resize(self.cells.len(), None);
            self.natives.push(native);
        }
        self.push(text, cell);
    }

    /// Appends a copy of another column's cell.
    pub fn push_from(&mut self, other: &Self, row: usize) {
        self.push_native(other.text(row), other.cell(row), other.native(row).cloned());
    }

    /// Puts the cells of `new` in these rows, which ascend. Each is stored as an old cell with the same text
    /// was, or else in the format of the column's numbers.
    pub fn replace(&mut self, rows: &[usize], new: &Self) {
        let old = std::mem::take(self);
        self.name.clone_from(&old.name);
        let stored = || (0..old.natives.len()).filter_map(|row| Some((old.text(row), old.native(row)?)));
        let alike: HashMap<&str, &Native> = stored().collect();
        let format = stored().map(|cell| cell.1).find(|native| matches!(native, Native::Formatted(_)));
        let mut replaced = rows.iter().enumerate().peekable();
        for row in 0..old.cells.len() {
            match replaced.next_if(|next| *next.1 == row) {
                Some((index, _)) => {
                    let native = alike.get(new.text(index)).copied().or(format).cloned();
                    self.push_native(new.text(index), new.cell(index), native);
                }
                None => self.push_from(&old, row),
            }
        }
    }

    /// Makes the first cell's text the name, and removes that cell.
    pub fn name_by_first(&mut self) {
        self.name = self.text(0).to_owned();
        self.text.drain(..self.name.len());
        self.ends.drain(..self.ends.len().min(1));
        self.ends.iter_mut().for_each(|end| *end -= self.name.len());
        self.natives.drain(..self.natives.len().min(1));
        self.cells.remove(0);
    }

    /// Rewrites the numbers with this decimal mark.
    pub fn set_decimal(&mut self, mark: char) {
        let old = std::mem::take(self);
        self.name.clone_from(&old.name);
        for (row, &cell) in old.cells.iter().enumerate() {
            match cell {
                Cell::Number(_) => {
                    self.push(&old.text(row).replace(['.', ','], mark.encode_utf8(&mut [0; 4])), cell)
                }
                _ => self.push_from(&old, row),
            }
        }
    }

    /// How a workbook stored one cell, if that was out of the ordinary.
    pub fn native(&self, row: usize) -> Option<&Native> {
        self.natives.get(row)?.as_ref()
    }

    /// Every cell's meaning, in order.
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// One cell's meaning.
    #[inline]
    pub fn cell(&self, row: usize) -> Cell {
        self.cells[row]
    }

    /// One cell as it was typed.
    #[inline]
    pub fn text(&self, row: usize) -> &str {
        let Some(&end) = self.ends.get(row) else { return "" };
        &self.text[row.checked_sub(1).map_or(0, |previous| self.ends[previous])..end]
    }
}

/// Appends the shortest text that reads back as the same number.
pub fn format_number(out: &mut String, number: impl ryu::Float, decimal: char) {
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format(number);
    let text = text.strip_suffix(".0").unwrap_or(text);
    if decimal == '.' {
        out.push_str(text);
    } else {
        out.extend(text.chars().map(|letter| if letter == '.' { decimal } else { letter }));
    }
}

/// Whether text is a code such as `007`, which a number would spoil.
pub fn is_zero_padded(text: &str) -> bool {
    let text = text.trim();
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Columns of equal length.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table {
    /// The columns, from left to right.
    pub columns: Vec<Column>,
}

impl Table {
    /// The number of rows, without the header.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.len())
    }

    /// The table turned over, for one that has a record in each column. The first column's cells become the
    /// header, and the header becomes the first column.
    pub fn transposed(&self) -> Self {
        let Some((first, others)) = self.columns.split_first() else { return Self::default() };
        let mut names = Column::new(&first.name);
        others.iter().for_each(|column| names.push(&column.name, Cell::Text));
        let turned = |row: usize| {
            let mut turned = Column::new(first.text(row));
            others.iter().for_each(|column| turned.push_from(column, row));
            turned
        };
        Self { columns: std::iter::once(names).chain((0..self.rows()).map(turned)).collect() }
    }

    /// The index of the first column with this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }
}
