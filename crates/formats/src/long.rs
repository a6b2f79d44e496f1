//! Long tables: one rating a row. A text file is parsed row by row, and its cells are never stored.

mod array;

use std::fmt::Display;
use std::path::Path;

use rankfold_table::Cell;

use crate::error::InFile;
use crate::text::{CellReader, Delimiter, Dialect, Row, Source, parse_number};
use crate::{Error, Format, ReadOptions, Result};

const ROLES: [&str; 3] = ["user", "item", "rating"];

/// The columns of the user, the item and the rating, each by its name or by its number from one. The defaults
/// are the first three.
pub type Columns = [Option<String>; 3];

/// What a long table said beside its ratings.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout {
    /// The names of the three columns, if there was a header.
    pub names: Option<[String; 3]>,
    /// How the table was written.
    pub dialect: Dialect,
    /// What the reader inferred that the user should know.
    pub notes: Vec<String>,
}

/// Calls `visit` with each row's user, item and rating. IDs lose the spaces round them, and rows with no
/// rating are counted and left out. Unless the options say, the first row is a header if its rating is a word.
pub fn read_long<E: Display>(
    path: &Path,
    options: &ReadOptions,
    columns: &Columns,
    mut visit: impl FnMut(&str, &str, f64) -> Result<(), E>,
) -> Result<Layout> {
    path.metadata().in_file(path)?;
    let format = Format::among(path, Format::MATRICES)?;
    if !Format::TABLES.contains(&format) {
        return array::read(path, options, columns, visit).map(|()| Layout::default());
    }
    let mut rows = Rows {
        path,
        options,
        columns,
        cells: CellReader::new(options, options.decimal.unwrap_or('.')),
        layout: Layout::default(),
        first: None,
        indices: [0, 1, 2],
        above: 0,
        unrated: 0,
    };
    if format == Format::Text {
        let source = Source::open(path, options)?;
        rows.layout.dialect = source.dialect.clone();
        source.for_each_batch(|batch| batch.iter().try_for_each(|row| rows.take(row, &mut visit)))?;
    } else {
        let grid = crate::table::read_grid(path, options, crate::table::Numerals::Kept)?;
        rows.layout.notes = grid.notes;
        for (row, &line) in grid.lines.iter().enumerate() {
            let cells: Vec<_> = grid.columns.iter().map(|column| column.text(row)).collect();
            rows.take(&Row { line, cells: &cells }, &mut visit)?;
        }
    }
    if rows.first.is_none() {
        let fault =
            if rows.above == 0 { "it is empty" } else { "no row has more than one cell: set `delimiter`" };
        return Err(Error::new(path, fault));
    }
    for (count, what) in [(rows.above, "rows above the table"), (rows.unrated, "rows with no rating")] {
        rows.layout.notes.extend((count > 0).then(|| format!("{what} were left out: {count}")));
    }
    Ok(rows.layout)
}

/// `str::trim`, with no decoding for the usual cell, which starts and ends with a visible ASCII character.
fn trimmed(cell: &str) -> &str {
    let is_visible = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_visible(cell.as_bytes().first()) && is_visible(cell.as_bytes().last()) { cell } else { cell.trim() }
}

struct Rows<'a> {
    path: &'a Path,
    options: &'a ReadOptions,
    columns: &'a Columns,
    cells: CellReader<'a>,
    layout: Layout,
    /// The line and the width of the table's first row.
    first: Option<(usize, usize)>,
    indices: [usize; 3],
    above: usize,
    unrated: usize,
}

