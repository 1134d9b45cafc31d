//! A browser that shows `page.html`, and what a reader would see in it.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::project::{Project, eventually};

pub(crate) const DESKTOP: (u32, u32) = (1280, 720);
pub(crate) const PHONE: (u32, u32) = (360, 640);

pub(crate) struct Screen {
    pub(crate) browser: Browser,
    url: String,
    loads: u32,
}

impl Screen {
    pub(crate) fn new(project: &Project) -> Self {
        let url = format!("file://{}", project.path("page.html").display());
        Self { browser: Browser::open(project, "about:blank"), url, loads: 0 }
    }

    /// Loads the page afresh, with this after its address.
    pub(crate) fn open(&mut self, (width, height): (u32, u32), fragment: &str) {
        let size = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600 });
        self.browser.call("Emulation.setDeviceMetricsOverride", size);
        self.loads += 1;
        self.browser.visit(&format!("{}?{}{fragment}", self.url, self.loads));
        let loads = self.loads;
        self.waits_for(&format!(
            "location.search == '?{loads}' && document.querySelector('[aria-current]') != null"
        ));
    }

    #[track_caller]
    pub(crate) fn waits_for(&mut self, test: &str) {
        eventually(test, || self.browser.evaluate(test) == true);
    }

    /// The number of the current step, if nothing hides its top or its bottom.
    pub(crate) fn step_in_view(&mut self) -> Value {
        self.browser.evaluate(
            "{ const line = document.querySelector('.chosen [aria-current]');
               const { left, right, top, bottom } = line.getBoundingClientRect();
               const shows = y => line.contains(document.elementFromPoint((left + right) / 2, y));
               shows(top + 2) && shows(bottom - 2) ? Number(line.dataset.step) : null }",
        )
    }

    /// Whether nothing is wider than the screen, and sentences have half of their story's width.
    pub(crate) fn fits(&mut self) -> bool {
        let fits = self.browser.evaluate(
            "document.documentElement.scrollWidth <= document.documentElement.clientWidth
               && [...document.querySelectorAll('.steps')].every(list =>
                 list.scrollWidth <= list.clientWidth
                   && list.querySelector('p').offsetWidth >= list.clientWidth / 2)",
        );
        fits == true
    }

    pub(crate) fn texts(&mut self, selector: &str) -> Value {
        let selector = json!(selector);
        let all = format!("[...document.querySelectorAll({selector})].map(e => e.textContent)");
        self.browser.evaluate(&all)
    }

    pub(crate) fn click(&mut self, selector: &str) {
        self.browser.evaluate(&format!("document.querySelector({}).click()", json!(selector)));
    }
}
