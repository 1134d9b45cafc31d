//! What people know an entry by, kept so that it can be searched and outlasts its commit.

use stackwright_node::{Entry, EntryId};

use crate::sql::Access;
use crate::{SqlStore, StoreError, entries};

/// What people know an entry by.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Title {
    /// Its pull request's title, or else its head's subject.
    pub text: Option<String>,
    /// Its pull request's number and address.
    pub pull: Option<(u64, String)>,
}

impl SqlStore {
    /// Up to `limit` of the entries after the last that has been given its title, in order.
    pub fn untitled(&self, limit: usize) -> Result<Vec<Entry>, StoreError> {
        self.transact(Access::Read, |sql| {
            let last = sql.number("SELECT MAX(entry) FROM titles", &[])?;
            entries::after(sql, EntryId(last), limit)
        })
    }

    /// Gives those entries their titles. One that has a title keeps it.
    pub fn keep_titles(&self, titles: &[(Entry, Title)]) -> Result<(), StoreError> {
        let insert =
            "INSERT INTO titles VALUES ($1, NULLIF($2, ''), NULLIF($3, 0), NULLIF($4, ''), $5)
                      ON CONFLICT DO NOTHING";
        self.transact(Access::Append, |sql| {
            titles.iter().try_for_each(|(entry, Title { text, pull })| {
                let (number, url) = pull.as_ref().map_or((0, ""), |(number, url)| (*number, url));
                let [text, url] =
                    [text.as_deref().unwrap_or_default(), url].map(entries::without_nul);
                let tag = if pull.is_some() { format!("#{number}") } else { String::new() };
                let words = format!("{} {tag} {text}", entry.branch).to_lowercase();
                let values = [
                    entry.id.into(),
                    (&text).into(),
                    number.into(),
                    (&url).into(),
                    (&words).into(),
                ];
                sql.execute(insert, &values).map(drop)
            })
        })
    }

    /// The title of each of these entries, if it has been given one.
    pub fn titles(&self, entries: &[EntryId]) -> Result<Vec<Option<Title>>, StoreError> {
        let query = "SELECT title, pull, url FROM titles WHERE entry = $1";
        self.transact(Access::Read, |sql| {
            let title = |&entry: &EntryId| {
                sql.one(query, &[entry.into()], |row| {
                    let text = row.optional_text()?;
                    Ok(Title { text, pull: row.optional_number()?.zip(row.optional_text()?) })
                })
            };
            entries.iter().map(title).collect()
        })
    }
}
