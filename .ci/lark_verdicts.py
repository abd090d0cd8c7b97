"""Reads `[[grammar, [text, ..]], ..]` as JSON, and writes whether Lark's most complete parser takes each text."""

import json
import sys
import warnings

from lark import GrammarError, Lark, UnexpectedInput


def parses(parser: Lark, text: str) -> bool:
    try:
        parser.parse(text)
    except UnexpectedInput:
        return False
    return True


def verdicts(grammar: str, texts: list[str]) -> list[bool] | None:
    """None if Lark refuses the grammar, as it does when two alternatives expand alike."""
    try:
        parser = Lark(grammar, parser="earley", lexer="dynamic_complete", ambiguity="forest", maybe_placeholders=False)
    except GrammarError as error:
        print(f"refused by Lark: {str(error).splitlines()[0]}", file=sys.stderr)
        return None
    return [parses(parser, text) for text in texts]


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)  # One grammar tests the classes that Python warns of.
    json.dump([verdicts(grammar, texts) for grammar, texts in json.load(sys.stdin.buffer)], sys.stdout)
