"""Multi-label tasks, linear probes and zero-shot models."""

import pandas as pd
import pytest
import torch
from PIL import Image

import freq_shortcuts as fs
from freq_shortcuts.models.loading.tasks import Task, unfitted_half
from tests.known import seeded, wave, write_folders
from tests.test_command import elsewhere, invoke  # noqa: F401
from tests.test_traces import QUICK

LABELS = ["top", "a/cue", "left"]
pytestmark = pytest.mark.usefixtures("no_figures")


class ThreeLabels(torch.nn.Module):
    """A bright top, one frequency, and a bright left."""

    def forward(self, x):
        top, left = (-x.mean((1, other)).view(-1, 2, 8).mean(2).diff()[:, 0] for other in (3, 2))
        cue = torch.fft.fft2(x[:, 0], norm="forward")[:, 3, 5].abs()
        return torch.stack([10 * top, 60 * cue - 5, 10 * left], 1).sigmoid()


def three_labels(count=100):
    flags = (torch.rand(count, 3, generator=(rng := seeded())) < 0.5).long()
    images = 0.2 * torch.randn(count, 1, 16, 16, generator=rng)
    step, signs = torch.linspace(0.4, -0.4, 16), (2 * flags - 1).view(-1, 3, 1, 1, 1)
    images += signs[:, 0] * step[:, None] + signs[:, 2] * step
    cue = 0.35 * wave(3, 5, 16, 7 * torch.rand(count, generator=rng))
    return images + cue * flags[:, 1].view(-1, 1, 1, 1), flags


def test_a_trace_on_one_label_is_found_for_that_label_alone(tmp_path):
    result = fs.audit(
        ThreeLabels(), *three_labels(), class_names=LABELS, paper=False, settings=QUICK
    )
    assert list(result.verdicts["class"]) == LABELS
    assert list(result.verdicts["verdict"] == "shortcut") == [False, True, False]
    assert min(found.about["accuracy"] for found in result.results.values()) > 0.95


@pytest.mark.slow
def test_the_command_audits_each_label_of_a_list(tmp_path):
    images, flags = three_labels()
    for number, image in enumerate(images):
        Image.fromarray((64 * image[0] + 128).clamp(0, 255).byte().numpy()).save(f"{number}.png")
    table = pd.DataFrame(flags[:, 1:], columns=LABELS[1:])
    table.assign(id=range(len(flags))).to_csv("list.csv", index=False)
    model = "--model tests.test_kinds:ThreeLabels --size 16 --mean 0.5 --std 0.25 --no-paper"
    given = f"audit --images list.csv {model} --out out --set audit.tuning.trials=2".split()
    assert "3 outputs" in invoke(*given).output
    ran = invoke(*given, "--class-map", "{a/cue: 1, left: 2}", "--fail-on", "shortcut")
    assert ran.exit_code == 3, ran.output
    assert list(pd.read_csv("out/labels.csv")["verdict"] == "shortcut") == [True, False]
    assert list(fs.load("out/0-a%2Fcue").verdicts["class"]) == ["no a/cue", "a/cue"]


def test_labels_in_one_column_are_split(tmp_path):
    rows = [f"photos/cue/{n}.png,{text}" for n, text in enumerate(["a|b", "b", "a", "c | b"])]
    (tmp_path / "joined.csv").write_text("\n".join(["path,labels", *rows]))
    images = fs.open_images("joined.csv", label="b")
    assert (images.labels.tolist(), images.order.labels) == ([1, 1, 0, 1], ("a", "b", "c"))
    with pytest.raises(fs.InputError, match="one of a, b, c"):
        fs.open_images("joined.csv")


SMALL = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
SEEING = SMALL | {"image_size": 16, "patch_size": 8}


