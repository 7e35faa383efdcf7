//! Every public future can be handed to `tokio::spawn`. That this compiles is the check, so nothing here runs.

#![expect(dead_code, reason = "the functions only have to compile")]

use eksmith_core::plan::Plan;
use eksmith_deploy::*;
use tokio::spawn;

fn whole_runs(aws: &'static Aws, plan: &'static Plan) {
    spawn(async { apply_plan(aws, plan, Options::default(), &mut Unattended).await });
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
