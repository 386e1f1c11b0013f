"""Classifiers from torchvision, a U-Net and a GAN."""

from itertools import pairwise

import torch
from bench.zoo.programs.training import Training, descend, size
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, max_pool2d
from torchvision import models

SIDE = size(224, 32)


def _classify(model: nn.Module, batch: int, bfloat16: bool = False) -> Training:
    images = torch.randn(size(batch, 2), 3, SIDE, SIDE)
    labels = torch.randint(1000, (len(images),))
    return descend(model, lambda: cross_entropy(model(images), labels), bfloat16=bfloat16)


def resnet() -> Training:
    return _classify(models.resnet50(), 32)


def resnet_tuned() -> Training:
    """With the usual advice for speed."""
    torch.backends.cudnn.benchmark = True
    return _classify(models.resnet18().to(memory_format=torch.channels_last), 192, bfloat16=True)


def convnext() -> Training:
    return _classify(models.convnext_tiny(), 48, bfloat16=True)


def vit() -> Training:
    model = models.VisionTransformer(SIDE, 16, size(6, 1), num_heads=12, hidden_dim=768, mlp_dim=3072)
    return _classify(model, 96, bfloat16=True)


def swin() -> Training:
    return _classify(models.swin_t(), 32)


def _convolutions(inputs: int, outputs: int) -> nn.Module:
    layers = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):  # type: ignore[misc]
    def __init__(self, widths: tuple[int, ...], classes: int) -> None:
        super().__init__()
        self.first, self.last = _convolutions(3, widths[0]), nn.Conv2d(widths[0], classes, 1)
        self.down = nn.ModuleList(_convolutions(narrow, wide) for narrow, wide in pairwise(widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in pairwise(widths))
        self.join = nn.ModuleList(_convolutions(2 * narrow, narrow) for narrow in widths[:-1])

    def forward(self, images: Tensor) -> Tensor:
        levels = [self.first(images)]
        for down in self.down:
            levels.append(down(max_pool2d(levels[-1], 2)))
        x = levels.pop()
        for up, join in zip(self.up[::-1], self.join[::-1], strict=True):
            x = join(torch.cat([levels.pop(), up(x)], 1))
        return self.last(x)


def unet() -> Training:
    model, images = UNet((64, 128, 256, 512), 21), torch.randn(size(8, 2), 3, SIDE, SIDE)
    labels = torch.randint(21, (len(images), SIDE, SIDE))
    return descend(model, lambda: cross_entropy(model(images), labels))


def dcgan() -> Training:
    torch.backends.cudnn.benchmark = True
    up = [nn.ConvTranspose2d(100, 512, 4)]
    down = [nn.Conv2d(512, 1, 4), nn.Flatten(0)]
    for wide, narrow in pairwise((512, 256, 128, 64, 3)):
        up += [nn.BatchNorm2d(wide), nn.ReLU(), nn.ConvTranspose2d(wide, narrow, 4, 2, 1)]
        down[:0] = [nn.Conv2d(narrow, wide, 4, 2, 1), nn.BatchNorm2d(wide), nn.LeakyReLU(0.2)]
    both = nn.ModuleList([nn.Sequential(*up, nn.Tanh()), nn.Sequential(*down)])
    generator, critic = both
    optimizers = {model: torch.optim.Adam(model.parameters(), 2e-4, (0.5, 0.999)) for model in both}
    real = 2 * torch.rand(size(256, 2), 3, 64, 64) - 1

    def judge(images: Tensor, label: float) -> Tensor:
        scores = critic(images)
        return binary_cross_entropy_with_logits(scores, torch.full_like(scores, label))

    def update(model: nn.Module, loss: Tensor) -> Tensor:
        model.zero_grad()
        loss.backward()
        optimizers[model].step()
        return loss.detach()

    def step() -> Tensor:
        fake = generator(torch.randn(len(real), 100, 1, 1, device=real.device))
        loss = update(critic, judge(real, 1) + judge(fake.detach(), 0))
        update(generator, judge(fake, 1))
        return loss

    return Training(both, step)
