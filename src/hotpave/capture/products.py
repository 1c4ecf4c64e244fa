"""Finds which link made each file that a build left, and the libraries that go with a program."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hotpave.capture import elf, libtool
from hotpave.capture.prepare import LONG_AGO, is_product
from hotpave.capture.recorded import RecordedLink
from hotpave.capture.trees import walk
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError


@dataclass(frozen=True)
class Product:
    name: str
    link: RecordedLink
    linked: elf.Linked
    """The file as the build left it, which may be stripped or have another search path by now."""
    files: tuple[Path, ...]
    """That file, then the copies that the build made of it."""


def choose_products(names: Sequence[str], workspace: Workspace, made: list[Product]) -> list[Product]:
    """The named binaries, then the shared libraries of this build that they load, directly or not."""
    products = [_named(name, workspace, made) for name in dict.fromkeys(names)]
    for earlier, product in enumerate(products):
        if twin := next((other for other in products[:earlier] if other.link is product.link), None):
            raise HotpaveError(f"{twin.name} and {product.name} are the same program; name just one of them")
    for user in products:
        for needed in (*user.linked.needed, *_plugins(user, made)):
            offers = [p for p in made if (p.linked.soname or p.files[0].name) in (needed, Path(needed).name)]
            # A build may hold several libraries of one name; the one on the link line is the one to load.
            offers.sort(key=lambda offer: not user.link.read_from(offer.link.output.parent))
            if offers and all(offers[0].link is not product.link for product in products):
                products.append(offers[0])
    for product in products:
        _refuse_changed(product)
    return products


def _plugins(user: Product, made: list[Product]) -> list[str]:
    """The libraries that a program may load by a name that it holds."""
    if not elf.holds_data(user.files[0], b"\0dlopen\0", (".dynstr",)):
        return []
    names = [product.linked.soname or product.files[0].name for product in made if product.link.is_shared]
    return [name for name in names if elf.holds_data(user.files[0], os.fsencode(name) + b"\0")]


def find_products(workspace: Workspace, links: list[RecordedLink]) -> list[Product]:
    """Every file in the copies that came from a recorded link."""
    by_id = {link.linked.build_id: link for link in links if link.linked}
    found: dict[Path, elf.Linked] = {}
    for entry in (entry for tree in workspace.trees for entry in walk(workspace.copy_of(tree))):
        new = entry.is_file(follow_symlinks=False) and entry.stat().st_mtime != LONG_AGO
        if new and not entry.name.endswith(".o") and is_product(entry):
            linked = elf.inspect(Path(entry))
            if linked and linked.build_id in by_id:
                found[Path(entry)] = linked
    made = []
    for path, linked in found.items():
        copies = [other for other in found if other != path and found[other].build_id == linked.build_id]
        name = os.path.relpath(workspace.users_path(path), workspace.root)
        made.append(Product(name, by_id[linked.build_id], linked, (path, *copies)))
    return sorted(made, key=lambda product: product.files[0] != workspace.file(product.link.output))


def _named(name: str, workspace: Workspace, made: list[Product]) -> Product:
    path = libtool.real_file(workspace.file(name))
    if not path.is_file():
        hint = f". It made {', '.join(product.name for product in made[:10])}" if made else ""
        raise HotpaveError(f"the build did not make {name}{hint}")
    linked, host = elf.inspect(path), elf.inspect(Path(sys.executable))
    if not linked:
        raise HotpaveError(
            f"{name} is not an executable or a shared library. "
            "For a static library or a script, name the program that uses it or that it starts."
        )
    if host and linked.machine != host.machine:
        raise HotpaveError(f"{name} is built for another kind of processor than this machine's")
    for product in made:
        if product.files[0] == path:
            return Product(name, product.link, linked, product.files)
    raise HotpaveError(
        f"the build did not link {name} with hotpave's compiler. It has to honour CC and CXX, or call cc, "
        "gcc or clang; if it found nothing to do, let it clean first."
    )


def _refuse_changed(product: Product) -> None:
    """Stripping and a new search path can be replayed. Data added to the file cannot."""
    assert product.link.linked
    added = set(product.linked.sections) - {*product.link.linked.sections, ".gnu_debuglink"}
    if added or product.linked.trailing_bytes:
        what = f"the section {min(added)}" if added else "data"
        raise HotpaveError(
            f"the build adds {what} to {product.name} after linking it, which the result would lack. "
            "Optimize the program as it is linked, and do that step afterwards."
        )
