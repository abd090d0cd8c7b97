//! Tabulates the spellings of the numbers in a range, by comparing digits with the bounds as they are written.

mod multiples;

use std::cmp::Ordering;

use crate::rules::Number;
use crate::{Table, TableError};

const MAX_INTEGER_DIGITS: i32 = 40;
/// Enough for the 17 digits of an `f64` after the zeros that writers put before switching to an exponent.
const MAX_FRACTION_DIGITS: u8 = 24;
/// Where the point may stand in a mantissa: `0.5e3` to `500e0`.
const MANTISSA_SCALES: std::ops::RangeInclusive<i32> = 0..=3;
/// Writers use exponents from `1e-5` down. A smaller one may not pull an out-of-range mantissa into range,
/// or `0.5..=5.0` would let the model start on `8` and then make it write `8e-1`.
const LEAST_RESCUING_EXPONENT: i32 = 5;
const MAX_EXPONENT: i32 = 999;

impl Number {
    /// The JSON spellings of the numbers in the range.
    ///
    /// # Errors
    ///
    /// [`TableError::Empty`] if there are none, or if a bound is not a JSON number, and
    /// [`TableError::TooLarge`] if a divisor has too many digits.
    pub fn table(&self) -> Result<Table, TableError> {
        let bound = |text: &str, exclusive: bool, inward: fn(f64) -> f64| {
            let inner = || parse(&format!("{:e}", inward(text.parse().ok()?)));
            if exclusive { inner() } else { parse(text) }.ok_or(TableError::Empty)
        };
        let (min_negative, min) = bound(&self.min, self.exclusive.0, f64::next_up)?;
        let (max_negative, max) = bound(&self.max, self.exclusive.1, f64::next_down)?;
        let from = |zero: bool, bound: &Magnitude| if zero { Magnitude::default() } else { bound.clone() };
        let spellings = Spellings {
            integer: self.integer,
            positive: (!max_negative).then(|| [from(min_negative, &min), max.clone()]),
            negative: min_negative.then(|| [from(!max_negative, &max), min.clone()]),
        };
        let classes = std::array::from_fn(|byte| {
            let byte = (byte as u8).to_ascii_lowercase();
            b"0123456789+-.e".iter().position(|&known| known == byte).map_or(0, |class| class as u8 + 1)
        });
        let step = |state: &Spelled, byte| spellings.step(state, byte);
        let range =
            Table::explore(&classes, Spelled::Nothing, step, |state| spellings.accepts(state), usize::MAX)?;
        if self.multiples.is_empty() {
            Ok(range)
        } else {
            multiples::restrict(&range, &classes, self.integer, &self.multiples)
        }
    }
}

/// `0.digits` times ten to the `scale`, with no zero at either end of the digits. Zero has no digits.
#[derive(Clone, Default)]
struct Magnitude {
    digits: Vec<u8>,
    scale: i32,
}

