//! Seeded sentences for the benchmark's grammars, varied so that few parser states repeat.

const WORDS: [&str; 16] = [
    "name",
    "city",
    "total",
    "price",
    "created_at",
    "user_id",
    "status",
    "region",
    "quantity",
    "email",
    "score",
    "title",
    "orders",
    "customers",
    "products",
    "invoices",
];
const PHRASES: [&str; 6] = [
    "Paris",
    "out of stock",
    "The parcel was left with a neighbour on Tuesday morning.",
    "2024-03-17",
    "crème brûlée, twice",
    "Please call before delivery (the bell is broken)",
];

/// Its numbers are the same on every machine and version, which those of a library need not be.
pub(crate) struct Writer(pub(crate) u64);

impl Writer {
    pub(crate) fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % end
    }

    pub(crate) fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.below(options.len())]
    }

    fn some(&mut self, most: usize, between: &str, mut item: impl FnMut(&mut Self) -> String) -> String {
        (0..=self.below(most)).map(|_| item(self)).collect::<Vec<_>>().join(between)
    }

    pub(crate) fn number(&mut self) -> String {
        match self.below(4) {
            0 => format!("{}.{}", self.below(100), self.below(100)),
            _ => self.below(2000).to_string(),
        }
    }

    pub(crate) fn arithmetic(&mut self, depth: usize) -> String {
        let operator = self.pick(&[" + ", " - ", " * ", " / ", "*"]);
        let term = |writer: &mut Self| match writer.below(3) {
            0 if depth > 0 => format!("({})", writer.arithmetic(depth - 1)),
            _ => writer.number(),
        };
        [self.some(3, operator, term), term(self)].join(self.pick(&[" + ", " * ", " - "]))
    }

    pub(crate) fn json(&mut self, depth: usize) -> String {
        let value = |writer: &mut Self| match writer.below(8) {
            0 if depth > 0 => writer.json(depth - 1),
            1 if depth > 0 => format!("[{}]", writer.some(3, ", ", |writer| writer.json(depth - 1))),
            2 => writer.pick(&["true", "false", "null"]).to_owned(),
            3 | 4 => writer.number(),
            _ => format!("\"{}\"", writer.pick(&PHRASES)),
        };
        format!(
            "{{{}}}",
            self.some(6, ", ", |writer| format!("\"{}\": {}", writer.pick(&WORDS), value(writer)))
        )
    }

    fn field(&mut self) -> String {
        [self.pick(&["", "", "a.", "b."]), self.pick(&WORDS)].concat()
    }

    fn value(&mut self) -> String {
        match self.below(6) {
            0 => format!("{}({})", self.pick(&["SUM", "AVG", "COUNT", "MAX"]), self.field()),
            1 => format!("{} * {}", self.field(), self.number()),
            _ => self.field(),
        }
    }

    fn condition(&mut self, depth: usize) -> String {
        let test = |writer: &mut Self| match writer.below(7) {
            0 if depth > 0 => format!("{} IN ({})", writer.field(), writer.query(depth - 1)),
            1 if depth > 0 => format!("({})", writer.condition(depth - 1)),
            2 => format!("{} IS NOT NULL", writer.field()),
            3 | 4 => format!("{} = '{}'", writer.field(), writer.pick(&PHRASES)),
            _ => format!("{} {} {}", writer.value(), writer.pick(&["<", ">=", "<>"]), writer.number()),
        };
        let operator = self.pick(&[" AND ", " OR "]);
        self.some(3, operator, test)
    }

    pub(crate) fn query(&mut self, depth: usize) -> String {
        let head = format!("SELECT {} FROM {} AS a", self.some(4, ", ", Self::value), self.pick(&WORDS));
        let clauses = [
            format!(" JOIN {} AS b ON {} = {}", self.pick(&WORDS), self.field(), self.field()),
            format!("\nWHERE {}", self.condition(depth)),
            format!("\nGROUP BY {}", self.some(2, ", ", Self::field)),
            format!(" ORDER BY {} DESC", self.value()),
            format!(" LIMIT {}", self.below(50)),
        ];
        [head].into_iter().chain(clauses.into_iter().filter(|_| self.below(3) > 0)).collect()
    }
}
