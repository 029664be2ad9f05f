"""The least test NDCG@10 on the ML-100K split: 95% of what a reference implementation reaches."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Reference:
    floor: float
    # The reference's test NDCG@10, where it was measured.
    test: float | None
    # Where the reference is RecBole 1.2.1: its name for the model, and changes to its defaults.
    recbole: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)


FAST = {"learning_rate": 0.01}
FISM = {"epochs": 12, "learning_rate": 0.005, "reg_weights": [0, 0], "alpha": 0.5}
CDAE = {"reg_weight_1": 0, "reg_weight_2": 0, "train_batch_size": 128, "stopping_step": 50}
REFERENCES = {
    "mostpop": Reference(0.097, 0.1029),
    "userknn": Reference(0.204, 0.2150),
    "itemknn": Reference(0.201, 0.2120, "ItemKNN"),
    "wmf": Reference(0.233, 0.2463),
    "ease": Reference(0.229, 0.2419, "EASE"),
    "bpr": Reference(0.202, 0.2131, "BPR"),
    "neumf": Reference(0.204, 0.2157, "NeuMF"),
    "lightgcn": Reference(0.207, 0.2184, "LightGCN"),
    "multidae": Reference(0.198, 0.2089, "MultiDAE"),
    "multivae": Reference(0.208, 0.2196, "MultiVAE"),
    "recvae": Reference(0.225, 0.2369, "RecVAE"),
    "fism": Reference(0.151, 0.1591, "FISM", FISM),
    "dmf": Reference(0.188, 0.1988, "DMF"),
    "enmf": Reference(0.195, 0.2054, "ENMF", FAST),
    "nncf": Reference(0.155, 0.1636, "NNCF", {"epochs": 8}),
    "convncf": Reference(0.150, None, "ConvNCF"),
    "cdae": Reference(0.193, 0.2039, "CDAE", FAST | CDAE),
    "gcmc": Reference(0.185, 0.1953, "GCMC", {"stopping_step": 40}),
    "spectralcf": Reference(0.166, 0.1756, "SpectralCF", FAST | {"stopping_step": 30}),
    "ngcf": Reference(0.215, 0.2264, "NGCF"),
    "dgcf": Reference(0.199, 0.2100, "DGCF", FAST),
    "sgl": Reference(0.204, 0.2149, "SGL"),
    "simplex": Reference(0.201, 0.2116, "SimpleX"),
    "macridvae": Reference(0.180, 0.1905, "MacridVAE"),
    "nceplrec": Reference(0.214, 0.2255, "NCEPLRec", {"rank": 30}),
}
FLOORS = {name: reference.floor for name, reference in REFERENCES.items()}
