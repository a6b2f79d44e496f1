//! Results as tables, figures and pages.

mod figures;
mod grid;
mod pages;
mod race;
mod summary;
mod tables;

use std::path::Path;

pub use grid::{Grid, markdown_text};
use rankfold_formats::Outputs;
use rankfold_tasks::NamedFigure;
use rayon::prelude::*;

use self::pages::GENERATED;
use crate::spec::{Spec, is_file_name};
use crate::{Error, Record, Result, Results};

/// The tables and figures that a spec asks for.
#[derive(Debug, Clone)]
pub struct Presentation {
    /// The tables, with a race's first.
    pub tables: Vec<Grid>,
    /// The figures.
    pub figures: Vec<NamedFigure>,
}

impl Results {
    /// The spec's tables and figures, from the records alone.
    pub fn present(&self) -> Presentation {
        let race = self.spec.race.iter().map(|race| race::table(self, race));
        let tables = race.chain(self.spec.tables.iter().map(|table| tables::table(self, table))).collect();
        let figures =
            self.spec.figures.iter().map(|figure| (figure.name.clone(), figures::figure(self, figure)));
        Presentation { tables, figures: figures.collect() }
    }

    /// Takes the title, caption, labels, tables and figures from another spec. It is an error if they use a
    /// metric or an exhibit that no record holds.
    pub fn restyle(&mut self, spec: &Spec) -> Result<()> {
        let is_held = |name: &String| {
            self.records.iter().any(|run| run.metrics.contains_key(name) || run.exhibits.contains_key(name))
        };
        let columns = spec.tables.iter().flat_map(|table| &table.columns).map(|column| &column.of);
        let panels = spec
            .figures
            .iter()
            .flat_map(|figure| &figure.panels)
            .flat_map(|panel| panel.of.iter().chain(&panel.reference));
        if let Some(name) =
            columns.chain(panels).find(|name| !["", "status"].contains(&name.as_str()) && !is_held(name))
        {
            return Err(Error::Other(format!("the stored results do not hold {name:?}: run the spec again")));
        }
        let Spec { title, caption, labels, tables, figures, .. } = spec.clone();
        self.spec = Spec { title, caption, labels, tables, figures, ..self.spec.clone() };
        Ok(())
    }

    /// A line for each run that failed.
    pub fn failures(&self) -> Vec<String> {
        let failure =
            |record: &Record| Some(format!("{} failed: {}", record.describe(), record.error.as_ref()?));
        self.records.iter().filter_map(failure).collect()
    }

    /// Writes `results.json`, each table as Markdown, CSV and LaTeX, each figure as SVG and PNG, and all of
    /// them together as `index.html` and `README.md`. Either every file is written, or none.
    pub fn write(&self, folder: &Path, mut outputs: Outputs) -> Result<()> {
        let Presentation { tables, figures } = self.present();
        // Stored results may have been edited since their spec was checked.
        let mut names = tables.iter().map(|table| &table.name).chain(figures.iter().map(|(name, _)| name));
        if let Some(name) = names.find(|name| !is_file_name(name)) {
            return Err(Error::Other(format!("{name:?} cannot name a file")));
        }
        let mut stage = |name: &str, extension: &str, bytes: &[u8]| {
            outputs.bytes(&folder.join(name).with_extension(extension), bytes)
        };
        let mut stored = self.clone();
        if self.spec.race.is_none() {
            stored.records.iter_mut().for_each(|record| record.seconds = None);
        }
        stage("results", "json", stored.to_json().as_bytes())?;
        for table in &tables {
            stage(&table.name, "md", table.markdown().as_bytes())?;
            stage(&table.name, "csv", &table.csv())?;
            stage(&table.name, "tex", table.latex().as_bytes())?;
        }
        let (svgs, pngs): (Vec<_>, Vec<_>) =
            figures.par_iter().map(|(_, figure)| (figure.svg(), figure.png())).unzip();
        for ((name, _), (svg, png)) in figures.iter().zip(svgs.iter().zip(&pngs)) {
            stage(name, "svg", svg.as_bytes())?;
            stage(name, "png", png)?;
        }
        stage("index", "html", self.html(&tables, &svgs).as_bytes())?;
        // A README that is not ours is the user's own, as when the folder is their project's.
        let readme = folder.join("README.md");
        if !readme.exists() || std::fs::read(readme).is_ok_and(|page| page.starts_with(GENERATED.as_bytes()))
        {
            stage("README", "md", self.markdown(&tables, &figures).as_bytes())?;
        }
        outputs.commit()?;
        self.remove_journals(folder)
    }
}
