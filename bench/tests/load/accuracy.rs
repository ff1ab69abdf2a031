use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;

#[tokio::test]
async fn a_known_delay_is_put_down_to_its_plugin() {
    let report = run(vec![plugin("quick", |_| Ok(())), slow("slow", ms(5))], at(40.0, 500)).await.total;
    let [quick, slow] = &report.stages[..] else { panic!("{:?}", report.stages) };
    assert_eq!((report.sent, report.passed, &*quick.plugin, &*slow.plugin), (20, 20, "quick", "slow"));
    assert!(slow.inside_us.p50 >= 5000.0 && slow.share > quick.share, "{report:?}");
    assert!(report.latency_us.p50 >= slow.latency_us.p50);
}

#[tokio::test]
async fn a_stall_shows_in_every_call_that_it_held_up() {
    let calls = Arc::new(AtomicU64::new(0));
    let stalls_once = plugin("stalls", move |_| {
        std::thread::sleep(ms(if calls.fetch_add(1, Relaxed) == 100 { 300 } else { 0 }));
        Ok(())
    });
    let report = run(vec![stalls_once], at(1000.0, 1000)).await.total;
    // 300 of the 1,000 calls fell due in the stall, and waited from 300 ms down to nothing. The plugin saw one.
    let latency = report.latency_us;
    assert!(latency.p90 >= 195e3 && latency.p99 >= 285e3 && latency.max >= 300e3, "{latency:?}");
    assert!(report.stages[0].latency_us.p99 < 150e3);
    assert_eq!(report.sent, 1000);
}

#[tokio::test]
async fn calls_fall_due_without_waiting_for_earlier_answers() {
    // No call is answered until all have been made.
    let gathers = Spec::new("gathers", |ctx: Context| async move {
        let stage = ctx.tool().hook_async(ExecuteBefore, tokio::sync::Barrier::new(50), async |all, _| {
            all.wait().await;
            Ok(())
        });
        Ok(stage.await.map(drop)?)
    });
    assert_eq!(run(vec![gathers], at(500.0, 100)).await.total.passed, 50);
}

#[tokio::test]
async fn a_rate_that_cannot_be_kept_up_ends_and_says_so() {
    let report = run(vec![slow("slow", ms(20))], at(5000.0, 100)).await;
    assert_eq!(report.runs[0].unsent + report.total.sent, 500);
    assert!(report.to_string().contains("calls were never sent"), "{report}");
}

#[tokio::test]
async fn a_generator_that_falls_behind_says_so() {
    let report = run(vec![plugin("quick", |_| Ok(()))], at(1e8, 10)).await;
    assert!(report.to_string().contains("The generator itself fell behind"), "{report}");
}

#[tokio::test]
async fn the_search_does_not_pass_what_the_plugin_can_do() {
    let report = run(vec![slow("slow", ms(10))], Plan::new(Pace::Highest(Some(ms(100))), ms(1000))).await;
    // It can take 100 a second, and a queue of a tenth of the run is within the target.
    assert!(report.runs[0].search.as_ref().unwrap().highest_rate < Some(115.0), "{report}");
    assert!(report.runs[0].rate >= 10.0, "{report}");
}

#[tokio::test]
async fn a_kill_is_timed_and_the_calls_that_waited_are_counted() {
    let slow_to_start = Spec::new("guard", |ctx: Context| async move {
        tokio::time::sleep(ms(200)).await;
        Ok(ctx.tool().hook(ExecuteBefore, |_| Ok(())).await.map(drop)?)
    });
    let report = run(vec![slow_to_start], Plan { kill: Some("guard".into()), ..at(200.0, 1500) }).await;
    let kill = report.runs[0].kill.as_ref().unwrap();
    assert!(kill.recovery_ms >= Some(200.0) && kill.delayed > 0, "{kill:?}");
    assert_eq!((report.total.passed, kill.failed, report.runs[0].restarts.len()), (300, 0, 1));
}

#[tokio::test]
async fn killing_a_plugin_that_is_not_under_test_is_refused() {
    let (target, plan) =
        (start(vec![slow("guard", ms(0))]).await, Plan { kill: Some("gaurd".into()), ..at(10.0, 100) });
    let error = plan.run(&target, &small_calls(), &drop).await.unwrap_err();
    assert_eq!(error.message(), r#"cannot kill "gaurd": the plugins on the chains under test are {"guard"}"#);
}
