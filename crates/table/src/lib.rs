#![doc = include_str!("../README.md")]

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

/// A named column.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Column {
    /// The header.
    pub name: String,
    cells: Vec<Cell>,
    /// Every cell's text, end to end, since a string for each would triple the memory.
    text: String,
    ends: Vec<usize>,
}

impl Column {
    /// An empty column.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Appends a cell that was typed as `text`.
    pub fn push(&mut self, text: &str, cell: Cell) {
        self.text.push_str(text);
        self.ends.push(self.text.len());
        self.cells.push(cell);
    }

    /// A column of numbers, in which NaN is missing.
    pub fn of_numbers(name: impl Into<String>, numbers: impl IntoIterator<Item = f64>) -> Self {
        let mut column = Self::new(name);
        numbers.into_iter().for_each(|number| column.push_number(number));
        column
    }

    /// Appends a number, or an empty cell for NaN.
    pub fn push_number(&mut self, number: f64) {
        if number.is_nan() { self.push("", Cell::Missing) } else { self.push(&number.to_string(), Cell::Number(number)) }
    }

    /// Appends a copy of another column's cell.
    pub fn push_from(&mut self, other: &Self, row: usize) {
        self.push(other.text(row), other.cell(row));
    }

    /// Puts the cells of `new` in these rows, which ascend.
    pub fn replace(&mut self, rows: &[usize], new: &Self) {
        let old = std::mem::take(self);
        self.name.clone_from(&old.name);
        let mut replaced = rows.iter().enumerate().peekable();
        for row in 0..old.cells.len() {
            match replaced.next_if(|next| *next.1 == row) {
                Some((index, _)) => self.push_from(new, index),
                None => self.push_from(&old, row),
            }
        }
    }

    /// Every cell's meaning, in order.
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// One cell's meaning.
    pub fn cell(&self, row: usize) -> Cell {
        self.cells[row]
    }

    /// One cell as it was typed.
    pub fn text(&self, row: usize) -> &str {
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.text[start..self.ends[row]]
    }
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

    /// The index of the first column with this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }
}
