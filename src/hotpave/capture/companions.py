"""The other programs and libraries of a build, which a workload may run too.

They are linked without optimization at first, since optimizing every test and tool would take long.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from hotpave.capture.products import Product
from hotpave.capture.replay import link_optimized
from hotpave.capture.trees import edit_unnoticed
from hotpave.capture.workspace import Workspace


@dataclass
class Companions:
    workspace: Workspace
    unoptimized: list[Product] = field(default_factory=list)

    def optimize(self, files: Collection[Path]) -> bool:
        """Gives -O3 to those that are among the files, by the user's paths. Says whether there were any."""
        chosen = [each for each in self.unoptimized if self.workspace.users_path(each.files[0]) in files]
        if not chosen:
            return False
        self.workspace.restore()
        for product in chosen:
            self.unoptimized.remove(product)
            optimized = link_optimized(product.link, product.linked.search_path, self.workspace)
            edit_unnoticed(product.files[0], optimized.read_bytes())
        self.workspace.remember()
        return True
