"""Detection and segmentation, from torchvision and transformers."""

import torch
from bench.zoo.programs.training import Training, descend, size, transformer
from torch import Tensor

SIDE = size(512, 64)
OBJECTS = 8


def _boxes() -> Tensor:
    """Corners, in pixels."""
    corner = torch.rand(OBJECTS, 2) / 2
    return SIDE * torch.cat([corner, corner + 0.1 + 0.4 * torch.rand(OBJECTS, 2)], 1)


def _masks(boxes: Tensor) -> Tensor:
    pixels = torch.arange(SIDE)
    inside = (boxes[:, :2, None] <= pixels) & (pixels < boxes[:, 2:, None])
    return inside[:, 1, :, None] & inside[:, 0, None, :]


def _classes() -> Tensor:
    return torch.randint(1, 80, (OBJECTS,))


def mask_rcnn() -> Training:
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    model = maskrcnn_resnet50_fpn(weights_backbone=None, min_size=SIDE, box_batch_size_per_image=size(512, 8))
    images = list(torch.rand(2, 3, SIDE, SIDE))
    targets = [
        {"boxes": boxes, "labels": _classes(), "masks": _masks(boxes).byte()}
        for boxes in (_boxes(), _boxes())
    ]
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    return descend(model, lambda: sum(model(images, targets).values()), optimizer)


def deformable_detr() -> Training:
    from transformers import ResNetConfig

    model = transformer(
        "DeformableDetr",
        "ForObjectDetection",
        backbone_config=ResNetConfig(depths=[2, 2, 2, 2], out_indices=[2, 3, 4]),
        encoder_layers=size(3, 1),
        decoder_layers=size(3, 2),
        num_labels=80,
    )
    images = torch.rand(size(4, 2), 3, SIDE, SIDE)
    labels = [{"class_labels": _classes(), "boxes": 0.2 + 0.3 * torch.rand(OBJECTS, 4)} for _ in images]
    return descend(model, lambda: model(images, labels=labels).loss)


def mask2former() -> Training:
    model = transformer(
        "Mask2Former",
        "ForUniversalSegmentation",
        encoder_layers=size(3, 1),
        decoder_layers=size(4, 2),
        train_num_points=size(12_544, 64),
        num_labels=80,
    )
    images = torch.rand(2, 3, SIDE, SIDE)
    masks, classes = [_masks(_boxes()).float() for _ in images], [_classes() for _ in images]
    return descend(model, lambda: model(images, mask_labels=masks, class_labels=classes).loss)


def segformer() -> Training:
    model = transformer("Segformer", "ForSemanticSegmentation", num_labels=19)
    images = torch.rand(size(8, 2), 3, SIDE, SIDE)
    labels = torch.randint(19, (len(images), SIDE, SIDE))
    return descend(model, lambda: model(images, labels=labels).loss)
