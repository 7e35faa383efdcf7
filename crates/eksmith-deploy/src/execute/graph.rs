//! Runs a graph of steps, knowing nothing of what they do.

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::{Error, Event, Result};

/// Performs each step once those that `after` lists for it have succeeded. Returns the failures in plan order.
pub async fn run<Work: Future<Output = Result<()>>>(
    after: &[&[usize]],
    perform: impl Fn(usize) -> Work,
    on_event: &(dyn Fn(Event) + Sync),
) -> Result<Vec<(usize, Error)>> {
    let mut dependents = vec![Vec::new(); after.len()];
    for (step, needs) in after.iter().enumerate() {
        // A saved plan may have been edited.
        if needs.iter().any(|need| *need >= step) {
            return Err(Error::PlanDamaged { reason: format!("step {step} waits for a later one") });
        }
        needs.iter().for_each(|need| dependents[*need].push(step));
    }
    let mut unmet: Vec<usize> = after.iter().map(|needs| needs.len()).collect();
    let start = |step| {
        on_event(Event::Started { step });
        let work = perform(step);
        async move { (step, work.await) }
    };

    let mut running: FuturesUnordered<_> =
        (0..after.len()).filter(|step| unmet[*step] == 0).map(start).collect();
    let mut failures = Vec::new();
    while let Some((step, outcome)) = running.next().await {
        if let Err(error) = outcome {
            if error != Error::Interrupted {
                on_event(Event::Failed { step, cause: error.to_string() });
            }
            failures.push((step, error));
            continue;
        }
        on_event(Event::Finished { step });
        for &next in &dependents[step] {
            unmet[next] -= 1;
            if unmet[next] == 0 {
                running.push(start(next));
            }
        }
    }
    if failures.iter().all(|(_, error)| *error != Error::Interrupted) {
        (0..after.len()).filter(|step| unmet[*step] > 0).for_each(|step| on_event(Event::Skipped { step }));
    }
    failures.sort_by_key(|(step, _)| *step);
    Ok(failures)
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use tokio::sync::Notify;

    use super::*;

    #[tokio::test]
    async fn a_failure_holds_back_only_what_depends_on_it() {
        let events = Mutex::new(Vec::new());
        let perform =
            |step| async move { if step % 4 == 0 { Err(Error::Failed("no".into())) } else { Ok(()) } };
        let after: [&[usize]; 6] = [&[], &[], &[0, 1], &[1], &[3], &[2]];
        let failures = run(&after, perform, &|event| events.lock().unwrap().push(event)).await.unwrap();

        assert_eq!(failures.iter().map(|(step, _)| *step).collect::<Vec<_>>(), [0, 4]);
        let events = events.into_inner().unwrap();
        assert!(events.contains(&Event::Finished { step: 3 }));
        for step in [2, 5] {
            assert!(events.contains(&Event::Skipped { step }) && !events.contains(&Event::Started { step }));
        }
    }

    #[tokio::test]
    async fn a_step_waits_for_nothing_that_it_does_not_name() {
        // Step 0 ends only once step 2 has run, which it never would if steps went in waves.
        let last_ran = &Notify::new();
        let perform = |step| async move {
            match step {
                0 => last_ran.notified().await,
                2 => last_ran.notify_one(),
                _ => {}
            }
            Ok(())
        };
        assert_eq!(run(&[&[], &[], &[1]], perform, &drop).await, Ok(vec![]));
    }

    #[tokio::test]
    async fn a_cycle_is_refused_before_anything_starts() {
        let outcome = run(&[&[], &[2], &[1]], |_| async { Ok(()) }, &|event| panic!("{event:?}")).await;
        assert!(outcome.unwrap_err().to_string().contains("step 1 waits for a later one"));
    }
}
