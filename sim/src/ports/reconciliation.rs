//! What a restack leaves in the store, which the model only counts.

use futures_util::FutureExt;
use stackwright_core::restack::Restack;
use stackwright_core::{Hardened, Host, Job, Method, Plan, Request};
use stackwright_git::refs::Refs;
use stackwright_model::internals::{Branch, Setting, World};
use stackwright_model::{BranchSpec, Commit, Design, Edit, Scenario};
use stackwright_node::{Backend, JobSpec, Progress, Store, Worker, branch_ref};

use super::{HostClock, SimPorts, trees};

#[test]
fn a_repeated_reconciliation_adds_one_version() {
    let branches =
        vec![BranchSpec::base("main"), BranchSpec::pull("layer".into(), "main", Edit::Plain)];
    let scenario = Scenario {
        host: Host::Atomic,
        workers: 1,
        method: Method::Rebase,
        batch: 1,
        slots: 1,
        branches,
    };
    let sim = SimPorts::new(&scenario, None, true).unwrap();
    let setting = Setting::new(scenario.clone(), Design::hardened());
    let world = World::new(&setting).unwrap();
    let write = |commit, parents: &[_]| {
        trees::write_commit(
            sim.repository(),
            &scenario,
            &setting.graph.node(commit).definition,
            parents,
        )
        .unwrap()
    };
    let root = write(Commit::ROOT, &[]);
    let [_, old] = [(0, "main"), (1, "layer")].map(|(index, name)| {
        let tip = write(world.tip(Branch(index)), &[root]);
        sim.refs().force(sim.repository(), &branch_ref(name), tip).unwrap();
        tip
    });
    let worker = Worker::new(Hardened, sim.ports, HostClock::default());
    let ports = worker.backend();

    let test = async {
        let plan = Plan::stack(vec!["main".into(), "layer".into()]).unwrap();
        let spec = JobSpec {
            reshaped: None,
            undoes: None,
            retries: 0,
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
        assert_eq!(job.record.row.state().name(), "waiting_for_checks");
        ports.perform(&job, &Request::Reconcile(row.end().unwrap().versions())).await.unwrap();

        let new = ports.git.refs.read(&[branch_ref("layer")]).unwrap()[0].unwrap();
        let versions = ports.store.versions("layer").await.unwrap();
        assert_eq!(
            versions.iter().map(|version| (version.old, version.new)).collect::<Vec<_>>(),
            [(old, new)]
        );
        assert_eq!(ports.forge.state.borrow().runs.len(), 1);
    };
    test.now_or_never().unwrap();
}
