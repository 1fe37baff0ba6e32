"""The paper's ImageNet-10, and its counterparts in ImageNet-SCT."""

from typing import NamedTuple


class Counterpart(NamedTuple):
    """A class of another image set, and its `group`, such as what the two classes share."""

    name: str
    group: str = ""


IMAGENET_SCT = {
    "n02690373": Counterpart("military aircraft", "texture"),  # airliner
    "n02814533": Counterpart("car", "texture"),  # wagon
    "n01833805": Counterpart("lorikeet", "shape"),  # hummingbird
    "n02123597": Counterpart("tabby cat", "shape"),  # Siamese cat
    "n02403003": Counterpart("holstein", "shape"),  # ox
    "n02099601": Counterpart("Labrador retriever", "shape"),  # golden retriever
    "n01644900": Counterpart("tree frog", "shape"),  # tailed frog
    "n02391049": Counterpart("horse", "shape"),  # zebra
    "n03095699": Counterpart("fishing vessel", "texture"),  # container ship
    "n04467665": Counterpart("fire truck", "shape"),  # trailer truck
}
CLASS_PRESETS = {"imagenet10": tuple(IMAGENET_SCT)}
MAPPING_PRESETS = {"imagenet_sct": IMAGENET_SCT}
