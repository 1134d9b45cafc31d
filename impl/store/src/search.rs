//! Finding entries and jobs by what people know of them. Rows are read newest first until the page
//! is full, so only a search that finds few reads them all.

use stackwright_node::{EntryState, StoredJob, TimedEntry};

use crate::sql::{Access, Param};
use crate::{SqlStore, StoreError, entries, jobs};

/// A word of fewer digits is too often part of a commit's name by chance.
const SHORTEST_HASH: usize = 7;

/// What a search of either kind asks for. A row must meet all of it.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Only rows with a lower number.
    pub before: Option<u64>,
    /// The most rows to give.
    pub limit: usize,
    /// Only rows for this base.
    pub base: Option<String>,
    /// Each must occur, whatever its case: in an entry's branch, title or `#NUMBER`, or in one of a
    /// job's branches. The start of an entry's head or landed commit finds it too.
    pub words: Vec<String>,
}

/// The clauses of a query, with their text parameters. `$1` and `$2` are `before` and `limit`.
struct Conditions<'a> {
    search: &'a Search,
    clauses: String,
    texts: Vec<String>,
}

impl<'a> Conditions<'a> {
    fn of(search: &'a Search) -> Self {
        let mut conditions = Self { search, clauses: "WHERE id < $1".into(), texts: Vec::new() };
        if let Some(base) = &search.base {
            let base = conditions.parameter(base);
            conditions.and(&format!("base = {base}"));
        }
        conditions
    }

    fn parameter(&mut self, text: &str) -> String {
        self.texts.push(entries::without_nul(text));
        format!("${}", self.texts.len() + 2)
    }

    fn and(&mut self, clause: &str) {
        self.clauses += &format!(" AND ({clause})");
    }

    /// The test for a text that holds this word.
    fn holds(&mut self, word: &str) -> String {
        let literal = word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        format!("LIKE {} ESCAPE '!'", self.parameter(&format!("%{literal}%")))
    }

    fn page(&self) -> (String, Vec<Param<'_>>) {
        let bounds = [self.search.before.unwrap_or(u64::MAX).into(), self.search.limit.into()];
        let params = bounds.into_iter().chain(self.texts.iter().map(Param::from)).collect();
        (format!("{} ORDER BY id DESC LIMIT $2", self.clauses), params)
    }
}

impl SqlStore {
    /// The entries that match, newest first.
    pub fn find_entries(
        &self,
        search: &Search,
        state: Option<EntryState>,
    ) -> Result<Vec<TimedEntry>, StoreError> {
        let mut conditions = Conditions::of(search);
        if let Some(state) = state {
            conditions.and(&format!("state = '{}'", entries::state_name(state)));
        }
        for word in search.words.iter().map(|word| word.to_lowercase()) {
            let mut clause = format!("COALESCE(words, LOWER(branch)) {}", conditions.holds(&word));
            if word.len() >= SHORTEST_HASH && word.bytes().all(|it| it.is_ascii_hexdigit()) {
                let start = conditions.parameter(&format!("{word}%"));
                clause +=
                    &format!(" OR head LIKE {start} OR reason LIKE 'landed % as ' || {start}");
            }
            conditions.and(&clause);
        }
        let titles = if search.words.is_empty() { "" } else { "LEFT JOIN titles ON entry = id" };
        let (rest, params) = conditions.page();
        let rest = format!("{titles} {rest}");
        self.transact(Access::Read, |sql| entries::select(sql, &rest, &params))
    }

    /// The jobs that match, newest first.
    pub fn find_jobs(
        &self,
        search: &Search,
        kind: Option<&str>,
        ended: Option<bool>,
    ) -> Result<Vec<StoredJob>, StoreError> {
        let mut conditions = Conditions::of(search);
        if let Some(kind) = kind {
            let kind = conditions.parameter(kind);
            conditions.and(&format!("kind = {kind}"));
        }
        if let Some(ended) = ended {
            conditions.and(if ended { "active = 0" } else { "active = 1" });
        }
        for word in &search.words {
            // `LOWER` knows only ASCII, in both databases.
            let holds = conditions.holds(&word.to_ascii_lowercase());
            conditions.and(&format!(
                "EXISTS (SELECT 1 FROM job_heads WHERE job = jobs.id AND LOWER(branch) {holds})"
            ));
        }
        let (rest, params) = conditions.page();
        self.transact(Access::Read, |sql| jobs::select(sql, &rest, &params))
    }
}
