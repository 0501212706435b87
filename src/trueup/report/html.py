"""Documents as a self-contained page, or as a fragment for notebooks."""

from functools import cache

import jinja2

from trueup.report import document_of
from trueup.report.document import as_span, visible, visible_lines
from trueup.result import Result


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trueup.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(
        as_span=as_span, visible=visible, visible_lines=visible_lines, kind=lambda block: type(block).__name__
    )
    return templates


def page(result: Result) -> str:
    document = document_of(result)
    blocks = [*document.blocks, *document.appendix()]
    return _templates().get_template("page.html").render(document=document, blocks=blocks)


def fragment(result: Result) -> str:
    document = document_of(result)
    return _templates().get_template("fragment.html").render(document=document, blocks=document.blocks)
