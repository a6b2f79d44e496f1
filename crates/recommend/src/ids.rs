//! Text IDs.

use std::collections::HashMap;

use compact_str::CompactString;
use indexmap::IndexSet;
use rankfold_linalg::{Error, Result};

/// IDs in the order in which they were first seen. A short one is stored in place, which saves a cache miss.
pub type Ids = IndexSet<CompactString, foldhash::fast::RandomState>;

/// The index of `id`, which is added if it is new.
pub fn intern(ids: &mut Ids, id: &str) -> usize {
    ids.get_index_of(id).unwrap_or_else(|| ids.insert_full(id.into()).0)
}

/// A short cut to [`intern`], which takes three looks at large tables. A plain whole number, as most IDs are, takes
/// one look at a small table, and any other ID two.
#[derive(Debug, Clone, Default)]
pub struct Lookup {
    /// For each number, one more than its ID's index, or zero.
    places: Vec<u32>,
    others: HashMap<CompactString, usize, foldhash::fast::RandomState>,
}

impl Lookup {
    /// The index of `id` among `ids`, which must be the same set each time.
    pub fn intern(&mut self, ids: &mut Ids, id: &str) -> usize {
        /// The table takes at most 40 MB.
        const MAX_DIGITS: usize = 7;
        let is_plain = id.len() <= MAX_DIGITS && !id.starts_with(['0', '+']);
        let Some(number) = is_plain.then(|| id.parse::<usize>().ok()).flatten() else {
            let known = self.others.get(id).copied();
            return known.unwrap_or_else(|| *self.others.entry(id.into()).or_insert(intern(ids, id)));
        };
        if number >= self.places.len() {
            self.places.resize(number + 1, 0);
        }
        if self.places[number] == 0 {
            self.places[number] = intern(ids, id) as u32 + 1;
        }
        self.places[number] as usize - 1
    }
}

/// Refuses an unknown ID that is a known one written differently as a number, as `007`, `7` and `7.0` are.
/// A spreadsheet has then most likely rewritten one of the files.
pub fn refuse_lookalikes<'a>(known: &Ids, kind: &str, unknown: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut numeric = unknown.filter_map(|id| Some((id, as_number(id)?))).peekable();
    if numeric.peek().is_none() {
        return Ok(());
    }
    let by_number: HashMap<u64, &CompactString> =
        known.iter().filter_map(|id| Some((as_number(id)?, id))).collect();
    match numeric.find_map(|(id, number)| Some((id, by_number.get(&number)?))) {
        None => Ok(()),
        Some((id, twin)) => Err(Error::input(format!(
            "{kind} {id:?} is unknown, but is the same number as the known {kind} {twin:?}: write them alike, \
             or give `text_ids` if they really differ"
        ))),
    }
}

/// The bits of an ID's value, if it is a number small enough to differ from its neighbours.
fn as_number(id: &str) -> Option<u64> {
    id.trim().parse::<f64>().ok().filter(|number| number.abs() < 2f64.powi(53)).map(f64::to_bits)
}