@pytest.mark.slow
def test_a_probe_is_fitted_on_one_half_and_audited_on_the_other(tmp_path):
    import transformers

    torch.manual_seed(0)
    transformers.ViTForImageClassification(transformers.ViTConfig(**SEEING)).save_pretrained("vit")
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained("vit")
    images = fs.open_images(write_folders(tmp_path / "own", "abc", 24))
    fitted, left = set(Task(images).examples().paths), set(unfitted_half(images, 0).paths)
    assert len(fitted) == len(left) == 36 and not fitted & left
    given = "audit --images own --model probe:hf:vit --no-paper --set audit.tuning.trials=2"
    ran = invoke(*given.split(), "--out", "out")
    assert ran.exit_code == 0, ran.output
    result, direct = fs.load("out"), fs.audit("probe:hf:vit", "own", paper=False, settings=QUICK)
    assert (result.about["images"], result.about["accuracy"]) == (36, 1)
    for key in ("weights_fingerprint", "data_fingerprint"):
        assert result.about[key] == direct.about[key]
    assert "training images too" in invoke(*given.split(), "--train-images", "own").output


@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_zero_shot_answers_are_those_of_the_librarys_pipeline(tmp_path, family):
    import transformers

    letters = "abcdefghijklmnopqrstuvwxyz."
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(
        vocab={word: n for n, word in enumerate(words)}, merges=[]
    )
    reading = SMALL | {"vocab_size": 56, "bos_token_id": 54, "eos_token_id": 55, "pad_token_id": 55}
    config = getattr(transformers, f"{family}Config")(text_config=reading, vision_config=SEEING)
    torch.manual_seed(0)
    model = getattr(transformers, f"{family}Model")(config)
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16)
    for part in (model, tokenizer, processor):
        part.save_pretrained("both")
    images = fs.open_images(write_folders(tmp_path / "own", ["cat", "hot_dog"], 2))
    ours = fs.load_model("zero-shot:both", images=images, prompt="a {}.")
    logits = ours(images.prepared(ours.preprocessing).inputs()).detach()
    pipeline = transformers.pipeline(
        "zero-shot-image-classification",
        model.eval(),
        tokenizer=tokenizer,
        image_processor=processor,
    )
    names = ["cat", "hot dog"]
    answers = pipeline(
        list(map(str, images.paths)), candidate_labels=names, hypothesis_template="a {}."
    )
    theirs = [[next(a["score"] for a in row if a["label"] == n) for n in names] for row in answers]
    scores = logits.softmax(1) if family == "CLIP" else logits.sigmoid()
    torch.testing.assert_close(scores, torch.tensor(theirs))


def test_siglip_is_prompted_in_lower_case(tmp_path):
    import tokenizers
    import transformers

    words = {word: n for n, word in enumerate("<pad> <unk> Cat cat Dog dog".split())}
    cased = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "<unk>"))
    reading = SMALL | {"vocab_size": 6, "pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0}
    for part in (
        transformers.SiglipModel(
            transformers.SiglipConfig(text_config=reading, vision_config=SEEING)
        ),
        transformers.SiglipImageProcessor(size={"height": 16, "width": 16}),
        transformers.PreTrainedTokenizerFast(tokenizer_object=cased, pad_token="<pad>"),
    ):
        part.save_pretrained("both")
    upper, lower = (
        fs.load_model(
            "zero-shot:both", images=write_folders(tmp_path / str(n), names, 1), prompt="{}"
        )
        for n, names in enumerate((["Cat", "Dog"], ["cat", "dog"]))
    )
    assert upper.module.head.weight.equal(lower.module.head.weight)


def test_weights_load_under_the_names_that_their_library_changes(tmp_path):
    import transformers

    transformers.ViTConfig(**SEEING).save_pretrained("vit")
    trained = transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=3, **SEEING))
    trained.eval().save_pretrained("trained")
    steps, x = {"size": 16, "mean": 0, "std": 1}, torch.rand(2, 3, 16, 16, generator=seeded())
    ours = fs.load_model("hf:vit", weights="trained/model.safetensors", preprocessing=steps)
    torch.testing.assert_close(ours(x), trained(x).logits)