/// Whether `text` is below zero, and its size.
fn parse(text: &str) -> Option<(bool, Magnitude)> {
    let unsigned = text.strip_prefix('-');
    let size = unsigned.unwrap_or(text);
    let (mantissa, exponent) = size.split_once(['e', 'E']).unwrap_or((size, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    if whole.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let significant = all.trim_start_matches('0');
    let scale = i32::from(exponent.parse::<i16>().ok()?) + significant.len() as i32 - fraction.len() as i32;
    let digits: Vec<u8> = significant.trim_end_matches('0').bytes().collect();
    Some((unsigned.is_some() && !digits.is_empty(), Magnitude { digits, scale }))
}

/// The least and the greatest size for one sign.
type Bounds = [Magnitude; 2];

struct Spellings {
    integer: bool,
    positive: Option<Bounds>,
    negative: Option<Bounds>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Spelled {
    Nothing,
    Minus,
    Mantissa(Mantissa),
    /// After the `e`: the allowed exponents, and the least size among them.
    ExponentMark {
        min: i32,
        max: i32,
        least: i32,
    },
    /// For each number of digits still to come, the values they may have.
    Exponent([Option<(i32, i32)>; 4]),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Mantissa {
    negative: bool,
    /// Digits after the point, once there is one.
    fraction: Option<u8>,
    /// Whether all digits so far are zeros.
    zero: bool,
    /// As in [`Magnitude`]. `None` once no exponent can follow and the scale is folded into `orders`.
    scale: Option<i32>,
    /// The significant digits against each bound's.
    orders: [Ordering; 2],
    /// How many were compared, for as long as it matters.
    compared: usize,
}

impl Spellings {
    fn bounds(&self, negative: bool) -> Option<&Bounds> {
        if negative { self.negative.as_ref() } else { self.positive.as_ref() }
    }

    fn accepts(&self, state: &Spelled) -> bool {
        match state {
            Spelled::Mantissa(mantissa) => {
                mantissa.fraction != Some(0)
                    && self.bounds(mantissa.negative).is_some_and(|b| mantissa.within(b))
            }
            Spelled::Exponent(rest) => rest[0].is_some(),
            _ => false,
        }
    }

    fn step(&self, state: &Spelled, byte: u8) -> Option<Spelled> {
        match (*state, byte) {
            (Spelled::Nothing, b'-') => Some(Spelled::Minus),
            (Spelled::Nothing | Spelled::Minus, b'0'..=b'9') => {
                let negative = *state == Spelled::Minus;
                let bounds = self.bounds(negative)?;
                let orders = [Ordering::Equal; 2];
                let zero =
                    Mantissa { negative, fraction: None, zero: true, scale: Some(0), orders, compared: 0 };
                match byte {
                    // serde_json reads `-0` as a float.
                    b'0' => (!(negative && self.integer)).then_some(Spelled::Mantissa(zero)),
                    _ => {
                        Some(Spelled::Mantissa(Mantissa { scale: Some(1), ..zero }.with_digit(byte, bounds)))
                    }
                }
            }
            (Spelled::Mantissa(mantissa), _) => self.step_mantissa(mantissa, byte),
            (Spelled::ExponentMark { min, max, least }, b'-') => {
                Some(exponent_sizes((-max).max(least), -min))
            }
            (Spelled::ExponentMark { min, max, least }, b'+') => Some(exponent_sizes(min.max(least), max)),
            (Spelled::ExponentMark { .. }, b'0'..=b'9') => self.step(&self.step(state, b'+')?, byte),
            (Spelled::Exponent(rest), b'0'..=b'9') => Some(Spelled::Exponent(std::array::from_fn(|left| {
                let ((min, max), written) =
                    ((*rest.get(left + 1)?)?, i32::from(byte - b'0') * 10_i32.pow(left as u32));
                with_digits(left, min - written, max - written)
            }))),
            _ => None,
        }
    }

    fn step_mantissa(&self, mantissa: Mantissa, byte: u8) -> Option<Spelled> {
        let bounds = self.bounds(mantissa.negative)?;
        let next = match (byte, mantissa.fraction) {
            (b'0'..=b'9', None) if !mantissa.zero => {
                let scale = mantissa.scale? + 1;
                let fits = scale <= MAX_INTEGER_DIGITS.min(bounds[1].scale);
                fits.then(|| Mantissa { scale: Some(scale), ..mantissa }.with_digit(byte, bounds))?
            }
            (b'.', None) if !self.integer => Mantissa { fraction: Some(0), ..mantissa }.settled(bounds),
            (b'0'..=b'9', Some(written)) if written < MAX_FRACTION_DIGITS => {
                let longer = Mantissa { fraction: Some(written + 1), ..mantissa };
                match (mantissa.zero, byte) {
                    (true, b'0') => Mantissa { scale: Some(mantissa.scale? - 1), ..longer },
                    _ => longer.with_digit(byte, bounds).settled(bounds),
                }
            }
            (b'e' | b'E', fraction) if !self.integer && fraction != Some(0) => {
                return mantissa.exponents(bounds);
            }
            _ => return None,
        };
        Some(Spelled::Mantissa(next))
    }
}

impl Mantissa {
    fn with_digit(mut self, digit: u8, bounds: &Bounds) -> Self {
        for (order, bound) in self.orders.iter_mut().zip(bounds) {
            let next = digit.cmp(bound.digits.get(self.compared).unwrap_or(&b'0'));
            *order = order.then(next);
        }
        self.compared += 1;
        self.zero = false;
        self.forget_what_is_decided(bounds)
    }

    /// Merges states that differ only in how many digits were compared.
    fn forget_what_is_decided(mut self, bounds: &Bounds) -> Self {
        let undecided = self.orders.iter().zip(bounds).filter(|(order, _)| order.is_eq());
        self.compared = self.compared.min(undecided.map(|(_, bound)| bound.digits.len()).max().unwrap_or(0));
        self
    }

    /// Folds a scale that can no longer change into the orders.
    fn settled(self, bounds: &Bounds) -> Self {
        match self.scale {
            Some(scale) if !self.zero && !MANTISSA_SCALES.contains(&scale) => {
                let orders = [0, 1].map(|side| self.scale_order(&bounds[side]).then(self.orders[side]));
                Self { scale: None, orders, ..self }.forget_what_is_decided(bounds)
            }
            _ => self,
        }
    }

    fn scale_order(&self, bound: &Magnitude) -> Ordering {
        match self.scale {
            _ if bound.digits.is_empty() => Ordering::Greater,
            Some(scale) => scale.cmp(&bound.scale),
            None => Ordering::Equal,
        }
    }

    /// The digits against a bound's, if no more follow.
    fn digit_order(&self, bounds: &Bounds, side: usize) -> Ordering {
        self.orders[side].then(if self.compared < bounds[side].digits.len() {
            Ordering::Less
        } else {
            Ordering::Equal
        })
    }

    fn within(&self, bounds: &Bounds) -> bool {
        if self.zero {
            return bounds[0].digits.is_empty();
        }
        let order = |side: usize| self.scale_order(&bounds[side]).then(self.digit_order(bounds, side));
        order(0).is_ge() && order(1).is_le()
    }

    fn exponents(&self, bounds: &Bounds) -> Option<Spelled> {
        let [low, high] = bounds;
        let scale = self.scale.filter(|scale| MANTISSA_SCALES.contains(scale))?;
        let within = self.within(bounds);
        if self.zero || high.digits.is_empty() || (!within && scale != 1) {
            return None;
        }
        let min = low.scale - scale + i32::from(self.digit_order(bounds, 0).is_lt());
        let max = high.scale - scale - i32::from(self.digit_order(bounds, 1).is_gt());
        Some(Spelled::ExponentMark {
            min: if low.digits.is_empty() { -MAX_EXPONENT } else { min },
            max,
            least: if within { 0 } else { LEAST_RESCUING_EXPONENT },
        })
    }
}

fn exponent_sizes(min: i32, max: i32) -> Spelled {
    Spelled::Exponent(std::array::from_fn(|left| with_digits(left, min, max).filter(|_| left > 0)))
}

/// The part of `min..=max` that `digits` digits can spell.
fn with_digits(digits: usize, min: i32, max: i32) -> Option<(i32, i32)> {
    let (min, max) = (min.max(0), max.min(10_i32.pow(digits as u32) - 1));
    (min <= max).then_some((min, max))
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn table(integer: bool, min: impl ToString, max: impl ToString) -> Result<Table, TableError> {
        Number::new(integer, min, max, (true, true)).table()
    }

    fn random_spelling(table: &Table, rng: &mut StdRng) -> String {
        let (mut state, mut text) = (Table::START, String::new());
        loop {
            let steps: Vec<_> = (0..128).filter_map(|byte| Some((byte, table.step(state, byte)?))).collect();
            if table.accepts(state) && (steps.is_empty() || rng.random_ratio(1, 5)) {
                return text;
            }
            let &(byte, next) = steps.choose(rng).expect("no dead ends");
            text.push(char::from(byte));
            state = next;
        }
    }

    #[test]
    fn integer_ranges_are_exact() {
        let edges = [-1001, -1000, -128, -10, -1, 0, 1, 3, 9, 10, 17, 99, 100, 255, 1000];
        for (min, max) in edges.into_iter().flat_map(|min| edges.map(|max| (min, max))) {
            let Ok(table) = table(true, min, max) else {
                assert!(min > max);
                continue;
            };
            for value in -1200..1200 {
                assert_eq!(
                    table.matches(value.to_string().as_bytes()),
                    (min..=max).contains(&value),
                    "{value}"
                );
            }
            assert!(
                ["", "-", "-0", "01", "+1", "1.0", "1e0"].iter().all(|text| !table.matches(text.as_bytes()))
            );
        }
    }

    #[test]
    fn the_widest_integers_end_at_their_limits() {
        let table = table(true, i128::MIN, u128::MAX).unwrap();
        assert!(
            table.matches(i128::MIN.to_string().as_bytes())
                && table.matches(u128::MAX.to_string().as_bytes())
        );
        assert!(!table.matches(b"340282366920938463463374607431768211456"));
        assert!(!table.matches(b"-170141183460469231731687303715884105729"));
    }

    #[test]
    fn float_ranges_are_sound_and_complete() {
        let mut rng = StdRng::seed_from_u64(1);
        let edges =
            [f64::MIN, -1e21, -273.15, -1.0, -1e-7, 0.0, 5e-324, 0.001, 0.1 + 0.2, 1.0, 99.5, 1e16, f64::MAX];
        for (at, &min) in edges.iter().enumerate() {
            for &max in &edges[at..] {
                let table = table(false, format!("{min:e}"), format!("{max:e}")).unwrap();
                for _ in 0..60 {
                    let text = random_spelling(&table, &mut rng);
                    let value: f64 = serde_json::from_str(&text).unwrap();
                    assert!((min..=max).contains(&value), "{text} in {min}..={max}");
                }
                let near_edges =
                    edges.iter().flat_map(|edge| [edge.next_down(), *edge, edge.next_up(), edge * 0.37]);
                let anywhere: Vec<f64> = (0..100).map(|_| f64::from_bits(rng.random())).collect();
                for value in near_edges.chain(anywhere).filter(|value| value.is_finite() && *value != 0.0) {
                    let text = serde_json::to_string(&value).unwrap();
                    assert_eq!(
                        table.matches(text.as_bytes()),
                        (min..=max).contains(&value),
                        "{text} in {min}..={max}"
                    );
                }
                assert_eq!(table.matches(b"0.0"), (min..=max).contains(&0.0));
            }
        }
    }

    #[test]
    fn an_everyday_range_is_not_entered_by_way_of_an_exponent() {
        let rating = table(false, "0.5", "5").unwrap();
        assert_eq!(rating.step(Table::START, b'8'), None);
        assert!(table(false, "-1e9", "1e9").unwrap().matches(b"12.5e3"));
    }
}
