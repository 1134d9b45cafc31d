//! Cuts a failing run down until no single cut keeps the failure.

use super::script::{Edit, FreeTrace};

/// Each way to make a run a little smaller, the largest cuts first.
fn cuts(trace: &FreeTrace) -> Vec<FreeTrace> {
    let mut all = Vec::new();
    let mut cut = |change: &dyn Fn(&mut FreeTrace)| {
        let mut smaller = trace.clone();
        change(&mut smaller);
        if smaller != *trace && smaller.fault().is_none() {
            all.push(smaller);
        }
    };
    let half = trace.faults.len() / 2;
    cut(&|it| it.faults.clear());
    cut(&|it| it.faults.truncate(half));
    cut(&|it| drop(it.faults.drain(..half)));
    for index in (0..trace.acts.len()).rev() {
        cut(&|it| drop(it.acts.remove(index)));
    }
    for index in (0..trace.faults.len()).rev() {
        cut(&|it| _ = it.faults.remove(index));
    }
    cut(&|it| {
        it.setting.nodes.pop();
        it.setting.survivors = it.setting.survivors.min(it.setting.nodes.len() as u8);
    });
    cut(&|it| it.setting.nodes.fill(0));
    cut(&|it| it.setting.journal = false);
    cut(&|it| it.setting.unchecked = false);
    cut(&|it| it.setting.watcher = false);
    cut(&|it| it.setting.hook = false);
    cut(&|it| it.setting.trunk = it.setting.trunk.map(|_| Edit::Plain));
    for index in 0..trace.setting.changes.len() {
        cut(&|it| drop(it.setting.changes.remove(index)));
        cut(&|it| it.setting.changes[index].edit = Edit::Plain);
    }
    for index in 0..trace.setting.layers.len() {
        cut(&|it| it.setting.layers[index].edit = Edit::Plain);
        cut(&|it| it.setting.layers[index].unpushed = false);
        cut(&|it| it.setting.layers[index].forks = false);
    }
    all
}

pub(super) fn shrink(
    mut trace: FreeTrace,
    mut still_fails: impl FnMut(&FreeTrace) -> bool,
) -> FreeTrace {
    while let Some(smaller) = cuts(&trace).into_iter().find(&mut still_fails) {
        trace = smaller;
    }
    trace
}
