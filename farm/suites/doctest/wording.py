"""A case's share of the stream as people read it: the reporter's XML in the console's words."""

import re

from farm.suites.doctest.tags import read_attributes, unescape

_ATTRIBUTES = r'((?: \w+="[^"<]*")*)'
_CHILD = r"\s*(?:<\w+>[^<]*</\w+>|<\w+/>)"
# The look-behind keeps a long run of spaces from being searched again at each one.
_INDENT = r"(?<! ) *"
_REPORT = re.compile(rf"{_INDENT}<(Expression|Message){_ATTRIBUTES}>((?:{_CHILD})*)\s*</\1>\n?")
_EXCEPTION = re.compile(rf'{_INDENT}<Exception crash="(true|false)"(?:/>|>([^<]*)</Exception>)\n?')
_SUBCASE = re.compile(rf"{_INDENT}<SubCase{_ATTRIBUTES}>\n?")
_STRUCTURE = re.compile(
    rf"{_INDENT}</?(?:TestCase|TestSuite|SubCase|doctest|Options|OverallResults\w+)"
    rf"{_ATTRIBUTES}/?>\n?|<\?xml [^<>]*>\n?"
)
_TEXT = re.compile(r"<(\w+)>([^<]*)</\1>")


def in_words(stream: str) -> str:
    for pattern, word in ((_REPORT, _report), (_EXCEPTION, _exception), (_SUBCASE, _subcase)):
        stream = pattern.sub(word, stream)
    return _STRUCTURE.sub("", stream).lstrip("\n").rstrip()


def _report(match: re.Match[str]) -> str:
    attributes = read_attributes(match[2])
    texts = [(name, unescape(text).strip()) for name, text in _TEXT.findall(match[3])]
    parts = dict(texts)
    kind = attributes.get("type", "")
    if match[1] == "Message":
        lines = [f"{kind}: {parts.get('Text', '')}"]
    else:
        lines = _assertion(kind, attributes.get("success") == "true", parts)
    lines += [f"  logged: {text}" for name, text in texts if name == "Info"]
    place = f"{attributes.get('filename', '')}:{attributes.get('line', '')}"
    return _on_lines_of_its_own(match, f"{place}: " + "\n".join(lines))


def _assertion(kind: str, held: bool, parts: dict[str, str]) -> list[str]:
    severity = {"WARN": "WARNING", "REQUIRE": "FATAL ERROR"}.get(kind.partition("_")[0], "ERROR")
    claim = f"{kind}( {parts.get('Original', '')} )"
    lines = [f"SUCCESS: {claim} is correct!" if held else f"{severity}: {claim} is NOT correct!"]
    if "Expanded" in parts:
        lines.append(f"  values: {kind}( {parts['Expanded']} )")
    labels = {
        "Exception": "threw",
        "ExpectedException": "expected",
        "ExpectedExceptionString": "expected message",
    }
    return lines + [f"  {label}: {parts[name]}" for name, label in labels.items() if name in parts]


def _exception(match: re.Match[str]) -> str:
    crashed = match[1] == "true"
    what = "FATAL ERROR: test case CRASHED" if crashed else "ERROR: test case THREW exception"
    return _on_lines_of_its_own(match, f"{what}: {unescape(match[2] or '').strip()}")


def _subcase(match: re.Match[str]) -> str:
    return _on_lines_of_its_own(match, f"SUBCASE: {read_attributes(match[1]).get('name', '')}")


def _on_lines_of_its_own(match: re.Match[str], text: str) -> str:
    mid_line = match.start() > 0 and match.string[match.start() - 1] != "\n"
    return f"\n{text}\n" if mid_line else f"{text}\n"
