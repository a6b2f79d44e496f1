//! Pairs of a user and an item to predict.

use std::path::{Path, PathBuf};

use rankfold_eval::completion::Errors;
use rankfold_formats::text::parse_number;
use rankfold_formats::{Error, Outputs, ReadOptions, TableFile, read_table};
use rankfold_table::{Cell, Column, Table};

use super::{Output, Saved, numbers};
use crate::Result;

/// A table of pairs, whose first row may or may not be a header.
#[derive(Debug, Clone)]
pub struct Pairs {
    path: PathBuf,
    file: TableFile,
}

impl Pairs {
    /// Reads the table. Of the options for the ratings, only the encoding applies.
    pub fn read(path: &Path, reading: &ReadOptions) -> Result<Self> {
        let options =
            ReadOptions { header: Some(false), encoding: reading.encoding.clone(), ..ReadOptions::default() };
        let file = read_table(path, &options)?;
        if file.table.columns.len() < 2 {
            return Err(Error::new(path, "pairs to predict need two columns, a user and an item").into());
        }
        Ok(Self { path: path.to_owned(), file })
    }

    fn cell(&self, row: usize, column: usize) -> &str {
        self.file.table.columns[column].text(row).trim()
    }

    /// The columns of the user, the item and any true rating, and whether the first row is a header.
    ///
    /// Columns named as in the ratings are found by name. Otherwise they are the first two, and the first row
    /// is a header if the model knows neither of its cells, and they look like names.
    fn layout(&self, Saved { model, columns }: &Saved) -> ([usize; 2], Option<usize>, bool) {
        let width = self.file.table.columns.len();
        let named = |name: &str| (0..width).find(|&column| self.cell(0, column).eq_ignore_ascii_case(name));
        let own = columns.as_ref().map(|names| names.each_ref().map(String::as_str));
        for [user, item, rating] in own.into_iter().chain([["user", "item", "rating"]]) {
            if let (Some(user), Some(item)) = (named(user), named(item)) {
                return ([user, item], named(rating), true);
            }
        }
        let first = usize::from(width > 2 && self.cell(0, 0).is_empty());
        let is_word = |row: usize, column: usize| parse_number(self.cell(row, column), '.').is_none();
        let is_name = |column: usize| {
            let name = self.cell(0, column).to_lowercase();
            let is_usual = ["user", "item", "user_id", "item_id", "userid", "itemid"]
                .contains(&name.as_str())
                || name.ends_with("id");
            is_word(0, column) && (is_usual || self.file.table.rows() > 1 && !is_word(1, column))
        };
        let is_unknown = model
            .users()
            .index(self.cell(0, first))
            .or(model.items().index(self.cell(0, first + 1)))
            .is_none();
        let has_header = is_unknown && (first > 0 || is_name(0) || is_name(1));
        ([first, first + 1], named("rating").filter(|_| has_header), has_header)
    }

    /// Predicts each pair, counts the unseen IDs in the report, and stages the rows with a column `prediction`.
    /// A column of true ratings adds their errors to the report.
    pub fn predict(
        &self,
        output: &mut Output,
        text_ids: bool,
        to: Option<(&mut Outputs, &Path)>,
    ) -> Result<()> {
        let (TableFile { table, lines, dialect, .. }, ([user, item], rating, has_header)) =
            (&self.file, self.layout(&output.saved));
        let rows = usize::from(has_header)..table.rows();
        if let Some(row) =
            rows.clone().find(|&row| self.cell(row, user).is_empty() || self.cell(row, item).is_empty())
        {
            return Err(Error::at(&self.path, format!("line {}", lines[row]), "an ID is empty").into());
        }
        let pairs = rows.clone().map(|row| (self.cell(row, user), self.cell(row, item)));
        let predictions =
            output.saved.model.predict_all(pairs, text_ids).map_err(|cause| Error::new(&self.path, cause))?;

        let (users, items) = (predictions.unseen_users, predictions.unseen_items);
        let mut report = output
            .report
            .clone()
            .noting(&self.file.notes)
            .with("pairs", rows.len())
            .with("unseen_users", users)
            .with("unseen_items", items);
        if users + items > 0 {
            report.warnings.push(format!("some IDs in the pairs were never seen (users: {users}, items: {items}), so their predictions are the mean plus whichever offset is known"));
        }
        if let Some(truths) = rating.map(|column| &table.columns[column].cells()[rows.clone()]) {
            let error = |(truth, prediction): (&Cell, &f64)| {
                if let Cell::Number(truth) = truth { Some(prediction - truth) } else { None }
            };
            let errors = Errors::of(truths.iter().zip(&predictions.values).filter_map(error));
            report = report.with("pairs_rmse", errors.rmse).with("pairs_mae", errors.mae);
        }
        output.report = report;

        let Some((outputs, path)) = to else { return Ok(()) };
        let copy = |(index, column): (usize, &Column)| {
            let usual = ["user", "item"].get(index).map_or(column.name.as_str(), |name| name);
            let mut copy = Column::new(if has_header { column.text(0) } else { usual });
            // As a number, an ID such as 007 would lose its zeros in a workbook.
            let cell =
                |row: usize| if index == user || index == item { Cell::Text } else { column.cell(row) };
            rows.clone().for_each(|row| copy.push(column.text(row), cell(row)));
            copy
        };
        let copies = table.columns.iter().enumerate().map(copy).filter(|column| column.name != "prediction");
        let columns = copies.chain([numbers("prediction", predictions.values, dialect)]).collect();
        Ok(outputs.table(path, &Table { columns }, true, dialect)?)
    }
}
