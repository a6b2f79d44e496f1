//! Signs that a column labels its records, rather than measuring them.

const ID_WORDS: [&str; 6] = ["id", "uuid", "guid", "mrn", "seqn", "identifier"];
/// Headers that name what a row is, and so an identifier where no value repeats.
const RECORD_WORDS: [&str; 8] =
    ["patient", "subject", "participant", "respondent", "record", "case", "sample", "person"];
const NUMBER_WORDS: [&str; 5] = ["no", "nr", "num", "number", "code"];
/// Whole headers that exporting programs give to row numbers.
const ROW_NUMBERS: [&str; 7] = ["", "#", "index", "row", "rownames", "unnamed: 0", "...1"];
const TEXT_WORDS: [&str; 9] =
    ["note", "notes", "comment", "comments", "remark", "remarks", "address", "email", "phone"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The words of `patient_id`, `Patient ID` or `patientId`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (previous, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

pub fn names_an_id(name: &str) -> bool {
    let words = words(name);
    let is_id = |word: Option<&String>| word.is_some_and(|word| ID_WORDS.contains(&word.as_str()));
    is_id(words.first()) || is_id(words.last()) || ROW_NUMBERS.contains(&name.trim().to_lowercase().as_str())
}

/// As in `Patient` or `record no.`.
pub fn names_a_record(name: &str) -> bool {
    words(name).split_first().is_some_and(|(first, rest)| {
        RECORD_WORDS.contains(&first.as_str())
            && rest.iter().all(|word| NUMBER_WORDS.contains(&word.as_str()))
    })
}

pub fn names_free_text(name: &str) -> bool {
    words(name).last().is_some_and(|word| TEXT_WORDS.contains(&word.as_str()))
}

/// Spreadsheets and statistics programs export dates as counts of days.
pub fn names_a_date(name: &str) -> bool {
    let words = words(name);
    [words.first(), words.last()].into_iter().flatten().any(|word| ["date", "dob"].contains(&word.as_str()))
}

/// Whether text is a number with a unit, a currency or a comma, as in `12%`, `$1,200`, `74,7` and `80 kg`.
pub fn is_dressed_number(text: &str) -> bool {
    let (number, unit) = text.split_once(' ').unwrap_or((text, ""));
    let bare = number.trim_start_matches(['$', '€', '£', '¥']).trim_end_matches('%').replace(',', "");
    bare != text && bare.parse::<f64>().is_ok() && unit.len() <= 6
}

/// Whether text has the shape of a date or a time. Nothing is parsed, so the order of day and month is moot.
pub fn is_date(text: &str) -> bool {
    let runs = |keep: fn(&char) -> bool| text.split(move |c| !keep(&c)).filter(|run| !run.is_empty());
    let lengths: Vec<usize> = runs(char::is_ascii_digit).map(str::len).collect();
    let is_month = |word: &str| word.len() >= 3 && MONTHS.iter().any(|m| m.starts_with(&word.to_lowercase()));
    let has_month = runs(char::is_ascii_alphabetic).any(is_month);
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let separator = after_digits.chars().next().filter(|_| after_digits.len() < text.len());
    match (separator, lengths.as_slice()) {
        (_, [1 | 2 | 4, ..]) if has_month => true,
        (Some(':'), [1 | 2, 2, ..]) | (Some('-' | '/'), [4, 2] | [2, 4]) => true,
        (Some(mark @ ('-' | '/' | '.')), [4, 1 | 2, 1 | 2, ..] | [1 | 2, 1 | 2, 2 | 4, ..]) => {
            text.matches(mark).count() >= 2
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_told_from_ranges_and_words() {
        for date in
            ["2024-03-01", "1/3/24", "01.03.2024", "2024-03-01T10:00:00Z", "3 Mar 2024", "9:30", "2024-03"]
        {
            assert!(is_date(date), "{date}");
        }
        for other in ["18-24", "1.5-2", "May", "120/80", "P-001", "3 marbles", "10.5-12"] {
            assert!(!is_date(other), "{other}");
        }
    }

    #[test]
    fn id_is_a_word_and_not_an_ending() {
        assert!(["ID", "patient_id", "PatientID", "Subject Id", "id_visit", ""].into_iter().all(names_an_id));
        assert!(!["lipid", "uric acid", "COVID", "body mass index"].into_iter().any(names_an_id));
    }
}
