//! Reads the data in a page, as its script does.

use serde_json::Value;

use crate::project::text;

pub(crate) fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn at<'a>(list: &'a Value, place: &Value) -> &'a Value {
    &list[place.as_u64().unwrap() as usize]
}

/// Each step's sentence and time.
pub(crate) fn steps(run: &Value) -> Vec<(&str, Option<&str>)> {
    let steps = list(&run["steps"]).iter().map(|place| at(&run["values"], place));
    steps.map(|step| (text(&step[0]), step[6].as_str())).collect()
}

/// The number that is shown for the step at each place, the start included.
pub(crate) fn numbers(run: &Value) -> Vec<usize> {
    let number = |place: usize| run["numbers"][place].as_u64().map_or(place + 1, |it| it as usize);
    [0].into_iter().chain((0..list(&run["steps"]).len()).map(number)).collect()
}

/// The names of the commit that a branch is at in the end, and of its first parents.
pub(crate) fn history<'a>(run: &'a Value, branch: &str) -> Vec<&'a str> {
    let public = list(&run["refs"]).iter().filter(|group| group["private"] == false);
    let track = public.flat_map(|group| list(&group["tips"])).find(|track| track[0] == branch);
    let last = list(&track.unwrap()[1]).last().unwrap();
    let tip = at(&run["commits"], &at(&run["values"], &last[1])[0]);
    let parent = |commit: &&Value| Some(at(&run["commits"], commit["parents"].get(0)?));
    std::iter::successors(Some(tip), parent).map(|commit| text(&commit["name"])).collect()
}

/// Every name and value that a card has at any step.
pub(crate) fn facts(run: &Value) -> Vec<(&str, &str)> {
    let mut facts = Vec::new();
    for track in list(&run["facts"]).iter().flat_map(list) {
        let places = list(&track[1]).iter().map(|change| &change[1]).filter(|it| !it.is_null());
        facts.extend(places.map(|place| (text(&track[0]), text(at(&run["values"], place)))));
    }
    facts
}
