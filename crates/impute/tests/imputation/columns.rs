use rankfold_impute::{Kind, Model};

use super::*;

fn clinic() -> Table {
    let columns = [
        ("patient", "001,002,003,004,005,006,007,008,009,010,011,012"),
        ("seen", "2024-01-05,2024-01-09,,2024-02-01,2024-02-02,2024-02-02,,,,,,"),
        ("weight", "60.50,61.2,59.9,62.0,,60.1,90.4,91.0,89.5,,92.3,90.8"),
        ("age", "31,,35,28,30,33,61,67,,64,70,66"),
        ("pain", "1,1,2,1,1,,3,3,2,3,3,"),
        ("smoker", "no,No,no,,no,no,yes,yes,yes,yes,,yes"),
        ("drug", "None,None,None,None,,None,A,A,B,A,A,"),
        ("site", "7,7,7,,7,7,7,7,7,7,7,7"),
        ("unused", ",,,,,,,,,,,"),
        ("said", "felt fine,,,,,,,came by bus,,,,"),
    ];
    Table { columns: columns.map(|(name, cells)| typed(name, cells)).to_vec() }
}

fn with_column(column: Column) -> Table {
    Table { columns: vec![clinic().columns.remove(2), column] }
}

#[test]
fn kinds_are_inferred_and_what_cannot_be_filled_is_named() {
    use Kind::*;
    let table = clinic();
    let found = impute(&table, &Options::default()).unwrap();
    let kinds: Vec<Kind> = found.columns.iter().map(|column| column.kind).collect();
    assert_eq!(kinds, [Id, Date, Continuous, Integer, Ordinal, Binary, Categorical, Constant, Empty, Text]);
    let (filled, warnings) = (applied(&found.fills, &table), found.report.warnings.join("\n"));
    for ((before, after), kind) in table.columns.iter().zip(&filled.columns).zip(kinds) {
        assert!((0..12).all(|row| before.cell(row) == Cell::Missing || before.text(row) == after.text(row)));
        assert!(
            !after.cells().contains(&Cell::Missing) || (!kind.is_filled() && warnings.contains(&after.name))
        );
    }
    let cell = |column: usize, row| filled.columns[column].text(row);
    assert_eq!([cell(5, 3), cell(5, 10), cell(6, 4), cell(7, 3)], ["no", "yes", "None", "7"]);
    assert_eq!(numbers(&found.fills.mask(&table)).sum(), 11.0);
}

#[test]
fn an_empty_row_gets_typical_values_and_is_named() {
    let mut values = correlated(200, 3, 0.5);
    values.row_mut(6).fill(f64::NAN);
    assert!(fill(&values, &Options::default()).row(6).norm_max() < 0.3);
    assert!(impute(&table_of(&values), &Options::default()).unwrap().report.warnings[0].ends_with(": 7"));
}

#[test]
fn kinds_can_be_overridden() {
    let named = |name: &str| vec![name.to_owned()];
    let options = Options {
        continuous: named("age"),
        categorical: named("pain"),
        exclude: named("smoker"),
        scale: named("None < B < A"),
        ..Options::default()
    };
    let found = impute(&clinic(), &options).unwrap();
    let kinds: Vec<Kind> = found.columns[3..7].iter().map(|column| column.kind).collect();
    assert_eq!(kinds, [Kind::Continuous, Kind::Categorical, Kind::Excluded, Kind::Ordinal]);
    assert!(found.fills.column(3).unwrap().cells.text(0).contains('.') && found.fills.column(5).is_none());
    assert_eq!(found.fills.column(6).unwrap().cells.text(0), "None");
    let unknown = impute(&clinic(), &Options { id: named("Age"), ..Options::default() }).unwrap_err();
    assert!(unknown.to_string().starts_with("option `id` names \"Age\", but the columns are"));
}

#[test]
fn a_stray_word_or_a_code_is_refused_with_the_option_that_settles_it() {
    let stray = with_column(typed("dose", "1,2,3,refused,5,6,7,8,9,10,,12"));
    let message = impute(&stray, &Options::default()).unwrap_err().to_string();
    assert!(message.starts_with("row 4, column \"dose\": \"refused\"") && message.contains("`missing`"));

    let coded = with_column(typed("dose", "1,2,3,-99,5,6,-99,8,4,10,,12"));
    assert!(impute(&coded, &Options::default()).unwrap_err().to_string().contains("holds -99 in 2 cells"));
    assert!(impute(&coded, &Options { keep_codes: true, ..Options::default() }).is_ok());
}

#[test]
fn numbers_with_units_are_refused_and_a_category_typed_two_ways_is_named() {
    let units = with_column(typed("dose", "1%,2%,3%,4.5%,5%,6%,7%,8%,9%,10%,,12%"));
    assert!(impute(&units, &Options::default()).unwrap_err().to_string().contains("not plain numbers"));
    let spelt = with_column(typed("drug", "Diet,Diet,diet,Diet,Diet,Drug,Drug,Drug,Drug,Drug,,Drug"));
    let warnings = impute(&spelt, &Options::default()).unwrap().report.warnings;
    assert!(warnings[0].contains("\"Diet\" and \"diet\""));
}

#[test]
fn options_of_another_method_are_refused() {
    let options =
        [Options { mu: Some(1.0), ..by(Method::Auto) }, Options { draws: Some(5), ..by(Method::Hrmc) }];
    assert!(
        options
            .iter()
            .all(|options| impute(&clinic(), options).unwrap_err().to_string().contains("applies only"))
    );
}

#[test]
fn a_saved_model_matches_columns_by_name_and_passes_over_a_new_category() {
    let found = impute(&clinic(), &Options::default()).unwrap();
    let model: Model = serde_json::from_str(&serde_json::to_string(&found.model).unwrap()).unwrap();
    assert_eq!(model.fill(&clinic(), &Options::default()).unwrap().fills, found.fills);

    let new = Table { columns: vec![typed("drug", "C,None"), typed("age", ",30"), typed("weight", "91,")] };
    let found = model.fill(&new, &Options::default()).unwrap();
    let filled = applied(&found.fills, &new);
    assert_eq!(filled.columns[0], new.columns[0]);
    assert!(numbers(&filled)[(0, 1)] > 55.0 && numbers(&filled)[(1, 2)] < 66.0);
    assert!(found.report.warnings[0].ends_with("\"C\"") && found.report.warnings[1].contains("\"pain\""));
}

#[test]
fn the_two_unicode_forms_of_a_word_are_one_category_and_one_column_name() {
    let typed_two_ways = "Zürich,Zürich,Zürich,,Zu\u{308}rich,Zu\u{308}rich,Bern,Bern,Bern,Bern,,Bern";
    let table = with_column(typed("cité", typed_two_ways));
    let options = Options { categorical: vec!["cite\u{301}".into()], ..Options::default() };
    let found = impute(&table, &options).unwrap();
    assert_eq!((found.columns[1].kind, &found.report.warnings[..]), (Kind::Binary, &[][..]));
    let filled = applied(&found.fills, &table);
    assert_eq!([2, 3, 4].map(|row| filled.columns[1].text(row)), ["Zürich", "Zürich", "Zu\u{308}rich"]);

    let new = Table { columns: vec![typed("cite\u{301}", "Zu\u{308}rich,Zürich"), typed("weight", ",")] };
    let again = found.model.unwrap().fill(&new, &Options::default()).unwrap();
    let weights = numbers(&applied(&again.fills, &new));
    assert!(again.report.warnings.is_empty() && weights[(0, 1)] == weights[(1, 1)] && weights[(0, 1)] < 70.0);
}
