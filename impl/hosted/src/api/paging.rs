//! Reading a list to its end.

use std::ops::ControlFlow;

use serde::de::DeserializeOwned;
use stackwright_node::PortError;
use ureq::http::Method;

use super::Api;
use crate::ForgeKind;
use crate::http::Reply;

/// Enough for 10,000 items on Gitea and 20,000 on GitHub.
pub(super) const MAX_PAGES: usize = 200;
const GITEA_PAGE: usize = 50;
const GITHUB_PAGE: usize = 100;

fn next_link(reply: &Reply) -> Option<&str> {
    let mut links = reply.header("link")?.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains(r#"rel="next""#)).map(|(url, _)| url)
}

impl Api {
    pub(super) async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, PortError> {
        let mut all = Vec::new();
        self.pages(path, |reply| {
            // Gitea writes some empty lists as `null`.
            let page = reply.json::<Option<Vec<T>>>()?.unwrap_or_default();
            let count = page.len();
            all.extend(page);
            Ok(ControlFlow::Continue(count))
        })
        .await?;
        Ok(all)
    }

    /// Hands each page to `read`, which says how many items it held, or that it has seen enough.
    pub(super) async fn pages(
        &self,
        path: &str,
        mut read: impl FnMut(&Reply) -> Result<ControlFlow<(), usize>, PortError>,
    ) -> Result<(), PortError> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let list = format!("{}{path}{joint}", self.addresses.repository);
        let numbered = |page: usize| match self.config.kind {
            ForgeKind::Gitea => format!("{list}limit={GITEA_PAGE}&page={page}"),
            ForgeKind::GitHub => format!("{list}per_page={GITHUB_PAGE}&page={page}"),
        };
        let (mut url, mut seen) = (numbered(1), 0);
        for page in 1..=MAX_PAGES {
            let reply = self.send_to(Method::GET, &url, None).await?;
            let ControlFlow::Continue(count) = read(&reply)? else { return Ok(()) };
            seen += count;
            let total = reply.header("x-total-count").and_then(|total| total.parse().ok());
            url = match (self.config.kind, next_link(&reply)) {
                // Gitea leaves out some links, and an administrator can shorten its pages.
                (ForgeKind::Gitea, _) if count == 0 || total.is_some_and(|n| seen >= n) => {
                    return Ok(());
                }
                (ForgeKind::Gitea, _) => numbered(page + 1),
                (ForgeKind::GitHub, Some(next)) => self.within_api(next)?,
                // An ETag covers only a page's items. A full page from the cache has no link to a
                // next page that has appeared since.
                (ForgeKind::GitHub, None) if count == GITHUB_PAGE => numbered(page + 1),
                (ForgeKind::GitHub, None) => return Ok(()),
            };
        }
        Err(PortError::new(format!("the list at {path} has more than {MAX_PAGES} pages")))
    }

    /// The token goes nowhere but to the configured forge.
    fn within_api(&self, url: &str) -> Result<String, PortError> {
        let api = &self.addresses.api;
        match url.strip_prefix(api) {
            Some(rest) if rest.starts_with('/') => Ok(url.to_owned()),
            _ => Err(PortError::new(format!("the forge's next page, {url}, is outside {api}"))),
        }
    }
}