impl Rows<'_> {
    fn take<E: Display>(
        &mut self,
        whole: &Row,
        visit: &mut impl FnMut(&str, &str, f64) -> Result<(), E>,
    ) -> Result<()> {
        let (path, Row { line, cells: row }) = (self.path, *whole);
        let on_line = |cause: String| Error::at(path, format!("line {line}"), cause);
        let filled = || row.iter().filter(|cell| !cell.trim().is_empty()).count();
        match self.first {
            None if filled() < 2 => {
                self.above += filled();
                return Ok(());
            }
            None => {
                self.first = Some((line, row.len()));
                if self.find_columns(row).map_err(on_line)? {
                    return Ok(());
                }
            }
            Some((_, width)) if row.len() == width => {}
            Some(_) if filled() == 0 => return Ok(()),
            Some(first) => return Err(whole.misfit(path, first, self.layout.dialect.delimiter)),
        }

        let [user, item, rating] = self.indices.map(|index| trimmed(row[index]));
        let (role, cause) = match self.rating(rating) {
            Cell::Missing => {
                self.unrated += usize::from(filled() > 0);
                return Ok(());
            }
            Cell::Text if parse_number(rating, ',').is_some() => (
                2,
                format!("{rating:?} is not a number; if the comma is a decimal mark, set `decimal` to it"),
            ),
            Cell::Text => (
                2,
                format!("\"{rating:.60}\" is not a number; if it stands for no rating, add it to `missing`"),
            ),
            Cell::Number(_) if user.is_empty() || item.is_empty() => {
                (usize::from(!user.is_empty()), "the ID is empty".to_owned())
            }
            Cell::Number(rating) => match visit(user, item, rating) {
                Ok(()) => return Ok(()),
                Err(cause) => (2, cause.to_string()),
            },
        };
        let column = self
            .layout
            .names
            .as_ref()
            .map_or((self.indices[role] + 1).to_string(), |names| format!("{:?}", names[role]));
        Err(Error::at(path, format!("line {line}, column {column}"), cause))
    }

    /// A comma is a decimal mark where it separates neither cells nor, perhaps, thousands.
    fn rating(&mut self, text: &str) -> Cell {
        let cell = self.cells.read(text);
        if cell != Cell::Text
            || self.options.decimal.is_some()
            || self.layout.dialect.delimiter == Delimiter::Byte(b',')
        {
            return cell;
        }
        if text.split_once(',').is_none_or(|(_, fraction)| fraction.len() == 3) {
            return cell;
        }
        self.layout.dialect.decimal = ',';
        CellReader::new(self.options, ',').read(text)
    }

    /// Chooses the three columns from the first row, and says whether that row is a header.
    fn find_columns(&mut self, row: &[&str]) -> Result<bool, String> {
        let cells: Vec<&str> = row.iter().map(|cell| cell.trim()).collect();
        let listed =
            || cells.iter().take(12).map(|cell| format!("\"{cell:.30}\"")).collect::<Vec<_>>().join(", ");
        // pandas and R put the rows' numbers under an empty corner.
        let skipped = usize::from(
            cells.len() > 3 && cells[0].is_empty() && self.options.row_labels != Some(false)
                || self.options.row_labels == Some(true),
        );
        let mut is_named = false;
        for (role, choice) in self.columns.iter().enumerate() {
            let by_name = cells
                .iter()
                .position(|cell| Some(*cell) == choice.as_deref())
                .filter(|&index| parse_number(cells[index], '.').is_none());
            let by_number = choice
                .as_ref()
                .map_or(Some(role + skipped), |number| number.parse::<usize>().ok()?.checked_sub(1));
            is_named |= by_name.is_some();
            self.indices[role] =
                by_name.or(by_number).filter(|&index| index < cells.len()).ok_or_else(|| match choice {
                    Some(name) => format!(
                        "there is no column {name:?} for `{}_column`; the row holds {}",
                        ROLES[role],
                        listed()
                    ),
                    None => format!(
                        "ratings need a user, an item and a rating, but the row holds only {}",
                        listed()
                    ),
                })?;
        }
        let [user, item, rating] = self.indices;
        if user == item || user == rating || item == rating {
            return Err(
                "one column has two roles: set all of `user_column`, `item_column` and `rating_column`"
                    .into(),
            );
        }
        let is_word =
            self.cells.read(cells[rating]) == Cell::Text && cells[rating].starts_with(char::is_alphabetic);
        if !self.options.header.unwrap_or(is_named || is_word || skipped > 0 && cells[0].is_empty()) {
            return Ok(false);
        }
        let called_rating = cells.iter().position(|cell| cell.eq_ignore_ascii_case("rating"));
        if self.columns[2].is_none() && called_rating.is_some_and(|index| index != rating) {
            return Err(format!(
                "the columns are {}, and the third is not the rating: set `user_column`, `item_column` and `rating_column`",
                listed()
            ));
        }
        if self.columns[0].is_none() && cells[item].to_lowercase().starts_with("user") {
            return Err(format!(
                "the columns are {}, and the first is not the user: set `user_column` and `item_column`",
                listed()
            ));
        }
        self.layout.notes.extend(
            (skipped > 0)
                .then(|| "the first column was taken as row labels; `no_row_labels` keeps it".to_owned()),
        );
        self.layout.names = Some(self.indices.map(|index| cells[index].to_owned()));
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, columns: [Option<&str>; 3]) -> Result<String> {
        let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut seen = String::new();
        let note = |user: &str, item: &str, rating: f64| {
            seen += &format!("{user}|{item}|{rating} ");
            Ok::<_, String>(())
        };
        read_long(file.path(), &ReadOptions::default(), &columns.map(|name| name.map(str::to_owned)), note)?;
        Ok(seen)
    }

    #[test]
    fn the_ways_that_ratings_are_saved_all_read_alike() {
        for text in [
            "007,a,4.5\n8,b,1\n",
            "user, item, stars, time\r\n007, a, 4.5, 9\r\n8, c, NA, 9\r\n8, b, 1, 9\r\n,,,\r\n",
            "user;item;rating\n007;a;4,5\n8;b;1\n",
            "007::a::4.5::9\n8::b::1::9\n",
            "Export,,,\n,user,item,rating\n0,007,a,4.5\n1,8,b,1\n",
        ] {
            assert_eq!(parse(text, [None; 3]).unwrap(), "007|a|4.5 8|b|1 ", "{text}");
        }
        assert_eq!(parse("r,i,u\n2,a,x\n", [Some("u"), None, Some("1")]).unwrap(), "x|a|2 ");
    }

    #[test]
    fn a_fault_is_named_with_its_place() {
        for (text, expected) in [
            ("u,i,rating\n1,2,3\n1,3,4*\n", "line 3, column \"rating\": \"4*\" is not a number"),
            ("1,2,4*\n1,3,4\n", "line 1, column 3"),
            ("1,2,3\n1,3,4\n1,4,4\n1,2\n", "line 4: it has 2 cells"),
            ("1,2,3\n1,,3\n", "line 2, column 2: the ID is empty"),
            ("user,item,time,rating\n1,2,3,4\n", "the third is not the rating"),
            ("item,user,rating\n1,2,3\n", "the first is not the user"),
            ("1,2\n1,3\n", "ratings need a user, an item and a rating"),
        ] {
            let message = parse(text, [None; 3]).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
