"""Any timm or Hugging Face image model as a map of features, with a head for each patch."""

from typing import Any

import torch
from torch import Tensor, nn

from lobule.labels import DIAGNOSES


class Encoder(nn.Module):
    """Turns (n, 3, side, side) pixels in 0-1 into (n, width, rows, columns) features."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, body: nn.Module, mean: Any, deviation: Any, side: int) -> None:
        super().__init__()
        self.body: Any = body
        self.side = side
        self.skims = False  # train a timm transformer on half its tokens, in under half the time
        self.with_class_token = False  # append it to each of a timm transformer's other tokens
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(1, 3, 1, 1))

    def forward(self, pixels: Tensor, seen: Tensor | None = None) -> Tensor:
        """`seen` marks, in a timm transformer's square of tokens, those that it is to use."""
        normalised = (pixels - self.mean) / self.deviation
        for layer in self.body.modules():
            if hasattr(layer, "fused_attn"):  # on a CPU, timm's plain attention is the faster
                layer.fused_attn = pixels.is_cuda
        if seen is not None:
            return self._skim(normalised, seen.flatten().nonzero()[:, 0])
        if self.training and self.skims and type(self.body).__name__ == "VisionTransformer":
            count = self.body.patch_embed.num_patches
            one_of_each_pair = torch.arange(0, count - 1, 2) + torch.randint(2, (count // 2,))
            return self._skim(normalised, one_of_each_pair.to(pixels.device))
        if hasattr(self.body, "forward_features"):
            features: Tensor = self.body.forward_features(normalised)
        else:
            features = self.body(pixel_values=normalised).last_hidden_state
        if features.ndim == 3:
            # A transformer's class and register tokens come before its square of patch tokens.
            rows = int(int(features.shape[1]) ** 0.5)
            return self._as_map(features[:, -rows * rows :], features[:, :1])
        if getattr(self.body, "output_fmt", None) == "NHWC":
            return features.permute(0, 3, 1, 2)
        return features

    def _skim(self, normalised: Tensor, kept: Tensor) -> Tensor:
        """The other tokens are dropped, and the kept ones count for them."""
        body = self.body
        tokens = body.norm_pre(body._pos_embed(body.patch_embed(normalised)))
        prefix, count = body.num_prefix_tokens, body.patch_embed.num_patches
        seen = torch.cat([tokens[:, :prefix], tokens[:, prefix + kept]], dim=1)
        seen = body.norm(body.blocks(seen))
        features: Tensor = torch.zeros_like(tokens[:, prefix:], dtype=seen.dtype)
        features = features.index_copy(1, kept, seen[:, prefix:] * (count / kept.shape[0]))
        return self._as_map(features, seen[:, :1])

    def _as_map(self, tokens: Tensor, class_token: Tensor) -> Tensor:
        """The class token knows what kind of lesion a window holds, and the others where."""
        if self.with_class_token:
            tokens = torch.cat([tokens, class_token.expand_as(tokens)], dim=-1)
        rows = int(int(tokens.shape[1]) ** 0.5)
        return torch.unflatten(tokens.transpose(1, 2), 2, (rows, rows))


class PatchNetwork(nn.Module):
    """Four logits for each patch of a window: (n, patches, patches, 4)."""

    pooling: Tensor

    def __init__(self, encoder: Encoder, patches: int, hidden: int = 0) -> None:
        super().__init__()
        self.encoder, self.patches = encoder, patches
        with torch.no_grad():
            _, width, rows, _ = encoder.eval()(torch.zeros(1, 3, encoder.side, encoder.side)).shape
        # The weights of `pooling_weights`, by which a diagnosis pools the same features.
        covered = (torch.linspace(0, rows, patches + 1)[:, None] - torch.arange(rows)).clamp(0, 1)
        self.register_buffer("pooling", covered.diff(dim=0) * patches / rows, persistent=False)
        last = nn.Linear(hidden or width, len(DIAGNOSES))
        self.head = nn.Sequential(*([nn.Linear(width, hidden), nn.ReLU()] if hidden else []), last)
        if not hidden:
            nn.init.normal_(last.weight, std=0.002)  # so that it does not jolt a trained encoder

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.encoder(pixels)
        logits: Tensor = self.head(
            torch.einsum("nchw,ph,qw->npqc", features, self.pooling, self.pooling)
        )
        return logits
