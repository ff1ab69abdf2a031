use hookyard_bench::Gate;

use super::*;

#[tokio::test]
async fn a_p99_over_the_limit_is_a_miss() {
    let report = run(vec![slow("slow", ms(5))], at(50.0, 100)).await;
    let misses = |limit| Gate { max_p99: Some(ms(limit)), baseline: None }.misses(&report);
    assert!(misses(4)[0].ends_with("over the limit of 4.00 ms"), "{:?}", misses(4));
    assert!(misses(60_000).is_empty());
}

#[tokio::test]
async fn calls_that_fail_quickly_do_not_pass_a_gate() {
    let report = run(vec![plugin("panics", |_| panic!("on purpose"))], at(20.0, 100)).await;
    let misses = Gate { max_p99: Some(ms(60_000)), baseline: None }.misses(&report);
    assert_eq!(misses, ["tool.execute.before, small: 2 calls failed"]);
    assert!(report.total.first_failure.unwrap().contains("on purpose"));
}

#[tokio::test]
async fn a_baseline_catches_a_slowdown_and_must_be_of_the_same_load() {
    let before = run(vec![slow("guard", ms(0))], at(50.0, 100)).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&file, &before).unwrap();
    let read = |rate| Gate::read_baseline(file.path(), &small_calls(), Pace::Rate(rate));
    assert!(read(60.0).unwrap_err().message().ends_with("it was made with --rate 50; use the same"));

    let gate = Gate { max_p99: None, baseline: Some((read(50.0).unwrap(), 0.25)) };
    assert!(gate.misses(&before).is_empty());
    let misses = gate.misses(&run(vec![slow("guard", ms(150))], at(50.0, 100)).await);
    assert!(misses[0].contains("p50 rose from"), "{misses:?}");
}
