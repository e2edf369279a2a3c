"""XML without entities, which is all that graph files need."""

from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ingest.errors import BadFileError
from ingest.files.delimited import check_size

LARGEST_GRAPH = 64 * 2**20


def read_xml(path: Path) -> Element:
    """Its root, with namespaces left off the tags."""
    check_size(path, LARGEST_GRAPH)
    builder, parser = TreeBuilder(), expat.ParserCreate(namespace_separator="}")

    def refuse(*_: object) -> NoReturn:
        # A few nested entities can expand to gigabytes, and an external one reads other files.
        raise BadFileError(f"{path}, line {parser.CurrentLineNumber}: XML entities are not allowed")

    parser.EntityDeclHandler = refuse
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    try:
        parser.Parse(path.read_bytes(), True)
    except BadFileError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise BadFileError(f"{path} is not XML: {error}") from None
    root = builder.close()
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root
