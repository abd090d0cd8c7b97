//! The terminals of `%import common`, as regular expressions.

macro_rules! float {
    () => {
        r"(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+"
    };
}

pub(super) const TERMINALS: &[(&str, &str)] = &[
    ("DIGIT", "[0-9]"),
    ("HEXDIGIT", "[0-9A-Fa-f]"),
    ("INT", "[0-9]+"),
    ("SIGNED_INT", "[+-]?[0-9]+"),
    ("DECIMAL", r"[0-9]+\.[0-9]*|\.[0-9]+"),
    ("_EXP", "[eE][+-]?[0-9]+"),
    ("FLOAT", float!()),
    ("SIGNED_FLOAT", concat!("[+-]?(?:", float!(), ")")),
    ("NUMBER", concat!(float!(), "|[0-9]+")),
    ("SIGNED_NUMBER", concat!("[+-]?(?:", float!(), "|[0-9]+)")),
    ("_STRING_INNER", ".*?"),
    ("_STRING_ESC_INNER", r"(?:[^\\\n]|\\.)*?"),
    ("ESCAPED_STRING", r#""(?:[^"\\\n]|\\.)*""#),
    ("LCASE_LETTER", "[a-z]"),
    ("UCASE_LETTER", "[A-Z]"),
    ("LETTER", "[A-Za-z]"),
    ("WORD", "[A-Za-z]+"),
    ("CNAME", "[A-Za-z_][0-9A-Za-z_]*"),
    ("WS_INLINE", r"[\t ]+"),
    ("WS", r"[\t\n\f\r ]+"),
    ("CR", r"\r"),
    ("LF", r"\n"),
    ("NEWLINE", r"(?:\r?\n)+"),
    ("SH_COMMENT", "#.*"),
    ("CPP_COMMENT", "//.*"),
    ("SQL_COMMENT", "--.*"),
    ("C_COMMENT", r"/\*(?:[^*]|\*+[^*/])*\*+/"),
];
