from contextlib import nullcontext

import numpy as np
import pytest
import torch
import transformers

from endorsi_models.batch import Batch
from endorsi_models.errors import ModelError
from endorsi_models.heads import diffusion
from endorsi_models.heads.transformer import Attention, LayerSize
from endorsi_models.policy import build
from endorsi_models.storage import from_files, to_files
from endorsi_models.training import TrainSettings, train
from tests.policy_builders import IMAGE_KINDS, spot_source, tiny_spec


@pytest.mark.parametrize("kind", IMAGE_KINDS)
def test_each_policy_learns_to_steer_towards_a_spot_and_survives_storage(kind):
    spec = tiny_spec(kind)
    policy = build(spec)
    train(policy, spot_source(spec), TrainSettings(steps=150, precision="fp32"))
    unseen = spot_source(spec, 64)(np.random.default_rng(99))
    chunks = policy.predict(unseen.frames)
    # Ignoring the picture would leave 42 units.
    assert (chunks - unseen.chunks)[..., 1:].abs().mean() < 20
    assert torch.equal(from_files(to_files(policy).__getitem__).predict(unseen.frames), chunks)


@pytest.mark.parametrize("roles", [("insert",), ("roll", "bend_left", "insert", "bend_up")])
@pytest.mark.parametrize("kind", IMAGE_KINDS)
def test_each_policy_trains_on_any_number_of_axes(kind, roles):
    policy = build(tiny_spec(kind, roles=roles, scale=(10,) * len(roles)))
    batch = Batch(torch.rand(2, policy.spec.frames, 32, 32, 3), torch.ones(2, 8, len(roles)))
    train(policy, lambda _: batch, TrainSettings(steps=1))
    assert policy.predict(batch.frames).shape == batch.chunks.shape


def test_the_small_encoder_is_blind_to_brightness_and_colour_cast():
    spec = tiny_spec()
    frames = spot_source(spec)(np.random.default_rng(0)).frames.float()
    policy = build(spec)
    assert torch.allclose(
        policy.encode(frames), policy.encode(frames + torch.tensor([30, 0, -30])), atol=1e-4
    )


@pytest.mark.parametrize("steps", [4, 10])
def test_diffusion_samples_as_diffusers_ddim_does(steps):
    from diffusers import DDIMScheduler

    scheduler = DDIMScheduler(
        diffusion.LEVELS,
        beta_schedule="squaredcos_cap_v2",
        prediction_type="sample",
        timestep_spacing="trailing",
        clip_sample=False,
    )
    scheduler.set_timesteps(steps)
    torch.manual_seed(0)
    head, tokens, noise = (
        diffusion.DiffusionHead(4, (8, 16, 32), 3, steps),
        torch.randn(2, 1, 4),
        torch.randn(2, 8, 3),
    )
    chunk = noise
    for level in scheduler.timesteps:
        chunk = scheduler.step(head.denoise(tokens, chunk, level.expand(2)), level, chunk).prev_sample
    assert torch.allclose(head(tokens, noise), chunk, atol=1e-4)
    assert torch.allclose(head.deployed()(tokens, noise), chunk, atol=1e-4)


def test_attention_answers_as_torchs_does():
    ours, theirs = Attention(LayerSize(16, 4, 32)), torch.nn.MultiheadAttention(16, 4, batch_first=True)
    theirs.out_proj = ours.merge
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key.bias, ours.value.bias])
    asking, known = torch.randn(2, 3, 16), torch.randn(2, 5, 16)
    assert torch.allclose(ours(asking, known), theirs(asking, known, known)[0], atol=1e-5)


def test_a_resnet_with_more_channels_starts_with_the_pretrained_features(tmp_path):
    config = transformers.ResNetConfig(depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic")
    pretrained = transformers.ResNetForImageClassification(config).eval()
    for layer in pretrained.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            for values in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                values.data.uniform_(0.5, 1.5)
    pretrained.save_pretrained(tmp_path)
    policy = build(tiny_spec("v2", "published", backbone=str(tmp_path)), seed=1)
    frames = 255 * torch.rand(1, 2, 32, 32, 3)
    image = (frames[:, 0] / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    expected = pretrained.resnet(image.permute(0, 3, 1, 2)).pooler_output.flatten()
    assert torch.allclose(policy.encode(frames).flatten(), expected, rtol=1e-3, atol=1e-3)


def test_a_backbone_of_another_shape_is_refused(tmp_path):
    config = transformers.ResNetConfig(depths=[1], hidden_sizes=[8], layer_type="basic")
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="not a ResNet-18"):
        build(tiny_spec("v2", "published", backbone=str(tmp_path)))


@pytest.mark.parametrize(("kind", "size"), [*((kind, "small") for kind in IMAGE_KINDS), ("v2", "published")])
def test_every_tensor_follows_a_policy_to_another_device(monkeypatch, kind, size):
    """Like a GPU, the meta device refuses to compute with a tensor that was left on the CPU."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which knows no meta device
    policy = build(tiny_spec(kind, size)).to("meta")
    with torch.device("meta"):
        frames, chunks = torch.empty(2, policy.spec.frames, 32, 32, 3), torch.empty(2, 8, 3)
        noise = torch.empty(2, policy.head.training_noise)
    assert policy(frames, chunks).is_meta
    assert policy.head.loss(policy.encode(frames), chunks, noise).is_meta
