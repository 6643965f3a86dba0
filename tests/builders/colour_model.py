"""A real model folder that costs nothing to run: it calls dark tissue invasive, and pale normal."""

from pathlib import Path

import numpy as np
from builders.slides import draw_tissue

from lobule.model import Model
from lobule.model.calibration import Calibration
from lobule.model.folder import save_model
from lobule.model.manifest import Manifest
from lobule.model.slide_stage import SlideStage
from lobule.model.trees import Trees
from lobule.patches import Head, Network, Optics
from lobule.patches.network import OnnxEncoder
from lobule.statistics import Familiarity

NO_TREES = '{"learner": {"gradient_booster": {"model": {"tree_info": [], "trees": []}}}}'


def write_colour_model(folder, name="colour", lesion=3):
    """`lesion` is the index of the diagnosis that dark tissue gets."""
    weights, biases = np.zeros((3, 4), np.float32), np.array([0, -9, -9, -9], np.float32)
    weights[0, lesion], biases[lesion] = -0.15, 0.15 * 165  # the cut is a mean red of 165
    features = ("lesion_largest_mm2", "cancer_largest_mm2", "invasion_largest_mm2")
    ladder = np.vstack([200 * np.eye(3), np.full(3, -5)])
    optics = Optics(mpp=2.0, window_px=128, patches=2)
    manifest = Manifest(
        name=name,
        recipe="fast",
        encoder="mean colour",
        optics=optics,
        slide_features=features,
        calibration=Calibration(rules_out_below=0.1, rules_out_cancer_below=0.05),
    )
    model = Model(
        manifest,
        Network(optics, OnnxEncoder(_mean_colour(optics.window_px)), Head(((weights, biases),))),
        SlideStage(features, ladder, Trees(NO_TREES)),
        Familiarity(np.eye(3) / 255, np.zeros((1, 3))),
    )
    Path(folder).mkdir(parents=True, exist_ok=True)
    save_model(model, Path(folder))
    return Path(folder)


def pale_tissue(width=512, height=384, seed=0):
    """Normal, to the colour model. At 1 µm/px."""
    return draw_tissue(width, height, seed=seed, nuclei_per_mm2=800)


def dark_tissue(width=512, height=384, seed=0):
    """A lesion, to the colour model. At 1 µm/px."""
    pixels = draw_tissue(width, height, seed=seed, nuclei_per_mm2=3000)
    return (pixels * np.array([0.7, 0.65, 0.9])).astype(np.uint8)


def _mean_colour(side):
    from onnx import TensorProto, helper

    nodes = [
        helper.make_node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["floats"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node(
            "AveragePool", ["planes"], ["means"], kernel_shape=[16, 16], strides=[16, 16]
        ),
        helper.make_node("Transpose", ["means"], ["features"], perm=[0, 2, 3, 1]),
    ]
    graph = helper.make_graph(
        nodes,
        "mean colour",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, side, side, 3])],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, None)],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
