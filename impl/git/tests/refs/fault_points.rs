//! Transactions stopped at each fault point.

use stackwright_git::OwnRefs;
use stackwright_git::refs::{FaultPoint, LocalRefs, RefError, Refs};
use stackwright_node::{Lease, Successors, Target, Transacted};

use crate::repository::{Repository, creating, moving, named, update};

#[test]
fn every_fault_point_leaves_all_old_or_all_new_and_recovery_leaves_no_lock() {
    for point in FaultPoint::ALL {
        let repository = Repository::bare();
        repository.configure("[core]\nlogAllRefUpdates = true");
        let [a, b, c] = repository.commits();
        repository.set("refs/heads/packed", a);
        repository.set("refs/heads/shadowed", c);
        repository.git(&["pack-refs", "--all"]);
        for name in ["refs/heads/shadowed", "refs/heads/loose", "refs/heads/old/gone"] {
            repository.set(name, a);
        }
        let before = repository.seen();
        let after = named(&[
            ("refs/heads/loose", b),
            ("refs/heads/packed", b),
            ("refs/heads/shadowed", b),
            ("refs/stackwright/1/outcome", c),
        ]);
        let updates = [
            moving("refs/heads/loose", a, b),
            moving("refs/heads/packed", a, b),
            moving("refs/heads/shadowed", a, b),
            update("refs/heads/old/gone", Lease::At(a), Target::Delete),
            creating("refs/stackwright/1/outcome", c),
        ];

        let refs = LocalRefs::for_simulation(&repository.path).unwrap();
        refs.interrupt_at(point);
        assert!(matches!(refs.transact(&updates, "restack"), Err(RefError::Interrupted)));
        let expected = if point.is_committed() { &after } else { &before };
        assert_eq!(&repository.seen(), expected, "{point:?}");
        assert_eq!(&refs.list("refs/").unwrap(), expected, "{point:?}");
        let mut locks = repository.litter();
        locks.retain(|file| file.extension().is_some());
        assert!(locks.contains(&repository.path.join("refs/heads/loose.lock")));
        assert_eq!(refs.abandoned_locks().unwrap(), locks);

        repository.refs().recover().unwrap();
        assert_eq!(&repository.seen(), expected, "{point:?}");
        assert!(repository.litter().is_empty() && refs.abandoned_locks().unwrap().is_empty());
        assert!(repository.path.join("refs/heads/loose").is_file());

        let retried = refs.transact(&updates, "restack").unwrap();
        assert_eq!(retried == Transacted::Applied, !point.is_committed());
        assert_eq!(repository.seen(), after);
        assert_eq!(repository.git(&["reflog", "--format=%gs", "loose"]), "restack");
        assert!(!repository.path.join("refs/heads/old").exists());
    }
}

#[test]
fn recovery_takes_a_work_tree_to_its_successor_unless_that_has_been_taken_since() {
    for is_taken in [false, true] {
        for repository in Repository::of_each_storage(&[]) {
            repository.write("file", "successor");
            let tip = repository.commit_all();
            repository.git(&["branch", "next"]);
            repository.git(&["switch", "--quiet", "--create", "landed"]);
            repository.write("file", "landed");
            let old = repository.commit_all();
            let updates = [update("refs/heads/landed", Lease::At(old), Target::Delete)];
            let successors = Successors { branches: vec!["refs/heads/next".into()], or_else: old };

            let refs = repository.refs();
            refs.interrupt_at(FaultPoint::Committed);
            let outcome = refs.transact_and_switch(&updates, &successors, "sync");
            assert!(matches!(outcome, Err(RefError::Interrupted)));
            if is_taken {
                let other = repository.beside("other");
                // With loose files, the branch's lock stops only what would write it.
                repository.git(&[
                    "worktree",
                    "add",
                    "--quiet",
                    "--no-checkout",
                    other.to_str().unwrap(),
                    "next",
                ]);
            }
            repository.refs().recover().unwrap();
            assert_eq!(
                repository.git(&["branch", "--show-current"]),
                if is_taken { "" } else { "next" }
            );
            assert_eq!(repository.git(&["rev-parse", "HEAD"]), tip.to_string());
            assert_eq!(
                (repository.status(), repository.content("file")),
                (String::new(), "successor".into())
            );
        }
    }
}
