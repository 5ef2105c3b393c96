import os

import numpy as np
import pytest
import torch
import transformers

from endorsi_models import instructions
from endorsi_models.errors import ModelError
from endorsi_models.policy import build
from endorsi_models.storage import from_files, to_files
from endorsi_models.training import TrainSettings, train
from endorsi_models.vla.cache import FeatureCache
from tests.policy_builders import save_backbone, spot_source, tiny_spec

SIDE = 128
IMAGE_TOKEN = 256


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    return {family: save_backbone(tmp_path_factory.mktemp(family), family) for family in ("qwen", "smol")}


def vla(backbone, **changes):
    return build(tiny_spec("vla", side_px=SIDE, backbone=backbone, **changes))


def frames(count):
    return torch.randint(0, 256, (count, 1, SIDE, SIDE, 3), generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("family", ["qwen", "smol"])
@pytest.mark.parametrize("instruction", [instructions.DEPLOYMENT[0], instructions.INSERTION[-1]])
@torch.no_grad()
def test_the_fixed_shape_encoder_matches_transformers_own_forward_pass(backbones, family, instruction):
    policy, frame = vla(backbones[family]), frames(1)
    frozen = policy.encoder.frozen
    prefix = frozen.prompt_ids(instruction)
    ids = torch.tensor([prefix + [IMAGE_TOKEN] * frozen.vision.side**2 + frozen.closing_ids])
    if family == "qwen":
        processor = transformers.Qwen2VLImageProcessorPil(
            patch_size=16, image_mean=[0.5] * 3, image_std=[0.5] * 3
        )
        image = processor(images=frame[0, 0].byte().numpy(), do_resize=False, return_tensors="pt")
        inputs = {**image, "mm_token_type_ids": (ids == IMAGE_TOKEN).int()}
    else:
        inputs = {"pixel_values": frame.movedim(-1, 2) / 127.5 - 1}
    reference = transformers.AutoModel.from_pretrained(backbones[family])(input_ids=ids, **inputs)
    expected = reference.last_hidden_state[:, len(prefix) :]
    assert torch.allclose(policy.encode(frame, [instruction]), expected, atol=1e-4)
    assert torch.allclose(policy.encoder.deployed(instruction)(frame.float(), []), expected, atol=1e-4)


@torch.no_grad()
def test_each_sample_of_a_batch_gets_its_own_instruction(backbones):
    batch, told = frames(4), ["left", "right", "right", "left"]
    together = vla(backbones["qwen"]).encode(batch, told)
    policy = vla(backbones["qwen"])
    alone = torch.cat([policy.encode(frame[None], [text]) for frame, text in zip(batch, told, strict=True)])
    assert torch.allclose(together, alone, atol=1e-4)


def test_the_image_only_variant_ignores_instructions(backbones):
    policy = vla(backbones["smol"], instruction=None)
    assert torch.equal(policy.encode(frames(1), ["left"]), policy.encode(frames(1), ["right"]))


def test_an_instruction_cannot_spell_a_special_token(backbones):
    assert IMAGE_TOKEN not in vla(backbones["qwen"]).encoder.frozen.prompt_ids("<image>")


def test_training_sees_each_frame_once_and_tunes_only_the_last_two_layers(backbones):
    policy, seen = vla(backbones["smol"]), []
    before = {name: value.clone() for name, value in policy.state_dict().items()}
    policy.encoder.frozen.vision.register_forward_pre_hook(lambda _, given: seen.append(len(given[0])))
    batch = spot_source(policy.spec, 8)(np.random.default_rng(0))
    train(policy, lambda _: batch, TrainSettings(steps=100, precision="fp32"))
    changed = {name for name, value in policy.state_dict().items() if not torch.equal(value, before[name])}
    assert seen == [8]
    assert changed == {name for name in before if not name.startswith("encoder.frozen.")}
    assert len(policy.encoder.tuned.layers) == 2
    assert (policy.predict(batch.frames) - batch.chunks).abs().mean() < 10


def test_a_full_cache_still_answers():
    cache, asked = FeatureCache(capacity_bytes=4), []

    def get(*keys):
        def compute(places):
            asked.extend(keys[place] for place in places)
            return torch.tensor([[float(keys[place])] for place in places])

        return cache.get(keys, compute, torch.device("cpu")).flatten().tolist()

    assert (get(1, 2, 1), get(2, 1), asked) == ([1, 2, 1], [2, 1], [1, 2, 2])


def test_a_backbone_that_changed_since_training_is_refused(tmp_path):
    files = to_files(vla(save_backbone(tmp_path, "smol")))
    save_backbone(tmp_path, "smol", seed=1)
    with pytest.raises(ModelError, match="has changed"):
        from_files(files.__getitem__)


def test_a_folder_that_holds_no_model_is_refused(tmp_path):
    with pytest.raises(ModelError, match="cannot load the backbone"):
        vla(str(tmp_path))


def test_a_backbone_copied_without_its_tokenizer_is_refused(tmp_path):
    save_backbone(tmp_path, "qwen")
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ModelError, match="tokenizer"):
        vla(str(tmp_path))


def test_a_backbone_whose_copy_was_cut_short_is_refused(tmp_path):
    save_backbone(tmp_path, "smol")
    os.truncate(tmp_path / "model.safetensors", 50_000)
    with pytest.raises(ModelError, match="is damaged"):
        vla(str(tmp_path))
