//! Every public future can be handed to `tokio::spawn`. That this compiles is the check, so nothing here runs.

#![expect(dead_code, reason = "the functions only have to compile")]

use eksmith_core::facts::Facts;
use eksmith_core::model::Cluster;
use eksmith_core::plan::Plan;
use eksmith_deploy::*;
use tokio::spawn;

fn whole_runs(aws: &'static Aws, cluster: &'static Cluster, plan: &'static Plan) {
    spawn(async { apply(aws, cluster, &ApplyOptions::default(), &mut Unattended).await });
    spawn(async { destroy(aws, cluster, Default::default(), &mut Unattended).await });
    spawn(async { apply_plan(aws, plan, Options::default(), &mut Unattended).await });
}

fn reading(aws: &'static Aws, cluster: &'static Cluster) {
    spawn(async { review_apply(aws, cluster, &Default::default(), false).await });
    spawn(review_destroy(aws, cluster));
    spawn(observe::live(aws, &cluster.target));
    spawn(observe::live_in_account(aws, cluster));
    spawn(observe::check_account(aws, cluster));
    spawn(observe::outputs(aws, cluster));
    spawn(observe::status(aws, cluster));
    spawn(observe::control_plane(aws, cluster));
}

fn surveying(surveyor: &'static observe::Surveyor, facts: &'static mut Facts) {
    spawn(surveyor.settle(facts, |_| ()));
}

fn parts_of_a_run(aws: &'static Aws, plan: &'static Plan) {
    let target = &plan.target;
    spawn(carry_out(aws, plan, Options::default(), &drop));
    spawn(execute(aws, plan, Options::default(), &drop));
    spawn(await_settled(aws, &[]));
    spawn(drain_groups(aws, target, &[], Default::default(), drop));
    spawn(uncordon_groups(aws, target, &[]));
    spawn(async { Lease::acquire(aws, target, Holder::default()).await?.hold(async {}).await });
    spawn(Lease::holder(aws, target));
    spawn(Lease::unlock(aws, target));
}

fn the_connection(aws: &'static Aws, plan: &'static Plan) {
    spawn(Aws::connect(&plan.target.region, None));
    spawn(aws.interrupt());
    spawn(aws.describe_cluster(""));
    spawn(aws.describe_groups(&plan.target, &[]));
    spawn(aws.describe_stack(""));
    spawn(aws.kube_token(""));
}
