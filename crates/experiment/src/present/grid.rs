//! A finished table, in each of the forms that it is written in. A spec's text stays text in all of them.

use std::fmt;

/// One cell of a table.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Entry {
    pub text: String,
    /// The measured value and its spread, at full precision, for CSV.
    pub value: Option<f64>,
    pub spread: Option<(f64, f64)>,
}

impl Entry {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// A finished table. It displays as aligned text.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Grid {
    /// The name of its files.
    pub name: String,
    /// Its heading.
    pub title: String,
    /// How to read the spreads.
    pub(super) note: String,
    pub(super) header: Vec<String>,
    pub(super) rows: Vec<Vec<Entry>>,
}

fn escape(text: &str, replacement: impl Fn(char) -> Option<String>) -> String {
    let letters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    letters.map(|letter| replacement(letter).unwrap_or_else(|| letter.into())).collect()
}

pub(super) fn html_text(text: &str) -> String {
    escape(text, |letter| "<>&\"'".contains(letter).then(|| format!("&#{};", u32::from(letter))))
}

/// Text for any place in a Markdown page.
pub fn markdown_text(text: &str) -> String {
    escape(text, |letter| match letter {
        '<' => Some("&lt;".into()),
        _ => "\\`*_[]|#&~$".contains(letter).then(|| format!("\\{letter}")),
    })
}

fn latex_text(text: &str) -> String {
    const GREEK: [&str; 25] = [
        "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda",
        "mu", "nu", "xi", "circ", "pi", "rho", "varsigma", "sigma", "tau", "upsilon", "phi", "chi", "psi",
        "omega",
    ];
    const SYMBOLS: [(char, &str); 12] = [
        ('±', "\\pm"),
        ('×', "\\times"),
        ('≤', "\\le"),
        ('≥', "\\ge"),
        ('−', "-"),
        ('ℓ', "\\ell"),
        ('‖', "\\|"),
        ('√', "\\surd"),
        ('\\', "\\backslash"),
        ('<', "<"),
        ('>', ">"),
        ('|', "|"),
    ];
    escape(text, |letter| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => Some(format!("\\{letter}")),
        '~' | '^' => Some(format!("\\{letter}{{}}")),
        // At the start of a row these would be read as part of the line break before it.
        '[' | '*' => Some(format!("{{{letter}}}")),
        'α'..='ω' => Some(format!("$\\{}$", GREEK[letter as usize - 'α' as usize])),
        '₀'..='₉' => Some(format!("$_{}$", letter as usize - '₀' as usize)),
        _ => SYMBOLS.iter().find(|(symbol, _)| *symbol == letter).map(|(_, code)| format!("${code}$")),
    })
}

/// A leading quote keeps a spreadsheet from running text as a formula.
fn csv_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

impl Grid {
    /// The header and then each row, with every cell passed through `escape`.
    fn lines(&self, escape: fn(&str) -> String) -> Vec<Vec<String>> {
        let rows = self.rows.iter().map(|row| row.iter().map(|entry| escape(&entry.text)).collect());
        [self.header.iter().map(|name| escape(name)).collect()].into_iter().chain(rows).collect()
    }

    /// The table in Markdown.
    pub fn markdown(&self) -> String {
        let mut lines = self.lines(markdown_text);
        lines.insert(1, vec!["---".into(); self.header.len()]);
        let table: String = lines.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
        if self.note.is_empty() { table } else { format!("{table}\n{}\n", self.note) }
    }

    /// The table as a LaTeX `tabular` that needs no package.
    pub fn latex(&self) -> String {
        let lines: Vec<String> =
            self.lines(latex_text).iter().map(|cells| cells.join(" & ") + " \\\\\n").collect();
        let (columns, header, body) = ("l".repeat(self.header.len()), &lines[0], lines[1..].concat());
        format!(
            "\\begin{{tabular}}{{{columns}}}\n\\hline\n{header}\\hline\n{body}\\hline\n\\end{{tabular}}\n"
        )
    }

    /// The table in HTML.
    pub fn html(&self) -> String {
        let row = |(index, cells): (usize, &Vec<String>)| {
            let tag = if index == 0 { "th" } else { "td" };
            format!(
                "<tr>{}</tr>\n",
                cells.iter().map(|cell| format!("<{tag}>{cell}</{tag}>")).collect::<String>()
            )
        };
        let rows: String = self.lines(html_text).iter().enumerate().map(row).collect();
        format!("<div><table>\n{rows}</table></div>\n<p><small>{}</small></p>\n", self.note)
    }

    /// The table in CSV, with numbers in full and each spread as two more columns.
    pub fn csv(&self) -> Vec<u8> {
        let has_spread = |column: usize| self.rows.iter().any(|row| row[column].spread.is_some());
        let widen = |(column, [value, low, high]): (usize, [String; 3])| {
            if has_spread(column) { vec![value, low, high] } else { vec![value] }
        };
        let names = self.header.iter().map(|name| ["", " low", " high"].map(|end| csv_text(name) + end));
        let cells = |entry: &Entry| {
            let number = |value: Option<f64>| value.map(|value| format!("{value:?}"));
            let [low, high] =
                [entry.spread.map(|spread| spread.0), entry.spread.map(|spread| spread.1)].map(number);
            [
                number(entry.value).unwrap_or_else(|| csv_text(&entry.text)),
                low.unwrap_or_default(),
                high.unwrap_or_default(),
            ]
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        let rows = self.rows.iter().map(|row| row.iter().map(cells).collect::<Vec<_>>());
        for line in [names.collect()].into_iter().chain(rows) {
            writer
                .write_record(line.into_iter().enumerate().flat_map(widen))
                .expect("rows are of one length");
        }
        writer.into_inner().expect("writing to memory cannot fail")
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let lines = self.lines(|text| escape(text, |_| None).chars().take(200).collect());
        let width =
            |column: usize| lines.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        writeln!(
            formatter,
            "{}",
            escape(if self.title.is_empty() { &self.name } else { &self.title }, |_| None)
        )?;
        for cells in &lines {
            let padded: String =
                cells.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
            writeln!(formatter, "{}", padded.trim_end())?;
        }
        Ok(())
    }
}
