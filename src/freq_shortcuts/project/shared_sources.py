"""Reading the user's images once, though the catalog has two names for them."""

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog

from freq_shortcuts.datasets import SuppliableDataset


class SharedSources:
    @hook_impl
    def after_catalog_created(self, catalog: DataCatalog) -> None:
        """Where nothing is planted, the images are the unplanted ones."""
        for name in ("images", "train_images"):
            images, twin = catalog.get(name), catalog.get(f"unplanted_{name}")
            if not (isinstance(images, SuppliableDataset) and isinstance(twin, SuppliableDataset)):
                continue
            if images.supplied and twin.supplied and images.source == twin.source:
                images.read_through(twin)
