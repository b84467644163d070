"""XML, with no entities and no deep nesting, and errors that give an element's line."""

import re
from collections.abc import Callable
from itertools import count
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

from ..errors import FormatError
from .source import MAX_DEPTH, Source

MAX_TAGS = 2**24
# The text is decoded already, and XMLBIF 0.2 spells its declaration in a way that no parser takes.
_DECLARATION = re.compile(r"\s*+<\?xml\s[^>]*+>", re.IGNORECASE)
_FIRST_CHUNK = 2**16


class Document:
    """A tree of elements, whose tags are in the format's own letter `case` and have no namespace."""

    def __init__(self, source: Source, case: Callable[[str], str]) -> None:
        if found := _DECLARATION.match(source.text):
            source = source._replace(text="\n" * found[0].count("\n") + source.text[found.end() :])
        self.source = source
        if source.text.count("<") > MAX_TAGS:
            raise source.error(0, f"it has more than the limit of {MAX_TAGS:,} tags")
        if "<!DOCTYPE" in source.text:
            self._drop_doctype()
        self.root = self._parse()
        self._check_depth()
        plain = {tag: case(tag.rpartition("}")[2]) for tag in {element.tag for element in self.root.iter()}}
        if any(tag != its for tag, its in plain.items()):
            for element in self.root.iter():
                element.tag = plain[element.tag]

    def _check_depth(self) -> None:
        level = [self.root]
        for _ in range(MAX_DEPTH - 1):  # through the elements that hold others
            if not (level := [child for element in level for child in element[:] if len(child)]):
                return
        self._scan()

    def _drop_doctype(self) -> None:
        """Check it for entities, and keep only its lines. Its default attributes could multiply a small file too."""
        parser, data = expat.ParserCreate("utf-8"), self.source.text.encode(errors="replace")

        def entity(name: str, *_: object) -> None:
            cause = f"it declares the entity {name!r}; entities are refused"
            raise self.source.error_on_line(parser.CurrentLineNumber, cause)

        def root(*_: object) -> None:
            raise StopIteration(parser.CurrentByteIndex)

        parser.EntityDeclHandler, parser.StartElementHandler = entity, root
        try:
            parser.Parse(data, True)
        except StopIteration as found:
            text = "\n" * data.count(b"\n", 0, found.value) + data[found.value :].decode()
            self.source = self.source._replace(text=text)
        except expat.ExpatError as error:
            raise self._not_xml(error.lineno, error) from None

    def _not_xml(self, line: int, error: expat.ExpatError | ParseError) -> FormatError:
        cause = expat.ErrorString(error.code)
        ended = expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN
        hint = "; the file may be cut short" if cause in ended else ""
        return self.source.error_on_line(line, f"it is not XML ({cause}){hint}")

    def _parse(self) -> Element:
        builder = TreeBuilder()
        top, parser, text = builder.start("file", {}), XMLParser(target=builder), self.source.text
        try:
            at = 0
            while at < len(text):  # in growing chunks, to stop early if elements only ever open
                parser.feed(text[at : (at := 2 * at + _FIRST_CHUNK)])
                innermost, depth = top, 0
                while len(innermost) and depth <= MAX_DEPTH:
                    innermost, depth = innermost[-1], depth + 1
                if depth > MAX_DEPTH:
                    self._scan()
            parser.close()
        except ParseError as error:
            raise self._not_xml(error.position[0], error) from None
        return top[0]

    def _scan(self, wanted: int = -1, cause: object = "") -> None:
        """Parse again, slowly, as only expat knows lines. Raise at element number `wanted`, or past a limit."""
        parser, number, open_tags = expat.ParserCreate(), count(), list[str]()

        def stop(why: object) -> None:
            raise self.source.error_on_line(parser.CurrentLineNumber, why)

        def start(tag: str, _: object) -> None:
            open_tags.append(tag)
            if len(open_tags) > MAX_DEPTH:
                stop(f"elements are nested past the limit of {MAX_DEPTH}")
            if next(number) == wanted:
                stop(cause)

        parser.StartElementHandler, parser.EndElementHandler = start, lambda _: open_tags.pop()
        try:
            parser.Parse(self.source.text, True)
        except expat.ExpatError as error:
            raise self._not_xml(error.lineno, error) from None

    def error(self, element: Element, cause: object) -> FormatError:
        try:
            self._scan(next(i for i, other in enumerate(self.root.iter()) if other is element), cause)
        except FormatError as error:
            return error
        raise AssertionError("the element is not in the file")

    def one(self, parent: Element, tag: str) -> Element:
        if len(found := parent.findall(tag)) != 1:
            raise self.error(parent, f"<{parent.tag}> should hold one <{tag}>, but holds {len(found)}")
        return found[0]

    def words(self, parent: Element, tag: str) -> list[str]:
        return text_of(self.one(parent, tag)).replace(",", " ").split()


def text_of(element: Element) -> str:
    return (" ".join(element.itertext()) if len(element) else element.text or "").strip()


def escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
