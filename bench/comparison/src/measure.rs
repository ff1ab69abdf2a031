//! Timing loops, and medians over several rounds.

use std::time::{Duration, Instant};

use anyhow::Result;

/// How long one side runs in one round of a timing loop.
pub const SLICE: Duration = Duration::from_millis(100);

/// Calls `round` once for each of `rounds`, and returns the median of each figure that it measures.
///
/// A round measures every side once, so a period in which the machine is slow affects all sides alike.
pub async fn medians<const N: usize>(
    rounds: usize,
    mut round: impl AsyncFnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let mut figures = Vec::new();
    for _ in 0..rounds {
        figures.push(round().await?);
    }
    Ok(std::array::from_fn(|side| {
        figures.sort_by(|a, b| a[side].total_cmp(&b[side]));
        figures[rounds / 2][side]
    }))
}

/// Repeats `batch`, which makes `calls` calls, for one [`SLICE`]. Returns the seconds per call.
pub async fn per_call(calls: usize, mut batch: impl AsyncFnMut() -> Result<()>) -> Result<f64> {
    let (began, mut made) = (Instant::now(), 0);
    while began.elapsed() < SLICE {
        batch().await?;
        made += calls;
    }
    Ok(began.elapsed().as_secs_f64() / made as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_side_gets_its_own_median() {
        let mut rounds = [[1.0, 30.0], [9.0, 20.0], [2.0, 10.0]].into_iter();
        assert_eq!(medians(3, async || Ok(rounds.next().unwrap())).await.unwrap(), [2.0, 20.0]);
    }
}
