//! Finding the highest rate that holds a latency target.

use hookyard::Error;

/// The rate at which a chain counts as idle. It is the lowest that is tried.
pub(crate) const LOWEST: f64 = 10.0;

/// What the rate is multiplied or divided by, until one rate has held and another has failed.
const FACTOR: f64 = 4.0;

/// The search ends when the rates that held and failed are this close.
const PRECISION: f64 = 1.1;

/// Raises or lowers the rate until one has held and another has failed, and then bisects between the two.
pub(crate) async fn highest_rate(
    first: f64,
    mut holds: impl AsyncFnMut(f64) -> Result<bool, Error>,
) -> Result<Option<f64>, Error> {
    let (mut held, mut failed) = (None, None);
    let mut rate = first.round().max(LOWEST);
    loop {
        // One pause of the machine can make a short trial fail, so a rate is tried twice before it counts as failed.
        if holds(rate).await? || holds(rate).await? {
            held = Some(rate);
        } else {
            failed = Some(rate);
        }
        rate = match (held, failed) {
            (Some(held), Some(failed)) if failed / held <= PRECISION => return Ok(Some(held)),
            (Some(held), Some(failed)) => (held * failed).sqrt().round(),
            (Some(_), None) => rate * FACTOR,
            (None, _) if rate <= LOWEST => return Ok(None),
            (None, _) => (rate / FACTOR).round().max(LOWEST),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_comes_within_a_tenth_of_any_capacity() {
        for capacity in (10..400).chain([7_777, 3_000_000]).map(f64::from) {
            let found = highest_rate(200.0, async |rate| Ok(rate <= capacity)).await.unwrap().unwrap();
            assert!(found <= capacity && found * PRECISION >= capacity, "{found} for {capacity}");
        }
    }

    #[tokio::test]
    async fn it_says_so_when_no_rate_holds() {
        assert_eq!(highest_rate(200.0, async |_| Ok(false)).await.unwrap(), None);
    }

    #[tokio::test]
    async fn one_spoilt_trial_does_not_lower_the_result() {
        let mut trials = 0..;
        let found = highest_rate(200.0, async |rate| Ok(trials.next() != Some(1) && rate <= 5000.0)).await.unwrap();
        assert!(found > Some(4500.0), "{found:?}");
    }
}
