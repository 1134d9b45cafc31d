//! What a restack leaves in the store, which the model only counts.

use futures_util::FutureExt;
use stackwright_core::restack::Restack;
use stackwright_core::{Hardened, Host, Job, Method, Plan, Request};
use stackwright_git::refs::Refs;
use stackwright_model::internals::{Branch, Change};
use stackwright_model::{BranchSpec, Edit, Scenario};
use stackwright_node::{Backend, JobSpec, Progress, Store, Viewed, Worker, branch_ref};

use super::{HostClock, Site, trees};

#[test]
fn a_repeated_reconciliation_adds_one_version_and_carries_only_unchanged_files() {
    let branches =
        vec![BranchSpec::base("main"), BranchSpec::pull("layer".into(), "main", Edit::Plain)];
    let scenario =
        Scenario { host: Host::Atomic, workers: 1, method: Method::Rebase, batch: 1, branches };
    let site = Site::new(&scenario, None, true).unwrap();
    let root = trees::write_root(site.repository()).unwrap();
    let [_, old] = [(0, "main"), (1, "layer")].map(|(index, name)| {
        let change =
            Change { branch: Branch(index), number: 0, revision: 0, edit: Edit::Line(index) };
        let tip = trees::write_change(site.repository(), root, &change, name).unwrap();
        site.refs().force(site.repository(), &branch_ref(name), tip).unwrap();
        tip
    });
    let viewed = |commit, path: &str| Viewed {
        branch: "layer".into(),
        commit,
        reviewer: "reviewer".into(),
        path: path.into(),
    };
    let worker = Worker::new(Hardened, site.ports, HostClock::default());
    let ports = worker.backend();

    let test = async {
        ports
            .store
            .reconcile(&[], &[viewed(old, "changes/1-0.json"), viewed(old, "shared.txt")])
            .await
            .unwrap();
        let plan = Plan::stack(vec!["main".into(), "layer".into()]).unwrap();
        let spec = JobSpec {
            plan,
            requester: String::new(),
            remote: None,
            nonce: 0,
            admitted: 0,
            check: None,
        };
        let id = ports
            .store
            .admit(&spec, Job::Restack(Restack::new(Host::Atomic, u64::MAX)))
            .await
            .unwrap()
            .unwrap();
        assert_eq!(worker.run(id).await.unwrap(), Progress::Idle);
        let job = ports.store.load(id).await.unwrap().unwrap();
        let Job::Restack(row) = &job.record.row else { panic!("{job:?}") };
        assert_eq!(job.record.row.state(), "waiting_for_checks");
        ports.perform(&job, &Request::Reconcile(row.end().unwrap().versions())).await.unwrap();

        let new = ports.git.refs.read(&[branch_ref("layer")]).unwrap()[0].unwrap();
        let versions = ports.store.versions("layer").await.unwrap();
        assert_eq!(
            versions.iter().map(|version| (version.old, version.new)).collect::<Vec<_>>(),
            [(old, new)]
        );
        assert_eq!(
            ports.store.viewed("layer", new).await.unwrap(),
            [viewed(new, "changes/1-0.json")]
        );
        assert_eq!(ports.forge.state.borrow().runs.len(), 1);
    };
    test.now_or_never().unwrap();
}
