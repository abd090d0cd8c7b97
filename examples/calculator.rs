//! Has the model turn a word problem into arithmetic, and does the arithmetic itself.
//!
//! ```sh
//! cargo run --release --example calculator
//! cargo run --release --example calculator "Six friends share 3 pizzas of 8 slices. How many slices each?"
//! ```

use std::process::ExitCode;

use sconce::{Grammar, Request, Session};

const MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const PROBLEM: &str = "A crate holds 24 bottles. How many bottles are in 17 crates?";
const SYSTEM: &str = "Write the arithmetic that solves the problem. Do not work it out.\n\n\
                      Problem: Ann has 12 pens and buys 30 more. How many has she?\nArithmetic: 12 + 30\n\n\
                      Problem: A ticket costs 8 dollars. What do 5 tickets cost?\nArithmetic: 8 * 5";

/// Reads a text that the grammar has let through, so it needs no error handling.
struct Evaluator<'a>(&'a str);

impl Evaluator<'_> {
    fn eat(&mut self, symbols: &str) -> Option<char> {
        self.0 = self.0.trim_start();
        let symbol = self.0.chars().next().filter(|&next| symbols.contains(next))?;
        self.0 = &self.0[1..];
        Some(symbol)
    }

    fn sum(&mut self) -> f64 {
        let mut sum = self.product();
        while let Some(sign) = self.eat("+-") {
            sum += if sign == '+' { self.product() } else { -self.product() };
        }
        sum
    }

    fn product(&mut self) -> f64 {
        let mut product = self.atom();
        while let Some(operator) = self.eat("*/") {
            product = if operator == '*' { product * self.atom() } else { product / self.atom() };
        }
        product
    }

    fn atom(&mut self) -> f64 {
        match self.eat("-(") {
            Some('-') => -self.atom(),
            Some(_) => {
                let inside = self.sum();
                self.eat(")");
                inside
            }
            None => {
                let mut numbers =
                    (1..=self.0.len()).rev().filter_map(|len| Some((len, self.0[..len].parse().ok()?)));
                let (len, number) = numbers.next().expect("the grammar has a number here");
                self.0 = &self.0[len..];
                number
            }
        }
    }
}

fn solve(problem: &str) -> sconce::Result<()> {
    let grammar = Grammar::lark(include_str!("calculator.lark"))?;
    let request = Request::new(format!("Problem: {problem}\nArithmetic:")).system(SYSTEM).without_schema();
    let arithmetic = Session::load(MODEL)?.constrained(&grammar).infer(request.max_tokens(64))?;
    println!("{} = {}", arithmetic.trim(), Evaluator(&arithmetic).sum());
    Ok(())
}

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let problem = if words.is_empty() { PROBLEM.to_owned() } else { words.join(" ") };
    solve(&problem)
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
