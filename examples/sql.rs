//! Turns a question into one `SELECT`, which can name no table or column that the database lacks.
//!
//! ```sh
//! cargo run --release --example sql
//! cargo run --release --example sql "What is the highest salary?"
//! ```

use std::process::ExitCode;

use sconce::{Grammar, Request, Session};

const MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const QUESTION: &str = "What are the names of the employees whose salary is above 50000?";
const TABLES: [(&str, &[&str]); 2] =
    [("employees", &["id", "name", "salary", "department_id"]), ("departments", &["id", "name", "city"])];

/// The general grammar, with its names narrowed to those of the database.
fn grammar() -> sconce::Result<Grammar> {
    let one_of = |names: Vec<&str>| format!("\"{}\"", names.join("\" | \""));
    let tables = one_of(TABLES.iter().map(|(table, _)| *table).collect());
    let columns = one_of(TABLES.iter().flat_map(|(_, columns)| *columns).copied().collect());
    let narrowing = format!(
        "%override table: {tables}\n%override column: {columns}\n%override field: (table \".\")? column"
    );
    Ok(Grammar::lark(&[include_str!("sql.lark"), &narrowing].concat())?)
}

fn print_query(question: &str) -> sconce::Result<()> {
    let tables = TABLES.map(|(table, columns)| format!("{table}({})", columns.join(", "))).join("\n");
    // The model knows SQL already, so the grammar itself is not shown.
    let request =
        Request::new(question).system(format!("Answer with one SQL query on these tables:\n{tables}"));
    let query =
        Session::load(MODEL)?.constrained(&grammar()?).infer(request.without_schema().max_tokens(200))?;
    println!("{}", query.trim());
    Ok(())
}

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let question = if words.is_empty() { QUESTION.to_owned() } else { words.join(" ") };
    if let Err(error) = print_query(&question) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
