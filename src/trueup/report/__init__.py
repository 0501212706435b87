"""Results -> one document model -> terminal, Markdown, HTML; JUnit.

Each kind of result has a module here of the same name, with `document(result)` and `checks(result)`.
Each format is a function of the result.
"""

from importlib import import_module

from trueup.report.document import Check, Document
from trueup.result import Result

_FORMATS = {
    "text": ("terminal", "plain"),
    "markdown": ("markdown", "comment"),
    "junit": ("junit", "xml"),
    "html": ("html", "page"),
    "notebook": ("html", "fragment"),
}


def render(result: Result, format_name: str) -> str:
    if format_name == "json":
        return result.to_json().decode() + "\n"
    module, function = _FORMATS[format_name]
    return str(getattr(import_module(f"trueup.report.{module}"), function)(result))


def document_of(result: Result) -> Document:
    document: Document = import_module(f"trueup.report.{result.kind}").document(result)
    return document


def checks_of(result: Result) -> list[Check]:
    return list(import_module(f"trueup.report.{result.kind}").checks(result))
