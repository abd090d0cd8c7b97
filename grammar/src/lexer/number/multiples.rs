//! Restricts a table of numbers to those that are, or are not, multiples of some decimals.

use rustc_hash::FxHashMap;

use super::parse;
use crate::rules::Multiple;
use crate::{State, Table, TableError};

/// A decimal with a fraction and at most this many digits survives rounding to an `f64`.
const EXACT_DIGITS: u8 = 15;
const MAX_TABLE_BYTES: usize = 2 << 20;
const TOO_LARGE: TableError = TableError::TooLarge(MAX_TABLE_BYTES);

/// `modulus` divided by ten to the `decimals`.
struct Divisor {
    modulus: u64,
    decimals: u8,
    holds: bool,
    /// The one remainder that stands for all those that the same digits can finish.
    by_remainder: FxHashMap<u64, u64>,
    by_endings: FxHashMap<Vec<Option<u64>>, u64>,
}

impl Divisor {
    fn new(multiple: &Multiple, integer: bool) -> Result<Self, TableError> {
        let (_, size) =
            parse(&multiple.of).filter(|(_, size)| !size.digits.is_empty()).ok_or(TableError::Empty)?;
        let mut decimals = size.digits.len() as i32 - size.scale;
        let zeros = std::iter::repeat_n(&b'0', decimals.min(0).unsigned_abs() as usize);
        let append = |value: u64, digit: &u8| value.checked_mul(10)?.checked_add(u64::from(digit - b'0'));
        let mut modulus = size.digits.iter().chain(zeros).try_fold(0, append).ok_or(TOO_LARGE)?;
        // An integer is a multiple of 2.5 exactly if it is one of 5.
        while integer && decimals > 0 {
            modulus /= [5, 2].into_iter().find(|&factor| modulus.is_multiple_of(factor)).unwrap_or(1);
            decimals -= 1;
        }
        let decimals = u8::try_from(decimals.max(0)).ok().filter(|&d| d < EXACT_DIGITS).ok_or(TOO_LARGE)?;
        let (by_remainder, by_endings) = Default::default();
        Ok(Self { modulus, decimals, holds: multiple.holds, by_remainder, by_endings })
    }

    /// Merging remainders keeps round divisors such as 1000000 to a few states.
    fn append(&mut self, remainder: u64, digit: u8) -> u64 {
        let modulus = u128::from(self.modulus);
        let remainder = ((u128::from(remainder) * 10 + u128::from(digit)) % modulus) as u64;
        *self.by_remainder.entry(remainder).or_insert_with(|| {
            let least_ending = |digits| {
                let shift = 10_u128.pow(digits);
                let ending = (modulus - u128::from(remainder) * (shift % modulus) % modulus) % modulus;
                (ending < shift).then_some(ending as u64)
            };
            *self.by_endings.entry((0..=20).map(least_ending).collect()).or_insert(remainder)
        })
    }

    fn divides(&self, remainder: u64, fraction: u8) -> bool {
        let shift = 10_u128.pow(self.decimals.saturating_sub(fraction).into());
        (u128::from(remainder) * shift).is_multiple_of(self.modulus.into())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Written {
    range: State,
    digits: u8,
    /// Digits after the point, once there is one.
    fraction: Option<u8>,
    /// `None` once a digit is written where the divisor has none.
    remainders: Vec<Option<u64>>,
}

/// Leaves out exponents, and fractions with too many digits to be read back exactly.
pub(super) fn restrict(
    range: &Table,
    classes: &[u8; 256],
    integer: bool,
    multiples: &[Multiple],
) -> Result<Table, TableError> {
    let divisors = multiples.iter().map(|multiple| Divisor::new(multiple, integer));
    let divisors = std::cell::RefCell::new(divisors.collect::<Result<Vec<_>, _>>()?);
    // Beyond a divisor's decimals only zeros could follow. Two places allow `5.0` and `2.50`.
    let most_decimals = divisors.borrow().iter().filter(|d| d.holds).map(|d| d.decimals.max(2)).min();
    let step = |written: &Written, byte: u8| {
        let mut next = Written { range: range.step(written.range, byte)?, ..written.clone() };
        match byte {
            b'-' => {}
            b'.' => next.fraction = Some(0),
            b'0'..=b'9' => {
                next.digits += u8::from(!integer);
                next.fraction = next.fraction.map(|fraction| fraction + 1);
                if next.digits > EXACT_DIGITS || next.fraction > most_decimals.or(Some(EXACT_DIGITS)) {
                    return None;
                }
                for (remainder, divisor) in next.remainders.iter_mut().zip(divisors.borrow_mut().iter_mut()) {
                    *remainder = match *remainder {
                        _ if next.fraction > Some(divisor.decimals) => remainder.filter(|_| byte == b'0'),
                        remainder => remainder.map(|remainder| divisor.append(remainder, byte - b'0')),
                    };
                    if divisor.holds && remainder.is_none() {
                        return None;
                    }
                }
            }
            _ => return None,
        }
        Some(next)
    };
    let accepts = |written: &Written| {
        let fraction = written.fraction.unwrap_or(0);
        let agrees = |(remainder, divisor): (&Option<u64>, &Divisor)| {
            remainder.is_some_and(|remainder| divisor.divides(remainder, fraction)) == divisor.holds
        };
        range.accepts(written.range) && written.remainders.iter().zip(divisors.borrow().iter()).all(agrees)
    };
    let start = Written {
        range: Table::START,
        digits: 0,
        fraction: None,
        remainders: vec![Some(0); multiples.len()],
    };
    Table::explore(classes, start, step, accepts, MAX_TABLE_BYTES)
}

impl Multiple {
    /// Whether `number`, a JSON number of at most 20 significant digits, meets the condition.
    pub(crate) fn allows(&self, number: &str) -> bool {
        let scaled = |text| {
            let (_, size) = parse(text)?;
            let digits =
                size.digits.iter().fold(0_u128, |value, digit| value * 10 + u128::from(digit - b'0'));
            Some((digits, size.scale - size.digits.len() as i32))
        };
        let divides =
            scaled(number).zip(scaled(&self.of)).is_some_and(|((value, power), (modulus, least))| {
                let shifted =
                    || (least..power).fold(value % modulus, |remainder, _| remainder * 10 % modulus);
                value == 0 || (modulus > 0 && power >= least && shifted() == 0)
            });
        divides == self.holds
    }
}
