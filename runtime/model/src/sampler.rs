//! Chooses a token from a row of logits, under a mask.
//!
//! A choice is a pure function of the allowed tokens' logits, the settings and the output position, so it
//! does not matter which other logits were computed, or what was drawn before.

use std::cmp::Ordering;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Error, Result};

/// Tokens this many nats below the best are never drawn: a million of them weigh less than 1e-7 of it.
const NEGLIGIBLE: f32 = 30.0;

/// How to choose among the allowed tokens. The default is greedy.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    /// Divides the logits. 0 always takes the best token, and the lowest id among equals.
    pub temperature: f32,
    /// Draws from only this many of the best allowed tokens. 0 means all of them.
    pub top_k: usize,
    /// Then draws from only the fewest best tokens that hold this share of the probability. 1 means all.
    pub top_p: f32,
    /// With the output position, decides every draw.
    pub seed: u64,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { temperature: 0.0, top_k: 0, top_p: 1.0, seed: 0 }
    }
}

impl Sampling {
    /// Refuses settings that are out of range.
    pub fn validate(&self) -> Result<()> {
        if !(0.0..f32::INFINITY).contains(&self.temperature) {
            return Err(Error::InvalidOption { option: "temperature", expected: "finite, and 0 or more" });
        }
        if !(0.0..=1.0).contains(&self.top_p) {
            return Err(Error::InvalidOption { option: "top_p", expected: "between 0 and 1" });
        }
        Ok(())
    }
}

/// A request to choose one token from an output row.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pick<'a> {
    /// The output row of the latest pass.
    pub row: usize,
    /// Token `t` is allowed if bit `t % 32` of word `t / 32` is set. Ids past the end of the mask are never
    /// chosen. `None` allows every id that has a logit.
    pub mask: Option<&'a [u32]>,
    /// How to choose.
    pub sampling: Sampling,
    /// The index of the token in the request's output.
    pub position: usize,
    /// Whether to fill [`Choice::best_unmasked`], which takes all of the row's logits.
    pub best_unmasked: bool,
}

/// The answer to a [`Pick`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    /// An allowed token.
    pub token: u32,
    /// The token with the highest logit, allowed or not, if the pick asked for it.
    pub best_unmasked: Option<u32>,
}

#[derive(Clone, Copy)]
struct Candidate {
    token: u32,
    weight: f32,
}

impl Pick<'_> {
    /// Chooses from `logits`, reading only the allowed ones unless `best_unmasked` is set.
    ///
    /// NaN ranks below every number. If every allowed logit is NaN the model has broken down, which is an error.
    pub fn choose(&self, logits: &[f32]) -> Result<Choice> {
        self.sampling.validate()?;
        let (best, top) = best_token(logits, self.mask).ok_or(Error::NoTokenAllowed)?;
        if top.is_nan() {
            let reason = "its logits are not numbers; check the weights, or use `Precision::F32`";
            return Err(Error::Compute(reason.into()));
        }
        let greedy = self.sampling.temperature == 0.0 || !top.is_finite();
        let token = if greedy { best } else { self.draw(logits, top).unwrap_or(best) };
        let unmasked = self.best_unmasked.then(|| best_token(logits, None)).flatten();
        Ok(Choice { token, best_unmasked: unmasked.map(|(token, _)| token) })
    }

    fn draw(&self, logits: &[f32], top: f32) -> Option<u32> {
        let Sampling { temperature, top_k, top_p, seed } = self.sampling;
        let floor = top - NEGLIGIBLE * temperature;
        let mut candidates = Vec::new();
        for_each_allowed(logits, self.mask, floor, |token, weight| {
            candidates.push(Candidate { token, weight });
            floor
        });
        if (1..candidates.len()).contains(&top_k) {
            candidates.select_nth_unstable_by(top_k, heaviest_first);
            candidates.truncate(top_k);
            candidates.sort_unstable_by(heaviest_first);
        }
        for candidate in &mut candidates {
            candidate.weight = ((candidate.weight - top) / temperature).exp();
        }
        if top_p < 1.0 {
            keep_nucleus(&mut candidates, f64::from(top_p));
        }
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(self.position as u64);
        let target = rng.random::<f64>() * total_weight(&candidates);
        candidates.get(index_reaching(&candidates, target)?).map(|candidate| candidate.token)
    }
}

fn heaviest_first(a: &Candidate, b: &Candidate) -> Ordering {
    b.weight.total_cmp(&a.weight).then(a.token.cmp(&b.token))
}

fn total_weight(candidates: &[Candidate]) -> f64 {
    candidates.iter().map(|candidate| f64::from(candidate.weight)).sum()
}

/// The first index at which the running total of weights is at least `target`.
fn index_reaching(candidates: &[Candidate], target: f64) -> Option<usize> {
    let mut sum = 0.0;
    candidates.iter().position(|candidate| {
        sum += f64::from(candidate.weight);
        sum >= target
    })
}

/// Keeps the fewest heaviest candidates that hold `share` of the weight.
fn keep_nucleus(candidates: &mut Vec<Candidate>, share: f64) {
    let total = total_weight(candidates);
    // Those lighter than this hold less than the rest of the weight between them, so they need no sorting.
    let light = (1.0 - share) * total / (candidates.len() + 1) as f64;
    candidates.retain(|candidate| f64::from(candidate.weight) >= light);
    candidates.sort_unstable_by(heaviest_first);
    if let Some(last) = index_reaching(candidates, share * total) {
        candidates.truncate(last + 1);
    }
}

/// The allowed token with the highest logit, and that logit.
fn best_token(logits: &[f32], mask: Option<&[u32]>) -> Option<(u32, f32)> {
    let mut best = None;
    for_each_allowed(logits, mask, f32::NEG_INFINITY, |token, logit| {
        if best.is_none_or(|(_, top)| logit > top) {
            best = Some((token, logit));
        }
        best.map_or(logit, |(_, top)| top)
    });
    best.or_else(|| {
        let first = (0..logits.len()).find(|id| mask_word(mask, id / 32) >> (id % 32) & 1 == 1)?;
        Some((first as u32, f32::NAN))
    })
}

fn mask_word(mask: Option<&[u32]>, index: usize) -> u32 {
    mask.map_or(u32::MAX, |words| words.get(index).copied().unwrap_or(0))
}

/// Visits, in id order, the allowed tokens whose logit is at least `floor`. `visit` returns the next floor.
fn for_each_allowed(
    logits: &[f32],
    mask: Option<&[u32]>,
    mut floor: f32,
    mut visit: impl FnMut(u32, f32) -> f32,
) {
    for (index, chunk) in logits.chunks(32).enumerate() {
        let mut bits = mask_word(mask, index) & (u32::MAX >> (32 - chunk.len()));
        // Without an early exit this test is vectorized, and it dismisses nearly every chunk.
        if bits == 0 || !chunk.iter().fold(false, |any, &logit| any | (logit >= floor)) {
            continue;
        }
        while bits != 0 {
            let bit = bits.trailing_zeros();
            bits &= bits - 1;
            if chunk[bit as usize] >= floor {
                floor = visit(index as u32 * 32 + bit, chunk[bit as usize]);
            }
        }
    }
}

#[cfg(test)]
mod tests;
