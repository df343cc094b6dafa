"""Writes timm_reference.json: what timm's own networks compute on a generated image. Needs torch and timm."""

import json
from pathlib import Path

import numpy as np

MODELS = {
    "mobilenet_v4": "mobilenetv4_conv_small.e2400_r224_in1k",
    "mobilenet_v2": "mobilenetv2_100.ra_in1k",
    "ssd300_vgg16": "vgg16.tv_in1k",
}
REFERENCE = Path(__file__).with_name("timm_reference.json")


def generated_input():
    return np.random.default_rng(0).normal(size=(1, 64, 96, 3)).astype(np.float32)


def generated_frame():
    return np.random.default_rng(0).integers(0, 256, (1, 12, 20, 3), np.uint8).repeat(32, axis=1).repeat(32, axis=2)


def fingerprint(features):
    """Every value counts, each with its own weight, so that a shift by one pixel shows."""
    return features.reshape(-1) @ np.random.default_rng(1).normal(size=(features.size, 8)) / np.linalg.norm(features)


if __name__ == "__main__":
    import timm
    import torch

    reference = {}
    for name, model in MODELS.items():
        network = timm.create_model(model, pretrained=True, features_only=True).eval()
        maps = network(torch.from_numpy(generated_input()).permute(0, 3, 1, 2))
        by_stride = dict(zip(network.feature_info.reduction(), maps, strict=True))
        reference[name] = {
            stride: fingerprint(by_stride[stride].detach().permute(0, 2, 3, 1).numpy()).round(5).tolist()
            for stride in (4, 8, 16)
        }
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    image = (generated_frame() / 255 - network.pretrained_cfg["mean"]) / network.pretrained_cfg["std"]
    cells = network.forward_features(torch.from_numpy(image).float().permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    reference["resnet18_class_maps"] = fingerprint(network.fc(cells).detach().numpy()).round(5).tolist()
    REFERENCE.write_text(json.dumps(reference) + "\n")
