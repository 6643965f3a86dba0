"""What breast tissue, and that of other organs, looks like to one network."""

from pathlib import Path

import joblib
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from lobule.geometry import Floats
from lobule.model.organ import OrganCheck
from lobule.patches import Network
from lobule.statistics import Familiarity
from lobule.training.familiar import familiarity_of
from lobule.training.held_out import network_key
from lobule.training.network.augment import augment
from lobule.training.network.sampling import Sampler, Variety
from lobule.training.workspace import Workspace
from ready_model.regions import SHARES, regions_of
from ready_model.samples import Sample

BREAST_WINDOWS, OTHER_WINDOWS = 400, 160
OTHER_SHARES = {("other sections", "other organ"): 0.6, ("other fields", "other organ"): 0.4}
# Another laboratory's colours must make tissue neither unfamiliar nor another organ.
AUGMENTATION = 0.6
ORGAN_PENALTY = 300


def learn_appearance(
    network: Network, training: list[Sample], work: Path
) -> tuple[Familiarity, OrganCheck]:
    path = Workspace(work).path("appearance", network_key(network), ".joblib")
    if not path.exists():
        drawn = []
        for shares, count in ((SHARES, BREAST_WINDOWS), (OTHER_SHARES, OTHER_WINDOWS)):
            regions = regions_of(training, work / "regions", shares)
            drawn.append(_embeddings(network, Sampler(regions, network.optics, Variety()), count))
        joblib.dump(drawn, path)
    (breast, _), (other, bare) = joblib.load(path)
    return familiarity_of(breast), _organ_check(breast, other[~bare])


def _embeddings(network: Network, sampler: Sampler, count: int) -> tuple[Floats, np.ndarray]:
    """The embeddings of some windows' patches, and whether each patch is bare of nuclei."""
    torch.manual_seed(0)
    batch = sampler.draw(count, 1, np.random.default_rng(0))
    varied = augment(torch.from_numpy(batch.pixels).permute(0, 1, 4, 2, 3) / 255, AUGMENTATION)
    windows = (255 * varied[:, 0]).round().byte().permute(0, 2, 3, 1).numpy()
    found = np.array([network.embeddings(window) for window in windows])
    return found.reshape(-1, found.shape[-1]), batch.bare.ravel()


def _organ_check(breast: Floats, other: Floats) -> OrganCheck:
    points = np.concatenate([breast, other])
    is_other = np.arange(len(points)) >= len(breast)
    scaler = StandardScaler().fit(points)
    regression = LogisticRegression(C=1 / ORGAN_PENALTY, max_iter=300)
    regression.fit(scaler.transform(points), is_other)
    slopes = regression.coef_[0] / scaler.scale_
    intercept = regression.intercept_[0] - scaler.mean_ @ slopes
    return OrganCheck(np.append(slopes, intercept).astype(np.float32))
