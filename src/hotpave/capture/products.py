"""Finds which link made each file that a build left, and the libraries that go with a program."""

import filecmp
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hotpave.capture import archives, elf, libtool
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
    archive: Path | None = None
    """The input of the link that was asked for, if that is a static library. The rest then only runs it."""


def choose_products(names: Sequence[str], workspace: Workspace, made: list[Product]) -> list[Product]:
    """The named binaries, then the shared libraries of this build that they load, directly or not."""
    static = [name for name in dict.fromkeys(names) if archives.is_archive(workspace.file(name))]
    products = [_named(name, workspace, made) for name in dict.fromkeys(names) if name not in static]
    for name in static:
        products = _with_static_library(name, workspace, products, made)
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


def _with_static_library(
    name: str, workspace: Workspace, named: list[Product], made: list[Product]
) -> list[Product]:
    """Puts a static library in the place of the program that links it: the named one, or the build's only one."""

    def copy_in(product: Product) -> Path | None:
        copies = (kept for path, kept in product.link.inputs.items() if path.name == Path(name).name)
        return next((kept for kept in copies if filecmp.cmp(kept, workspace.file(name), shallow=False)), None)

    users = {id(product.link): product for product in reversed(made) if copy_in(product)}
    hosts = [product for product in named if copy_in(product) and not product.archive] or list(users.values())
    if len(hosts) != 1:
        raise HotpaveError(
            f"{name} is a static library, which is trained through one program that links it. "
            + (
                f"Name one of {', '.join(sorted(each.name for each in hosts)[:10])} with a further --binary."
                if hosts
                else "Let the build link such a program."
            )
        )
    library = replace(hosts[0], name=name, archive=copy_in(hosts[0]))
    return [library if each is hosts[0] else each for each in named] + [library] * (hosts[0] not in named)


def _plugins(user: Product, made: list[Product]) -> list[str]:
    """The libraries that a program may load by a name that it holds."""
    if not elf.holds_data(user.files[0], b"\0dlopen\0", (".dynstr",)):
        return []
    names = [product.linked.soname or product.files[0].name for product in made if product.link.is_shared]
    return [name for name in names if elf.holds_data(user.files[0], os.fsencode(name) + b"\0")]


def find_products(workspace: Workspace, links: list[RecordedLink]) -> list[Product]:
    """Every file in the copies that came from a recorded link."""
    by_id = {link.linked.identity: link for link in links if link.linked}
    by_output = {(workspace.file(link.output), link.linked.identity): link for link in links if link.linked}
    found: dict[Path, elf.Linked] = {}
    for entry in (entry for tree in workspace.trees for entry in walk(workspace.copy_of(tree))):
        new = entry.is_file(follow_symlinks=False) and entry.stat().st_mtime != LONG_AGO
        if new and not entry.name.endswith(".o") and is_product(entry):
            linked = elf.inspect(Path(entry))
            if linked and linked.identity in by_id:
                found[Path(entry)] = linked
    made = []
    for path, linked in found.items():
        copies = [other for other in found if other != path and found[other].identity == linked.identity]
        name = os.path.relpath(workspace.users_path(path), workspace.root)
        made.append(
            Product(
                name, by_output.get((path, linked.identity), by_id[linked.identity]), linked, (path, *copies)
            )
        )
    return sorted(made, key=lambda product: product.files[0] != workspace.file(product.link.output))


def _named(name: str, workspace: Workspace, made: list[Product]) -> Product:
    path = libtool.real_file(workspace.file(name))
    if not path.is_file():
        hint = f". It made {', '.join(product.name for product in made[:10])}" if made else ""
        raise HotpaveError(f"the build did not make {name}{hint}")
    linked, host = elf.inspect(path), elf.inspect(Path(sys.executable))
    if not linked:
        raise HotpaveError(
            f"{name} is not an executable or a library. For a script, name the program that it starts."
        )
    if host and linked.machine != host.machine:
        raise HotpaveError(f"{name} is built for another kind of processor than this machine's")
    for product in made:
        if product.files[0] == path:
            return Product(name, product.link, linked, product.files)
    raise HotpaveError(
        f"hotpave did not see the build link {name}. It has to call cc, gcc, clang or their C++ twins; "
        "if it found nothing to do, let it clean first."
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
